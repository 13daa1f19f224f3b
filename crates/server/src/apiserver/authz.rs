//! Whether the caller may, as kube-apiserver's authorizers see it.

use super::catalog::{ApiResource, Verb};
use super::{authn, scopes};
use crate::replica::{Outage, Replica};
use crate::review::UserInfo;
use crate::status::Status;
use http::request::Parts;
use portcullis_pki::token::sha256_base64url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::time::Duration;

pub(crate) const CLUSTER_DEADLINE: Duration = Duration::from_secs(10);
/// kube-apiserver lets this group do anything without consulting an authorizer.
const SUPERUSERS: &str = "system:masters";

#[derive(Clone, Copy)]
pub(super) struct Action<'a> {
    pub verb: Verb,
    pub resource: &'a ApiResource,
    pub name: &'a str,
}

pub(super) async fn require(replica: &Replica, caller: &UserInfo, action: Action<'_>) -> Result<(), Status> {
    let Action { verb, resource, name } = action;
    let attributes = json!({"verb": verb.name(), "group": resource.group, "version": "v1", "resource": resource.plural, "name": name});
    if allows(replica, caller, json!({"resourceAttributes": attributes})).await? {
        return Ok(());
    }
    let (user, verb, plural, group) = (&caller.username, verb.name(), resource.plural, resource.group);
    let message =
        format!("User {user:?} cannot {verb} resource {plural:?} in API group {group:?} at the cluster scope");
    Err(Status::forbidden(message).with_details(resource.details(name)))
}

/// For a path that is not a resource.
pub(crate) async fn require_path(replica: &Replica, request: &Parts) -> Result<(), Status> {
    let path = request.uri.path();
    let question = json!({"nonResourceAttributes": {"verb": "get", "path": path}});
    match authn::identify(replica, request).await? {
        Some(caller) if allows(replica, &caller, question).await? => Ok(()),
        caller => {
            let user = caller.map_or_else(|| "system:anonymous".to_owned(), |caller| caller.username);
            Err(Status::forbidden(format!("forbidden: User {user:?} cannot get path {path:?}")))
        }
    }
}

/// `spec` is that of a SubjectAccessReview, without its user.
pub(crate) async fn allows(replica: &Replica, caller: &UserInfo, mut spec: Value) -> Result<bool, Outage> {
    #[derive(Deserialize)]
    struct Verdict {
        allowed: bool,
    }
    // Where the gateway impersonates, no authorizer of kube-apiserver knows about scopes.
    if let Some(held) = caller.restricting_scopes()
        && !scopes::cover(replica, held, &scopes::Request::deserialize(&spec).unwrap_or_default()).await?
    {
        return Ok(false);
    }
    if caller.groups.iter().any(|group| group == SUPERUSERS) {
        return Ok(true);
    }
    let UserInfo { username, uid, groups, extra } = caller;
    json_patch::merge(&mut spec, &json!({"user": username, "uid": uid, "groups": groups, "extra": extra}));
    let (permitted, question) = (&replica.delegation.permitted, sha256_base64url(spec.to_string().as_bytes()));
    if permitted.get(&question).is_some() {
        return Ok(true);
    }
    let verdict: Verdict = ask_cluster(replica, "/apis/authorization.k8s.io/v1/subjectaccessreviews", &spec).await?;
    if verdict.allowed {
        permitted.remember(question, ());
    }
    Ok(verdict.allowed)
}

/// Posts a review with this `spec`, and returns its `status`. Reviews store nothing, so a failed one is tried again.
pub(crate) async fn ask_cluster<T: DeserializeOwned>(replica: &Replica, path: &str, spec: &Value) -> Result<T, Outage> {
    #[derive(Deserialize)]
    struct Review<T> {
        status: T,
    }
    let ask = async || -> Result<T, kube::Error> {
        let request = http::Request::post(path).header(http::header::CONTENT_TYPE, "application/json");
        let request = request.body(json!({"spec": spec}).to_string().into_bytes()).map_err(kube::Error::HttpError)?;
        // Parsed here, because the client would log an answer that it cannot parse, and the answer echoes the token.
        let answer = replica.client.request_text(request).await?;
        serde_json::from_str::<Review<T>>(&answer).map(|review| review.status).map_err(kube::Error::SerdeError)
    };
    let twice = async { if let Ok(status) = ask().await { Ok(status) } else { ask().await } };
    tokio::time::timeout(CLUSTER_DEADLINE, twice).await.map_err(Outage::cluster)?.map_err(Outage::cluster)
}
