//! `/account`: what `portcullis login`, `whoami`, `passwd` and `mfa` call, with the person's token.

use crate::request::Request;
use crate::response::or_json_error;
use crate::state::Issuer;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use portcullis_api::account as paths;
use portcullis_api::clusters::MEMBERS_PATH;
use portcullis_identity::Refusal;
use portcullis_identity::account::Session;
use portcullis_identity::factors::Confirmation;
use portcullis_identity::hub;
use portcullis_replica::headers::credentials;
use serde_json::json;
use std::sync::Arc;

pub(crate) fn routes() -> Router<Arc<Issuer>> {
    Router::new()
        .route(paths::ACCOUNT_PATH, get(describe))
        .route(MEMBERS_PATH, get(members))
        .route(paths::PASSWORD_PATH, post(change_password))
        .route(paths::TOTP_PATH, post(offer_totp))
        .route(paths::TOTP_CONFIRM_PATH, post(confirm_totp))
        .route(paths::REMOVE_FACTOR_PATH, post(remove_factor))
        .route(paths::RECOVERY_CODES_PATH, post(new_recovery_codes))
}

async fn session(request: &Request) -> Result<Session, Refusal> {
    Session::of(&request.context, credentials(&request.headers, "Bearer").unwrap_or_default()).await
}

async fn describe(request: Request) -> Response {
    or_json_error(session(&request).await.and_then(|session| session.describe()).map(Json))
}

async fn members(request: Request) -> Response {
    let token = credentials(&request.headers, "Bearer").unwrap_or_default();
    or_json_error(hub::member_addresses(&request.context, token).await.map(Json))
}

async fn change_password(request: Request) -> Response {
    let outcome = async { session(&request).await?.change_password(&request.form.text("password").into()).await };
    or_json_error(outcome.await.map(|()| Json(json!({}))))
}

async fn offer_totp(request: Request) -> Response {
    or_json_error(session(&request).await.and_then(|session| session.offer_totp("")).map(Json))
}

async fn confirm_totp(request: Request) -> Response {
    let form = &request.form;
    let confirmation = Confirmation::Totp { state: form.text("state"), code: form.text("code") };
    let outcome = async { session(&request).await?.confirm(confirmation, form.text("name")).await };
    or_json_error(outcome.await.map(Json))
}

async fn remove_factor(request: Request) -> Response {
    let outcome = async { session(&request).await?.remove_factor(request.form.text("id")).await };
    or_json_error(outcome.await.map(Json))
}

async fn new_recovery_codes(request: Request) -> Response {
    let outcome = async { session(&request).await?.new_recovery_codes().await };
    or_json_error(outcome.await.map(Json))
}
