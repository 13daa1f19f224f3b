//! The token and scope webhooks.
//!
//! A refusal is reported in the status of the review. An outage is a 503, which kube-apiserver does not cache.

use crate::authz::{self, Action};
use crate::catalog::{TOKEN_REVIEWS, Verb};
use crate::json_body::require_json;
use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use k8s_openapi::api::authorization::v1::SubjectAccessReviewStatus;
use portcullis_api::Secret;
use portcullis_api::well_known::CHILD_TOKEN_EXTRA;
use portcullis_api::well_known::{SCOPE_REFUSAL, SCOPES_EXTRA, TOKEN_WEBHOOK_PATH, WEBHOOK_CALLER};
use portcullis_identity::audit::Facts;
use portcullis_identity::cluster::UserInfo;
use portcullis_identity::review::review_for_api_server;
use portcullis_replica::headers::media_type;
use portcullis_replica::{Replica, RequestAttributes, Status, body, scopes};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MAX_REVIEW_BYTES: usize = 256 * 1024;
const USUAL_RESPONSE_BYTES: usize = 768;

#[derive(Deserialize)]
struct Review<T> {
    spec: T,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct TokenReviewSpec {
    token: Secret,
    #[serde(skip_serializing_if = "Option::is_none")]
    audiences: Option<Vec<String>>,
}

/// This borrows what it can, because building k8s-openapi's type or a JSON tree would cost more than the review does.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TokenReviewResponse<'a> {
    api_version: &'static str,
    kind: &'static str,
    metadata: Empty,
    spec: &'a TokenReviewSpec,
    status: TokenReviewStatus<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum TokenReviewStatus<'a> {
    Authenticated { authenticated: bool, user: UserInfo, audiences: Vec<&'a String> },
    Refused { user: Empty, error: String },
}

#[derive(Serialize)]
struct Empty {}

#[derive(Deserialize)]
struct SubjectAccessReviewSpec {
    #[serde(default)]
    user: String,
    #[serde(default)]
    extra: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    request: RequestAttributes,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SubjectAccessReviewResponse {
    api_version: &'static str,
    kind: &'static str,
    status: SubjectAccessReviewStatus,
}

pub(crate) async fn handle(
    replica: &Replica,
    caller: &UserInfo,
    path: &str,
    headers: &HeaderMap,
    body: Body,
) -> Result<Response, Status> {
    // kube-apiserver is not asked whether it may call its own webhooks: every review would cost another request.
    if caller.username != WEBHOOK_CALLER {
        let action = Action { verb: Verb::Create, resource: &TOKEN_REVIEWS, name: "" };
        Box::pin(authz::require(replica, caller, action)).await?;
    }
    require_json(&media_type(headers))?;
    let body = body::read(body, MAX_REVIEW_BYTES).await?;
    if path == TOKEN_WEBHOOK_PATH {
        review_token(replica, parse_spec(&body)?).await
    } else {
        Box::pin(check_scopes(replica, parse_spec(&body)?)).await
    }
}

fn parse_spec<T: DeserializeOwned>(body: &[u8]) -> Result<T, Status> {
    // The parser's own message could quote the token.
    let parsed = serde_json::from_slice::<Review<T>>(body);
    parsed.map(|review| review.spec).map_err(|_| Status::bad_request("the body is not a review in JSON, with a spec"))
}

async fn review_token(replica: &Replica, spec: TokenReviewSpec) -> Result<Response, Status> {
    if spec.token.is_empty() {
        return Err(Status::bad_request("spec.token is required"));
    }
    let settings = replica.core.settings()?;
    let mut audiences: Vec<&String> = settings.bundle.installation.api_audiences.iter().collect();
    let refused = |error: String| TokenReviewStatus::Refused { user: Empty {}, error };
    if let Some(requested) = spec.audiences.as_ref().filter(|requested| !requested.is_empty()) {
        audiences.retain(|audience| requested.contains(audience));
    }
    let status = if audiences.is_empty() {
        refused("the token is not meant for any of the requested audiences".to_owned())
    } else {
        match review_for_api_server(&replica.core, spec.token.expose()).await? {
            Ok(user) => TokenReviewStatus::Authenticated { authenticated: true, user, audiences },
            Err(rejection) => refused(rejection.to_string()),
        }
    };
    let response = TokenReviewResponse {
        api_version: "authentication.k8s.io/v1",
        kind: "TokenReview",
        metadata: Empty {},
        spec: &spec,
        status,
    };
    // axum's `Json` starts small and writes through a slower buffer.
    let mut text = Vec::with_capacity(USUAL_RESPONSE_BYTES);
    serde_json::to_writer(&mut text, &response).map_err(|error| Status::unavailable(error.to_string()))?;
    Ok((StatusCode::CREATED, [(CONTENT_TYPE, HeaderValue::from_static("application/json"))], text).into_response())
}

/// Denies the request or gives no opinion. It never allows one, because rights still come from RBAC.
async fn check_scopes(replica: &Replica, spec: SubjectAccessReviewSpec) -> Result<Response, Status> {
    let mut status = SubjectAccessReviewStatus { allowed: false, ..SubjectAccessReviewStatus::default() };
    if let Some(token_scopes) = spec.extra.get(SCOPES_EXTRA)
        && !scopes::cover(replica, token_scopes, &spec.request).await?
    {
        if !spec.user.is_empty() {
            let token = spec.extra.get(CHILD_TOKEN_EXTRA).and_then(|names| names.first()).map_or("", String::as_str);
            let facts = Facts { user: &spec.user, scopes: token_scopes, token, ..Facts::default() };
            scopes::audit_refusal(replica, &spec.request, facts);
        }
        status.denied = Some(true);
        status.reason = Some(format!("{SCOPE_REFUSAL}: {}", token_scopes.join(" ")));
    }
    let response =
        SubjectAccessReviewResponse { api_version: "authorization.k8s.io/v1", kind: "SubjectAccessReview", status };
    Ok(Json(response).into_response())
}
