//! Revocation (RFC 7009) and introspection (RFC 7662).

use super::Call;
use super::problem::Problem;
use super::refresh::{self, Ticket};
use super::token::authenticated_client;
use axum::Json;
use axum::response::Response;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient};
use portcullis_api::{Object, names};
use portcullis_store::{Claim, Refusal};
use serde_json::{Value, json};

pub(super) const REVOKE_PATH: &str = "/oauth/revoke";
pub(super) const INTROSPECT_PATH: &str = "/oauth/introspect";

pub(super) async fn revoke(call: Call) -> Response {
    call.answer_in_json(end(&call).await)
}

pub(super) async fn introspect(call: Call) -> Response {
    call.answer_in_json(describe(&call).await.map(Json))
}

fn presented(call: &Call) -> Result<&str, Problem> {
    call.form.get("token").ok_or_else(|| Problem::invalid_request("token is missing"))
}

/// Any token of a session ends all of it, even an access token that has expired. An unknown token is no error.
async fn end(call: &Call) -> Result<(), Problem> {
    let (client, presented) = (authenticated_client(call).await?, presented(call)?);
    let claim = Ticket::open(call, presented).map(|ticket| Claim::established(&ticket.session));
    let Some(claim) = claim.or_else(|| Claim::of(presented)) else { return Ok(()) };
    let token = match call.store().review(&claim, call.settings.policy()).await? {
        Err(Refusal::Unknown) => None,
        _ => call.store().index()?.live::<OAuthAccessToken>(&claim.object),
    };
    let Some(token) = token else { return Ok(()) };
    if token.client_name != client.metadata.name {
        return Err(Problem::unauthorized_client("the token was issued to another client"));
    }
    let object = Object::OAuthAccessToken(token.clone());
    if call.store().revoke(&object).await? {
        call.issuer.replica.audit_revocation(&token, "client_request", Some(call.source));
        call.store().settle_deletion(&object).await;
    }
    Ok(())
}

fn is_confidential(client: &OAuthClient) -> bool {
    !client.is_public() || names::service_account(&client.metadata.name).is_some()
}

async fn describe(call: &Call) -> Result<Value, Problem> {
    let (client, presented) = (authenticated_client(call).await?, presented(call)?);
    if !is_confidential(&client) {
        return Err(Problem::unauthorized_client("only a client with a secret may introspect"));
    }
    let found = match Ticket::open(call, presented) {
        Some(ticket) => {
            let is_its_latest = |token: &OAuthAccessToken| {
                token.client_uid == client.metadata.uid
                    && token.renewal.as_ref().is_some_and(|it| it.generation == ticket.generation)
            };
            let token = refresh::current(call, &ticket).await?.ok().filter(|token| is_its_latest(token));
            token.map(|token| (token.expires_at(), token, "refresh_token"))
        }
        None => {
            let session = call.issuer.replica.session(&call.settings, Claim::of(presented)).await?.ok();
            session.map(|session| (session.expires_at, session.token().into(), "Bearer"))
        }
    };
    let Some((expires_at, token, kind)) = found else { return Ok(json!({"active": false})) };
    let mut answer = json!({
        "active": true,
        "token_type": kind,
        "iss": call.settings.issuer(),
        "client_id": token.client_name,
        "scope": token.scopes.join(" "),
        "sub": super::openid::subject(&token),
        "username": token.user_name,
        "groups": call.store().index()?.groups_in_force(&token.user_name, &call.settings.vouching),
        "iat": token.metadata.created_second(),
    });
    json_patch::merge(&mut answer, &json!({"exp": expires_at}));
    Ok(answer)
}
