//! `/oauth/token` and `/oauth/info`.

use super::Call;
use super::authenticate::basic_credentials;
use super::grant::{Grant, Issued, Proof};
use super::problem::Problem;
use crate::net::credentials;
use axum::Json;
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::oauth::OAuthClient;
use portcullis_pki::token::object_name;
use serde_json::{Value, json};
use std::sync::Arc;

const PARAMETERS: [&str; 6] = ["grant_type", "code", "redirect_uri", "client_id", "client_secret", "code_verifier"];

pub(super) async fn post(call: Call) -> Result<Json<Issued>, Problem> {
    if let Some(name) = call.form.repeated(&PARAMETERS) {
        return Err(Problem::repeated(name));
    }
    match call.form.text("grant_type") {
        "authorization_code" => {}
        "refresh_token" => return Err(Problem::invalid_grant("no refresh tokens are issued")),
        "password" | "client_credentials" => return Err(Problem::access_denied("this grant type is not allowed")),
        _ => return Err(Problem::new("unsupported_grant_type", "grant_type must be authorization_code")),
    }
    let client = authenticated_client(&call)?;
    let code = call.form.get("code").ok_or_else(|| Problem::invalid_grant("code is missing"))?;
    let proof = Proof { redirect_uri: call.form.get("redirect_uri"), verifier: call.form.get("code_verifier") };
    Grant::redeem(&call, &client, code, proof).await.map(Json)
}

fn authenticated_client(call: &Call) -> Result<Arc<OAuthClient>, Problem> {
    let (name, secrets): (String, Vec<Secret>) = match (basic_credentials(&call.headers)?, call.form.get("client_id")) {
        (Some((name, _)), Some(other)) if name != other => {
            return Err(Problem::invalid_request("client_id differs from the name in the Authorization header"));
        }
        // RFC 6749 has the secret form-encoded inside Basic. Go's clients do that; curl's users do not.
        (Some((name, secret)), _) => {
            let decoded = percent_encoding::percent_decode_str(&secret.expose().replace('+', " "))
                .decode_utf8_lossy()
                .into_owned();
            (name, vec![secret, decoded.into()])
        }
        (None, Some(name)) => (name.to_owned(), vec![call.form.text("client_secret").into()]),
        (None, None) => return Err(Problem::invalid_request("the client must be named, by HTTP Basic or client_id")),
    };
    let client = call.store().index()?.live::<OAuthClient>(&name).cloned();
    client
        .filter(|client| secrets.iter().any(|secret| client.accepts_secret(secret)))
        .ok_or_else(|| Problem::unauthorized_client("the client is unknown or its secret is wrong"))
}

pub(super) async fn info(call: Call) -> Result<Json<Value>, Problem> {
    let refusal = || Problem::invalid_request("the token is missing or not valid");
    let presented = credentials(&call.headers, "Bearer").or(call.query.get("code")).ok_or_else(refusal)?;
    let name = object_name(presented).ok_or_else(refusal)?;
    let token = call.store().review(&name, call.settings.policy()).await?.map_err(|_| refusal())?.token;
    Ok(Json(json!({
        "access_token": presented,
        "client_id": token.client_name,
        "expires_in": token.expires_at().map_or(0, |end| end - Timestamp::now().as_second()),
        "scope": token.scopes.join(" "),
        "token_type": "Bearer",
    })))
}
