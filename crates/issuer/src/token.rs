//! `/oauth/token` and `/oauth/info`.

use crate::client_auth::authenticate_client;
use crate::device;
use crate::request::Request;
use crate::response::{json_error, or_json_error};
use axum::Json;
use axum::response::Response;
use portcullis_identity::grant::{self, CodeExchange, TokenResponse};
use portcullis_identity::{Error, Refusal};
use portcullis_replica::headers::credentials;

pub(crate) async fn post(request: Request) -> Response {
    let context = request.context.clone();
    // A client that hangs up must not stop a refresh between the provider's rotation and our write.
    let task = tokio::spawn(async move { or_json_error(exchange(&request).await.map(Json)) });
    task.await.unwrap_or_else(|_| json_error(&context.refuse(Error::Interrupted)))
}

async fn exchange(request: &Request) -> Result<TokenResponse, Refusal> {
    let Request { context, form, .. } = request;
    match form.text("grant_type") {
        "authorization_code" => {
            let exchange = CodeExchange {
                code: form.get("code"),
                redirect_uri: form.get("redirect_uri"),
                code_verifier: form.get("code_verifier"),
            };
            grant::exchange_code(context, &authenticate_client(request).await?, exchange).await
        }
        "refresh_token" => {
            let token = grant::open_refresh_token(context, form.text("refresh_token"))?;
            grant::refresh(context, &authenticate_client(request).await?, &token, form.text("scope")).await
        }
        device::GRANT_TYPE => {
            grant::device::poll(context, &authenticate_client(request).await?, form.text("device_code")).await
        }
        "password" | "client_credentials" => Err(request.refuse(Error::GrantTypeNotAllowed)),
        _ => Err(request.refuse(Error::UnsupportedGrantType)),
    }
}

pub(crate) async fn info(request: Request) -> Response {
    let token = credentials(&request.headers, "Bearer").unwrap_or(request.query.text("code"));
    or_json_error(grant::token_info(&request.context, token).await.map(Json))
}
