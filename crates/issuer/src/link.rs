//! `/link`: the calls that a member makes to its hub. A body is read only once its sender is known.

use crate::response::or_json_error;
use crate::state::Issuer;
use crate::uncancelled;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::from_fn;
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use portcullis_api::Secret;
use portcullis_api::link::{JOIN_PATH, LEAVE_PATH, MAX_REPORT_BYTES, POLL_PATH, REDEEM_PATH, REPORT_PATH};
use portcullis_identity::hub::{self, CallingMember};
use portcullis_identity::{Context, Error, Refusal};
use portcullis_replica::body;
use portcullis_replica::headers::credentials;
use portcullis_replica::source_address;
use serde::de::DeserializeOwned;
use std::net::Ipv6Addr;
use std::sync::Arc;

const MAX_SMALL_BYTES: usize = 8 * 1024;
/// This holds the most handles that a poll may name.
const MAX_POLL_BYTES: usize = 1024 * 1024;

pub(crate) fn routes() -> Router<Arc<Issuer>> {
    Router::new()
        .route(JOIN_PATH, post(join))
        .route(REPORT_PATH, post(report))
        .route(LEAVE_PATH, post(leave))
        .layer(from_fn(uncancelled::changes))
        .route(REDEEM_PATH, post(redeem))
        .route(POLL_PATH, post(poll))
}

/// Returns the bearer token, and drops the other headers, which a poll would otherwise hold for as long as it waits.
fn open(issuer: &Issuer, request: Request) -> Result<(Context, Secret, Body), Refusal> {
    let source = source_address(request.extensions()).unwrap_or(Ipv6Addr::UNSPECIFIED.into());
    let bearer = credentials(request.headers(), "Bearer").unwrap_or_default().into();
    Ok((Context::new(issuer.replica.core.clone(), source)?, bearer, request.into_body()))
}

async fn read<T: DeserializeOwned>(body: Body, max_bytes: usize) -> Result<T, Error> {
    let bytes = body::read(body, max_bytes).await.map_err(|error| Error::Malformed(error.to_string()))?;
    serde_json::from_slice(&bytes).map_err(|_| Error::Malformed("the body is not the JSON that is expected".to_owned()))
}

async fn from_member<T: DeserializeOwned>(
    issuer: &Issuer,
    request: Request,
    max_bytes: usize,
) -> Result<(CallingMember, T), Refusal> {
    let (context, bearer, body) = open(issuer, request)?;
    let member = CallingMember::authenticate(&context, bearer.expose()).await?;
    Ok((member, read(body, max_bytes).await.map_err(|error| context.refuse(error))?))
}

async fn join(State(issuer): State<Arc<Issuer>>, request: Request) -> Response {
    let outcome = async {
        let (context, bearer, body) = open(&issuer, request)?;
        hub::join(&context, bearer.expose(), read(body, MAX_REPORT_BYTES + MAX_SMALL_BYTES)).await
    };
    or_json_error(outcome.await.map(Json))
}

async fn redeem(State(issuer): State<Arc<Issuer>>, request: Request) -> Response {
    let outcome = async {
        let (member, redeem) = from_member(&issuer, request, MAX_SMALL_BYTES).await?;
        hub::redeem(&member, redeem).await
    };
    or_json_error(outcome.await.map(Json))
}

async fn poll(State(issuer): State<Arc<Issuer>>, request: Request) -> Response {
    let outcome = async {
        let (member, poll) = from_member(&issuer, request, MAX_POLL_BYTES).await?;
        hub::poll(&member, poll).await
    };
    or_json_error(outcome.await.map(Json))
}

async fn report(State(issuer): State<Arc<Issuer>>, request: Request) -> Response {
    let outcome = async {
        let (member, report) = from_member(&issuer, request, MAX_REPORT_BYTES).await?;
        hub::report(&member, report).await
    };
    or_json_error(outcome.await.map(Json))
}

async fn leave(State(issuer): State<Arc<Issuer>>, request: Request) -> Response {
    let outcome = async {
        let (member, ()) = from_member(&issuer, request, MAX_SMALL_BYTES).await?;
        hub::leave(&member).await
    };
    or_json_error(outcome.await.map(Json))
}
