//! Whether a caller may do something, as kube-apiserver's authorizers see it.

use crate::replica::Replica;
use crate::scopes::{self, Attributes};
use portcullis_identity::Outage;
use portcullis_identity::cluster::UserInfo;
use portcullis_pki::token::sha256_base64url;
use serde::Deserialize;
use serde_json::{Value, json};

/// kube-apiserver lets this group do anything, without asking an authorizer.
const SUPERUSERS: &str = "system:masters";

#[derive(Deserialize)]
struct ReviewStatus {
    allowed: bool,
}

/// `spec` is that of a SubjectAccessReview, without its user.
pub async fn allows(replica: &Replica, caller: &UserInfo, mut spec: Value) -> Result<bool, Outage> {
    // Where the gateway impersonates, no authorizer of kube-apiserver knows about scopes.
    if let Some(held) = caller.restricting_scopes()
        && !scopes::cover(replica, held, &Attributes::deserialize(&spec).unwrap_or_default()).await?
    {
        return Ok(false);
    }
    if caller.groups.iter().any(|group| group == SUPERUSERS) {
        return Ok(true);
    }
    let UserInfo { username, uid, groups, extra } = caller;
    json_patch::merge(&mut spec, &json!({"user": username, "uid": uid, "groups": groups, "extra": extra}));
    let hash = sha256_base64url(spec.to_string().as_bytes());
    if replica.allowed_reviews.get(&hash).is_some() {
        return Ok(true);
    }
    let status: ReviewStatus =
        replica.cluster.review("/apis/authorization.k8s.io/v1/subjectaccessreviews", &spec).await?;
    if status.allowed {
        replica.allowed_reviews.insert(hash, ());
    }
    Ok(status.allowed)
}
