//! The token and scope webhooks. A refusal is an answer; an outage is a 503, which kube-apiserver does not cache.

use super::authz::{self, Action};
use super::catalog::{TOKEN_REVIEWS, Verb};
use super::decode;
use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use portcullis_api::Secret;
use portcullis_api::well_known::{SCOPE_REFUSAL, SCOPES_EXTRA, TOKEN_WEBHOOK_PATH, WEBHOOK_CALLER};
use portcullis_identity::cluster::UserInfo;
use portcullis_identity::review::{ScopeEnforcer, review};
use portcullis_replica::Replica;
use portcullis_replica::Status;
use portcullis_replica::headers::media_type;
use portcullis_replica::{body, scopes};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;

const MAX_REVIEW_BYTES: usize = 256 * 1024;
const USUAL_ANSWER_BYTES: usize = 768;

#[derive(Deserialize)]
struct Review<T> {
    spec: T,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct TokenQuestion {
    token: Secret,
    #[serde(skip_serializing_if = "Option::is_none")]
    audiences: Option<Vec<String>>,
}

/// Typed, since building a JSON tree would cost more than the review does.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TokenAnswer<'a> {
    api_version: &'static str,
    kind: &'static str,
    metadata: Empty,
    spec: &'a TokenQuestion,
    status: TokenStatus<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum TokenStatus<'a> {
    Good { authenticated: bool, user: UserInfo, audiences: Vec<&'a String> },
    Refused { user: Empty, error: String },
}

#[derive(Serialize)]
struct Empty {}

#[derive(Deserialize)]
struct ScopeQuestion {
    #[serde(default)]
    extra: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    request: scopes::Attributes,
}

pub(super) async fn handle(
    replica: &Replica,
    caller: &UserInfo,
    path: &str,
    headers: &HeaderMap,
    body: Body,
) -> Result<Response, Status> {
    // kube-apiserver is not asked whether it may call its own webhooks: every review would cost another request.
    if caller.username != WEBHOOK_CALLER {
        Box::pin(authz::require(replica, caller, Action { verb: Verb::Create, resource: &TOKEN_REVIEWS, name: "" }))
            .await?;
    }
    decode::require_json(&media_type(headers))?;
    let body = body::read(body, MAX_REVIEW_BYTES).await?;
    if path == TOKEN_WEBHOOK_PATH {
        review_token(replica, spec(&body)?).await
    } else {
        Box::pin(check_scopes(replica, spec(&body)?)).await
    }
}

fn spec<T: DeserializeOwned>(body: &[u8]) -> Result<T, Status> {
    // The parser's own message could quote the token.
    let parsed = serde_json::from_slice::<Review<T>>(body);
    parsed.map(|review| review.spec).map_err(|_| Status::bad_request("the body is not a review in JSON, with a spec"))
}

async fn review_token(replica: &Replica, question: TokenQuestion) -> Result<Response, Status> {
    if question.token.is_empty() {
        return Err(Status::bad_request("spec.token is required"));
    }
    let settings = replica.core.settings()?;
    let mut audiences: Vec<&String> = settings.bundle.installation.api_audiences.iter().collect();
    let refused = |error: String| TokenStatus::Refused { user: Empty {}, error };
    if let Some(wanted) = question.audiences.as_ref().filter(|wanted| !wanted.is_empty()) {
        audiences.retain(|audience| wanted.contains(audience));
    }
    let status = if audiences.is_empty() {
        refused("the token is not meant for any of the requested audiences".to_owned())
    } else {
        match review(&replica.core, question.token.expose(), ScopeEnforcer::ApiServer).await? {
            Ok(user) => TokenStatus::Good { authenticated: true, user, audiences },
            Err(rejection) => refused(rejection.to_string()),
        }
    };
    let (api_version, kind) = ("authentication.k8s.io/v1", "TokenReview");
    let answer = TokenAnswer { api_version, kind, metadata: Empty {}, spec: &question, status };
    // axum's `Json` starts small and writes through a slower buffer.
    let mut text = Vec::with_capacity(USUAL_ANSWER_BYTES);
    serde_json::to_writer(&mut text, &answer).map_err(|error| Status::unavailable(error.to_string()))?;
    Ok((StatusCode::CREATED, [(CONTENT_TYPE, HeaderValue::from_static("application/json"))], text).into_response())
}

/// Denies or abstains, and never allows: rights still come from RBAC.
async fn check_scopes(replica: &Replica, question: ScopeQuestion) -> Result<Response, Status> {
    let status = match question.extra.get(SCOPES_EXTRA) {
        Some(held) if !scopes::cover(replica, held, &question.request).await? => {
            json!({"allowed": false, "denied": true, "reason": format!("{SCOPE_REFUSAL}: {}", held.join(" "))})
        }
        _ => json!({"allowed": false}),
    };
    Ok(Json(json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "status": status}))
        .into_response())
}
