//! The requests of the admin commands about people, grants, the history, providers and clusters. The rules check the
//! caller's rights.
//!
//! They are no Kubernetes objects, so discovery does not list them.

use axum::Json;
use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use portcullis_api::clusters::CLUSTERS;
use portcullis_api::people::{API_PATH, AUDIT_EVENTS, AuditQuery, Comment, GRANTS, PEOPLE, PeopleQuery};
use portcullis_api::provider_trial::PROVIDER_TESTS;
use portcullis_identity::cluster::UserInfo;
use portcullis_identity::clusters;
use portcullis_identity::{Caller, Context, Error, ErrorCode, Refusal, access, history, people, provider_trial};
use portcullis_replica::headers::media_type;
use portcullis_replica::{Params, Replica, Status, body, source_address};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use std::net::Ipv6Addr;
use std::str::FromStr;

const MAX_BODY_BYTES: usize = 16 * 1024;
/// A request to join a hub holds certificate authorities.
const MAX_JOIN_BYTES: usize = 64 * 1024;

/// The decoded segments after the API group's version, if the path is one of these resources'.
pub(crate) fn route(path: &str) -> Option<Vec<String>> {
    let segments = path.strip_prefix(API_PATH)?.strip_prefix('/')?.split('/');
    let segments: Vec<String> =
        segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into()).collect();
    [PEOPLE, GRANTS, AUDIT_EVENTS, PROVIDER_TESTS, CLUSTERS].contains(&segments.first()?.as_str()).then_some(segments)
}

pub(crate) async fn handle(
    replica: &Replica,
    user: &UserInfo,
    route: Vec<String>,
    parts: Parts,
    body: Body,
) -> Result<Response, Status> {
    let query = Params::of_query(&parts.uri);
    if query.has("dryRun") {
        return Err(Status::bad_request("this resource has no dry run"));
    }
    let is_about_clusters = route.first().is_some_and(|resource| resource == CLUSTERS);
    let body = body::read(body, if is_about_clusters { MAX_JOIN_BYTES } else { MAX_BODY_BYTES }).await?;
    if !body.is_empty() && !["", "application/json"].contains(&media_type(&parts.headers).as_str()) {
        return Err(Status::unsupported_media_type("this resource takes only application/json"));
    }
    let source = source_address(&parts.extensions).unwrap_or(Ipv6Addr::UNSPECIFIED.into());
    let context = Context::new(replica.core.clone(), source).map_err(status_of)?;
    let caller = Caller::new(&context, user).map_err(status_of)?;
    // This runs in its own task, so that a caller cannot keep a change out of the audit log by hanging up.
    let answering = tokio::spawn(async move {
        let route: Vec<&str> = route.iter().map(String::as_str).collect();
        match parts.method {
            Method::GET => read(&caller, &route, &query).await,
            Method::POST => change(&caller, &route, &body).await,
            _ => Err(Status::method_not_allowed()),
        }
    });
    answering.await.map_err(|_| status_of(context.refuse(Error::Interrupted)))?
}

async fn read(caller: &Caller, route: &[&str], query: &Params) -> Result<Response, Status> {
    let text = |name| query.text(name).to_owned();
    match route {
        [PEOPLE] if parameter(query, "review")? == Some(true) => answer(
            people::review(caller, parameter(query, "dormantAfterSeconds")?.unwrap_or(0), query.text("member")).await,
        ),
        [PEOPLE] => {
            let limit = parameter(query, "limit")?.unwrap_or(0);
            let with_bindings = parameter(query, "withBindings")?.unwrap_or(false);
            let query = PeopleQuery { search: text("search"), after: text("after"), limit, with_bindings };
            answer(people::list(caller, &query).await)
        }
        [PEOPLE, name] => answer(people::show(caller, name).await),
        [GRANTS] => answer(access::list(caller).await),
        [CLUSTERS] => answer(clusters::list(caller).await),
        [AUDIT_EVENTS] => {
            let query = AuditQuery {
                user: text("user"),
                search: text("search"),
                since: parameter(query, "since")?,
                before: parameter(query, "before")?,
                with_logins: parameter(query, "withLogins")?.unwrap_or(false),
                limit: parameter(query, "limit")?.unwrap_or(0),
            };
            answer(history::query(caller, &query).await)
        }
        _ => Err(Status::no_such_path()),
    }
}

async fn change(caller: &Caller, route: &[&str], body: &Bytes) -> Result<Response, Status> {
    let reason = || parse::<Comment>(body).map(|comment| comment.reason);
    match route {
        [PEOPLE, name, "disable"] => answer(people::disable(caller, name, &reason()?).await),
        [PEOPLE, name, "enable"] => answer(people::enable(caller, name, &reason()?).await),
        [PEOPLE, name, "revoke"] => answer(people::revoke(caller, name, &reason()?).await),
        [PEOPLE, name, "reset-mfa"] => answer(people::reset_mfa(caller, name, &reason()?).await),
        [PEOPLE, name, "invite"] => answer(people::invite(caller, name, &parse(body)?).await),
        [GRANTS] => answer(access::create(caller, &parse(body)?).await),
        [GRANTS, id, "approve"] => answer(access::approve(caller, id).await),
        [GRANTS, id, "deny"] => answer(access::deny(caller, id, &reason()?).await),
        [GRANTS, id, "end"] => answer(access::end(caller, id, &reason()?).await),
        [AUDIT_EVENTS] => answer(history::report(caller, &parse(body)?).await.map(|()| json!({}))),
        [CLUSTERS] => answer(clusters::join(caller, &parse(body)?).await),
        [CLUSTERS, name, "invite"] => answer(clusters::invite(caller, name).await),
        [CLUSTERS, name, "remove"] => answer(clusters::remove(caller, name).await),
        [PROVIDER_TESTS] => answer(provider_trial::run(caller, &parse(body)?).await),
        _ => Err(Status::no_such_path()),
    }
}

fn parameter<T: FromStr>(query: &Params, name: &str) -> Result<Option<T>, Status> {
    query
        .get(name)
        .map(|text| text.parse().map_err(|_| Status::bad_request(format!("{name} is malformed"))))
        .transpose()
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Status> {
    let body = if body.is_empty() { b"{}" } else { body };
    serde_json::from_slice(body).map_err(|error| Status::bad_request(format!("the request body is malformed: {error}")))
}

fn answer(outcome: Result<impl Serialize, Refusal>) -> Result<Response, Status> {
    outcome.map(|value| Json(value).into_response()).map_err(status_of)
}

fn status_of(refusal: Refusal) -> Status {
    let message = refusal.to_string();
    match (refusal.error(), refusal.error().code()) {
        (Error::NotFound(_), _) => Status::new(StatusCode::NOT_FOUND, "NotFound", message),
        (Error::Conflict(_), _) => Status::new(StatusCode::CONFLICT, "Conflict", message),
        (_, ErrorCode::SlowDown) => Status::new(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message),
        (_, ErrorCode::AccessDenied | ErrorCode::InsufficientScope) => Status::forbidden(message),
        (_, ErrorCode::TemporarilyUnavailable) => Status::unavailable(message),
        _ => Status::bad_request(message),
    }
}
