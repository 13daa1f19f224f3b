//! `/oauth/token` and `/oauth/info`.

use super::authenticate::basic_credentials;
use super::grant::{Grant, Issued, Proof};
use super::problem::Problem;
use super::{Call, device, refresh};
use crate::clients;
use crate::net::credentials;
use axum::Json;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::oauth::OAuthClient;
use portcullis_store::Claim;
use serde_json::{Value, json};
use std::sync::Arc;

const PARAMETERS: [&str; 10] = [
    "grant_type",
    "code",
    "redirect_uri",
    "client_id",
    "client_secret",
    "code_verifier",
    "refresh_token",
    "device_code",
    "scope",
    "token",
];

pub(super) async fn post(call: Call) -> Response {
    // A client that hangs up must not stop a refresh between the provider's rotation and our write.
    tokio::spawn(async move { call.answer_in_json(exchange(&call).await.map(Json)) })
        .await
        .unwrap_or_else(|_| Problem::unavailable("the request was interrupted; try again").into_response())
}

async fn exchange(call: &Call) -> Result<Issued, Problem> {
    match call.form.text("grant_type") {
        "authorization_code" => {
            let client = authenticated_client(call).await?;
            let code = call.form.get("code").ok_or_else(|| Problem::invalid_grant("code is missing"))?;
            let proof = Proof { redirect_uri: call.form.get("redirect_uri"), verifier: call.form.get("code_verifier") };
            Grant::redeem(call, &client, code, proof).await
        }
        "refresh_token" => refresh::renew(call).await,
        device::GRANT_TYPE => device::poll(call, &*authenticated_client(call).await?).await,
        "password" | "client_credentials" => Err(Problem::access_denied("this grant type is not allowed")),
        _ => Err(Problem::new(
            "unsupported_grant_type",
            "grant_type must be authorization_code, refresh_token or that of a device",
        )),
    }
}

pub(super) async fn authenticated_client(call: &Call) -> Result<Arc<OAuthClient>, Problem> {
    if let Some(name) = call.form.repeated(&PARAMETERS) {
        return Err(Problem::repeated(name));
    }
    let (name, secrets): (String, Vec<Secret>) = match (client_credentials(call)?, call.form.get("client_id")) {
        (Some((name, _)), Some(other)) if form_decoded(&name) != other => {
            return Err(Problem::invalid_request("client_id differs from the name in the Authorization header"));
        }
        // RFC 6749 has both form-encoded inside Basic. Go's clients do that; curl's users do not.
        (Some((name, secret)), _) => (form_decoded(&name), vec![form_decoded(secret.expose()).into(), secret]),
        (None, Some(name)) => (name.to_owned(), vec![call.form.text("client_secret").into()]),
        (None, None) => return Err(Problem::invalid_request("the client must be named, by HTTP Basic or client_id")),
    };
    if let Some(client) = clients::find(&call.issuer.replica, &name).await? {
        for secret in &secrets {
            if clients::accepts_secret(&call.issuer.replica, &client, secret).await? {
                return Ok(client);
            }
        }
    }
    Err(Problem::unauthorized_client("the client is unknown or its secret is wrong"))
}

/// A service account's name has colons, at the first of which HTTP Basic would end it.
fn client_credentials(call: &Call) -> Result<Option<(String, Secret)>, Problem> {
    Ok(basic_credentials(&call.headers)?.map(|(name, rest)| match rest.expose().rsplit_once(':') {
        Some((tail, secret)) if name == "system" && tail.starts_with("serviceaccount:") => {
            (format!("{name}:{tail}"), secret.into())
        }
        _ => (name, rest),
    }))
}

fn form_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

pub(super) async fn info(call: Call) -> Result<Json<Value>, Problem> {
    let refusal = || Problem::invalid_request("the token is missing or not valid");
    let presented = credentials(&call.headers, "Bearer").or(call.query.get("code")).ok_or_else(refusal)?;
    let session = call.issuer.replica.session(&call.settings, Claim::of(presented)).await?.map_err(|_| refusal())?;
    let token = session.outline();
    Ok(Json(json!({
        "access_token": presented,
        "client_id": token.client_name,
        "expires_in": session.expires_at.map_or(0, |end| end - Timestamp::now().as_second()),
        "scope": token.scopes.join(" "),
        "token_type": "Bearer",
    })))
}
