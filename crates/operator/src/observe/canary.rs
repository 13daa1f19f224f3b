//! Sends a short-lived token through one API server.
//!
//! One ClusterRole lets everyone make both reviews below, and the canary's scope does not cover the second. So a
//! refusal for its scope shows that scopes are checked, and checked before RBAC.

use super::target::{self, Target};
use crate::object::text;
use crate::probes::Canary;
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::well_known::{CANARY_USER, CANARY_VIA, SCOPE_REFUSAL};
use portcullis_pki::explain;
use portcullis_pki::seal::{CANARY_PREFIX, Purpose, Sealer};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

const LIFE_SECONDS: i64 = 60;
/// The words of the scope authorizer in OpenShift's kube-apiserver, which refuses the first review too.
const OPENSHIFT_SCOPE_REFUSAL: &str = "scopes [user:info] prevent this action";

pub(super) fn token(sealing_key: &Secret) -> Result<String, String> {
    let sealed = Sealer::new(sealing_key.expose())
        .and_then(|sealer| sealer.seal(Purpose::Canary, &(), Timestamp::now().as_second() + LIFE_SECONDS));
    Ok(format!("{CANARY_PREFIX}{}", sealed.map_err(|error| explain(&error))?))
}

/// `door` is the API server called `name`, or a gateway that leads to it.
pub(super) async fn send(door: &Target, name: &str, sealing_key: &Secret) -> Canary {
    attempt(door, name, sealing_key)
        .await
        .map_or_else(Canary::Refused, |enforces_scopes| Canary::Accepted { enforces_scopes })
}

async fn attempt(door: &Target, name: &str, sealing_key: &Secret) -> Result<bool, String> {
    let canary = token(sealing_key)?;
    let post = async |path: &str, body: Value| {
        let request = door.request(Method::POST, path);
        target::send(request.map(|request| request.bearer_auth(&canary).header(CANARY_VIA, name).json(&body)))
            .await
            .map_err(|error| error.message)
    };
    match post("/apis/authentication.k8s.io/v1/selfsubjectreviews", json!({})).await? {
        (status, answer) if is_scope_refusal(status, &answer) => return Ok(true),
        (status, _) if !status.is_success() => return Err(format!("it answers {status}")),
        (_, review) if text(&review, "/status/userInfo/username") != CANARY_USER => {
            return Err("it takes the token for someone else".to_owned());
        }
        _ => {}
    }
    let question = json!({"spec": {"nonResourceAttributes": {"verb": "get", "path": "/version"}}});
    match post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", question).await? {
        (status, answer) if is_scope_refusal(status, &answer) => Ok(true),
        (StatusCode::CREATED, _) => Ok(false),
        (other, _) => Err(format!("it answers {other} to the scope check")),
    }
}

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
