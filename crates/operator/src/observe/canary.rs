//! Sends a short-lived token, the canary, through one API server.
//!
//! One ClusterRole lets everyone make both reviews below, and the canary's scope does not cover the second. So if the
//! second is refused because of its scope, scopes are checked, and checked before RBAC.

use super::target::{self, Target};
use crate::object::text;
use crate::probes::Canary;
use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{NonResourceAttributes, SelfSubjectAccessReviewSpec};
use portcullis_api::Secret;
use portcullis_api::well_known::{CANARY_USER, CANARY_VIA, SCOPE_REFUSAL};
use portcullis_pki::explain;
use portcullis_pki::seal::{CANARY_PREFIX, Purpose, Sealer};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

const LIFETIME_SECONDS: i64 = 60;
/// The words of the scope authorizer in OpenShift's kube-apiserver, which refuses the first review too.
const OPENSHIFT_SCOPE_REFUSAL: &str = "scopes [user:info] prevent this action";

pub(super) fn token(sealing_key: &Secret, now: Timestamp) -> Result<String, String> {
    let sealed = Sealer::new(sealing_key.expose())
        .and_then(|sealer| sealer.seal(Purpose::Canary, &(), now.as_second() + LIFETIME_SECONDS))
        .map_err(|error| explain(&error))?;
    Ok(format!("{CANARY_PREFIX}{sealed}"))
}

/// `target` is the API server called `server_name`, or a gateway that leads to it.
pub(super) async fn send(target: &Target, server_name: &str, sealing_key: &Secret, now: Timestamp) -> Canary {
    match enforces_scopes(target, server_name, sealing_key, now).await {
        Ok(enforces_scopes) => Canary::Accepted { enforces_scopes },
        Err(why) => Canary::Refused(why),
    }
}

/// Fails if the token is not accepted at all.
async fn enforces_scopes(
    target: &Target,
    server_name: &str,
    sealing_key: &Secret,
    now: Timestamp,
) -> Result<bool, String> {
    let canary = token(sealing_key, now)?;
    let post = async |path: &str, body: Value| {
        let request = target
            .request(Method::POST, path)
            .map(|request| request.bearer_auth(&canary).header(CANARY_VIA, server_name).json(&body));
        target::send(request).await.map_err(|error| error.message)
    };

    let (status, answer) = post("/apis/authentication.k8s.io/v1/selfsubjectreviews", json!({})).await?;
    if is_scope_refusal(status, &answer) {
        return Ok(true);
    }
    if !status.is_success() {
        return Err(format!("it answers {status}"));
    }
    if text(&answer, "/status/userInfo/username") != CANARY_USER {
        return Err("it takes the token for someone else".to_owned());
    }

    let attributes = NonResourceAttributes { verb: Some("get".to_owned()), path: Some("/version".to_owned()) };
    let spec = SelfSubjectAccessReviewSpec { non_resource_attributes: Some(attributes), resource_attributes: None };
    let (status, answer) =
        post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", json!({"spec": spec})).await?;
    if is_scope_refusal(status, &answer) {
        return Ok(true);
    }
    if status != StatusCode::CREATED {
        return Err(format!("it answers {status} to the scope check"));
    }
    Ok(false)
}

/// kube-apiserver says which authorizer refused a request only in the message of its 403.
fn is_scope_refusal(status: StatusCode, answer: &Value) -> bool {
    let message = text(answer, "/message");
    status == StatusCode::FORBIDDEN
        && message.contains(&format!("User {CANARY_USER:?}"))
        && [SCOPE_REFUSAL, OPENSHIFT_SCOPE_REFUSAL].iter().any(|words| message.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_of_the_canary_for_its_scope_counts() {
        let counts = |status, user: &str, why: &str| {
            is_scope_refusal(
                status,
                &json!({"message": format!("reviews is forbidden: User {user:?} cannot create: {why}")}),
            )
        };
        assert!(counts(StatusCode::FORBIDDEN, CANARY_USER, "scopes [user:info] prevent this action"));
        assert!(counts(StatusCode::FORBIDDEN, CANARY_USER, SCOPE_REFUSAL));
        assert!(!counts(StatusCode::FORBIDDEN, CANARY_USER, "RBAC: no such role"));
        assert!(!counts(StatusCode::FORBIDDEN, "system:anonymous", SCOPE_REFUSAL));
        assert!(!counts(StatusCode::INTERNAL_SERVER_ERROR, CANARY_USER, SCOPE_REFUSAL));
    }
}
