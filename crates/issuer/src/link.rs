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
use portcullis_api::link::{
    CONFIRM_PATH, JOIN_PATH, LEAVE_PATH, MAX_REPORT_BYTES, POLL_PATH, REDEEM_PATH, REPORT_PATH,
};
use portcullis_identity::hub::{self, Call, CallingMember};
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
        .route(CONFIRM_PATH, post(confirm))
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

async fn member_of(issuer: &Issuer, request: Request, call: Call) -> Result<(CallingMember, Body), Refusal> {
    let (context, bearer, body) = open(issuer, request)?;
    Ok((CallingMember::authenticate(&context, bearer.expose(), call).await?, body))
}

async fn read_from<T: DeserializeOwned>(member: &CallingMember, body: Body, max_bytes: usize) -> Result<T, Refusal> {
    read(body, max_bytes).await.map_err(|error| member.refuse(error))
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
        let (member, body) = member_of(&issuer, request, Call::Login).await?;
        hub::redeem(&member, read_from(&member, body, MAX_SMALL_BYTES).await?).await
    };
    or_json_error(outcome.await.map(Json))
}

async fn confirm(State(issuer): State<Arc<Issuer>>, request: Request) -> Response {
    let outcome = async {
        let (member, body) = member_of(&issuer, request, Call::Login).await?;
        hub::confirm(&member, read_from(&member, body, MAX_SMALL_BYTES).await?).await
    };
    or_json_error(outcome.await.map(Json))
}

async fn poll(State(issuer): State<Arc<Issuer>>, request: Request) -> Response {
    let outcome = async {
        let (member, body) = member_of(&issuer, request, Call::Poll).await?;
        let _open = member.open_poll()?;
        hub::poll(&member, read_from(&member, body, MAX_POLL_BYTES).await?).await
    };
    or_json_error(outcome.await.map(Json))
}

async fn report(State(issuer): State<Arc<Issuer>>, request: Request) -> Response {
    let outcome = async {
        let (member, body) = member_of(&issuer, request, Call::Report).await?;
        hub::report(&member, read_from(&member, body, MAX_REPORT_BYTES).await?).await
    };
    or_json_error(outcome.await.map(Json))
}

async fn leave(State(issuer): State<Arc<Issuer>>, request: Request) -> Response {
    let outcome = async {
        let (member, _) = member_of(&issuer, request, Call::Report).await?;
        hub::leave(&member).await
    };
    or_json_error(outcome.await.map(Json))
}
