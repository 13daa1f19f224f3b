//! `/oauth/token` and `/oauth/info`.

use crate::client_auth::{PARAMETERS, authenticate_client};
use crate::device;
use crate::request::Request;
use crate::response::{json_error, or_json_error};
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use portcullis_api::token_exchange;
use portcullis_identity::exchange;
use portcullis_identity::grant::{self, CodeExchange, TokenResponse};
use portcullis_identity::{Error, Refusal};
use portcullis_replica::headers::credentials;

/// A GET could be repeated by a cache or a browser, and would spend a code or a refresh token.
pub(crate) async fn get(request: Request) -> Response {
    let refusal = json_error(&request.malformed("a token request must be a POST"));
    (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")], refusal).into_response()
}

pub(crate) async fn post(mut request: Request) -> Response {
    // As on OpenShift, the query may give what the body does not.
    if let Err(refusal) = request.require_unrepeated(&request.query, &PARAMETERS) {
        return json_error(&refusal);
    }
    for name in PARAMETERS {
        if let (false, Some(value)) = (request.form.has(name), request.query.get(name)) {
            request.form = request.form.with(name, value);
        }
    }
    let context = request.context.clone();
    // A client that hangs up must not stop a refresh between the provider's rotation and our write.
    let task = tokio::spawn(async move { or_json_error(grant_for(&request).await.map(Json)) });
    task.await.unwrap_or_else(|_| json_error(&context.refuse(Error::Interrupted)))
}

async fn grant_for(request: &Request) -> Result<TokenResponse, Refusal> {
    let Request { context, form, .. } = request;
    match form.text("grant_type") {
        "authorization_code" => {
            let client = authenticate_client(request).await?;
            let exchange = CodeExchange {
                code: form.get("code"),
                // As on OpenShift, this defaults to the client's first address. The code must have been sent there.
                redirect_uri: form.get("redirect_uri").or(client.redirect_uris.first().map(String::as_str)),
                code_verifier: form.get("code_verifier"),
            };
            grant::exchange_code(context, &client, exchange).await
        }
        "refresh_token" => {
            let token = grant::open_refresh_token(context, form.text("refresh_token"))?;
            grant::refresh(context, &authenticate_client(request).await?, &token, form.text("scope")).await
        }
        device::GRANT_TYPE => {
            grant::device::poll(context, &authenticate_client(request).await?, form.text("device_code")).await
        }
        token_exchange::GRANT_TYPE => {
            let parameters = exchange::Parameters {
                subject_token: form.text("subject_token"),
                subject_token_type: form.text("subject_token_type"),
                requested_token_type: form.text("requested_token_type"),
                actor_token: form.text("actor_token"),
                audience: form.text("audience"),
                resource: form.text("resource"),
                scope: form.text("scope"),
                expires_in: form.text("expires_in"),
                purpose: form.text("name"),
            };
            exchange::exchange(context, &authenticate_client(request).await?, parameters).await
        }
        "password" | "client_credentials" => Err(request.refuse(Error::GrantTypeNotAllowed)),
        _ => Err(request.refuse(Error::UnsupportedGrantType)),
    }
}

pub(crate) async fn info(request: Request) -> Response {
    let token = credentials(&request.headers, "Bearer").unwrap_or(request.query.text("code"));
    or_json_error(grant::token_info(&request.context, token).await.map(Json))
}
