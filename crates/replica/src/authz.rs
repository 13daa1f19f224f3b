//! Asks kube-apiserver's authorizers whether a request is allowed.

use crate::attributes::RequestAttributes;
use crate::cluster_client::{ACCESS_REVIEWS_PATH, SubjectAccessReviewStatus};
use crate::replica::Replica;
use crate::scopes;
use portcullis_api::well_known::SUPERUSERS_GROUP;
use portcullis_identity::Outage;
use portcullis_identity::cluster::UserInfo;
use portcullis_pki::token::sha256_base64url;
use serde::Serialize;
use std::collections::BTreeMap;

const SELF_REVIEWS_PATH: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

#[derive(Serialize)]
struct SubjectAccessReviewSpec<'a> {
    user: &'a str,
    uid: &'a str,
    groups: &'a [String],
    extra: &'a BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    request: &'a RequestAttributes,
}

/// Whether both the scopes of the caller's token and the cluster's authorizers allow `request`.
pub async fn allows(replica: &Replica, caller: &UserInfo, request: &RequestAttributes) -> Result<bool, Outage> {
    // Where the gateway impersonates, no authorizer of kube-apiserver knows about scopes.
    if let Some(token_scopes) = caller.restricting_scopes()
        && !scopes::cover(replica, token_scopes, request).await?
    {
        return Ok(false);
    }
    if caller.groups.iter().any(|group| group == SUPERUSERS_GROUP) {
        return Ok(true);
    }
    let UserInfo { username, uid, groups, extra } = caller;
    let spec = SubjectAccessReviewSpec { user: username, uid, groups, extra, request };
    let cache_key = sha256_base64url(&serde_json::to_vec(&spec).map_err(Outage::cluster)?);
    if replica.allowed_reviews.get(&cache_key).is_some() {
        return Ok(true);
    }
    let status: SubjectAccessReviewStatus = replica.cluster.review(ACCESS_REVIEWS_PATH, &spec).await?;
    if status.allowed {
        replica.allowed_reviews.insert(cache_key, ());
    }
    Ok(status.allowed)
}

/// Whether the replica's own service account may make `request`. The answer is never cached.
pub async fn allows_replica(replica: &Replica, request: &RequestAttributes) -> Result<bool, Outage> {
    let status: SubjectAccessReviewStatus = replica.cluster.review(SELF_REVIEWS_PATH, request).await?;
    Ok(status.allowed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::attributes::ResourceAttributes;
    use k8s_openapi::api::authorization::v1 as kubernetes;
    use serde::Deserialize;
    use serde_json::json;

    /// A misspelt field would be dropped by kube-apiserver, which would then answer a different question.
    #[test]
    fn kubernetes_knows_every_field_of_a_review() {
        let extra = BTreeMap::from([("key".to_owned(), vec!["value".to_owned()])]);
        let requests =
            [RequestAttributes::resource(ResourceAttributes::default()), RequestAttributes::non_resource("get", "/")];
        for request in &requests {
            let spec = json!(SubjectAccessReviewSpec { user: "alice", uid: "1", groups: &[], extra: &extra, request });
            let understood = kubernetes::SubjectAccessReviewSpec::deserialize(&spec).unwrap();
            assert_eq!(json!(understood), spec);
        }
    }
}
