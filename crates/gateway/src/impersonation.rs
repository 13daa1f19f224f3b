//! Where kube-apiserver knows nothing of our tokens, the gateway sends requests under its own service account, and
//! impersonates the caller.
//!
//! That account can do nothing but impersonate, and its token enters a request only inside [`ImpersonationHeaders`],
//! which always name a user. kube-apiserver then checks the gateway's right to impersonate and never the caller's, and
//! it ignores scopes. So both are checked here.

use crate::attributes;
use crate::impersonation_headers::{ImpersonationHeaders, requested_user};
use http::HeaderValue;
use http::request::Parts;
use portcullis_api::names;
use portcullis_api::well_known::SCOPE_REFUSAL;
use portcullis_identity::audit::{Decision, Event, Facts, Reason};
use portcullis_identity::cluster::UserInfo;
use portcullis_replica::authn::AUTHENTICATED_GROUP;
use portcullis_replica::{Replica, RequestAttributes, ResourceAttributes, Status, authz, scopes, source_address};
use serde_json::Value;

/// This extra field names the caller. Without it, kube-apiserver's audit log would show only the gateway and the target
/// of an `--as`.
const REAL_USER_EXTRA: &str = "portcullis.dev/real-user";
const AUTHENTICATION_API: &str = "authentication.k8s.io";

/// Makes the checks that kube-apiserver cannot, and returns the headers with which to forward the request.
pub(crate) async fn authorize(
    replica: &Replica,
    credential: &HeaderValue,
    mut caller: UserInfo,
    request: &Parts,
) -> Result<ImpersonationHeaders, Status> {
    caller.groups.push(AUTHENTICATED_GROUP.to_owned());
    let user = match requested_user(&request.headers)? {
        Some(mut target) => {
            require_right_to_impersonate(replica, &caller, &target, request).await?;
            target.extra.insert(REAL_USER_EXTRA.to_owned(), vec![caller.username]);
            target
        }
        None => {
            require_scope(replica, &caller, request).await?;
            caller
        }
    };
    ImpersonationHeaders::new(credential, &user)
        .ok_or_else(|| Status::bad_request("this identity cannot be carried in headers"))
}

async fn require_scope(replica: &Replica, caller: &UserInfo, request: &Parts) -> Result<(), Status> {
    let Some(token_scopes) = caller.restricting_scopes() else { return Ok(()) };
    let refuse = |attributes: &RequestAttributes| {
        let user = &caller.username;
        let source = source_address(&request.extensions);
        scopes::audit_refusal(replica, attributes, Facts { user, scopes: token_scopes, source, ..Facts::default() });
        let scope_list = token_scopes.join(" ");
        Err(Status::forbidden(format!("forbidden: User {user:?} cannot do this: {SCOPE_REFUSAL}: {scope_list}")))
    };
    let candidates = attributes::possible_attributes(&request.method, &request.uri);
    if candidates.is_empty() {
        return refuse(&attributes::non_resource(&request.method, request.uri.path()));
    }
    for candidate in &candidates {
        if !scopes::cover(replica, token_scopes, candidate).await? {
            return refuse(candidate);
        }
    }
    Ok(())
}

/// Checks and audits the caller's own `--as`. The caller's scopes must cover the `impersonate` verb too.
async fn require_right_to_impersonate(
    replica: &Replica,
    caller: &UserInfo,
    target: &UserInfo,
    request: &Parts,
) -> Result<(), Status> {
    let source = source_address(&request.extensions);
    let facts = Facts { user: &caller.username, impersonated_user: &target.username, source, ..Facts::default() };
    for right in rights_to_impersonate(target) {
        if !authz::allows(replica, caller, &RequestAttributes::resource(right.clone())).await? {
            replica.core.audit(Event::Impersonation, Decision::Deny(Reason::Forbidden), facts);
            // The message quotes these two as JSON strings.
            let name = Value::String(right.name);
            let resource = Value::String(right.resource);
            let user = &caller.username;
            let message = format!("{name} is forbidden: User {user:?} cannot impersonate resource {resource}");
            return Err(Status::forbidden(message));
        }
    }
    replica.core.audit(Event::Impersonation, Decision::Allow, facts);
    Ok(())
}

/// The rights that kube-apiserver would require of a caller who came to it directly and impersonated `target`.
fn rights_to_impersonate(target: &UserInfo) -> Vec<ResourceAttributes> {
    let impersonate = |api_group: &str, resource: &str, name: &str| ResourceAttributes {
        verb: "impersonate".to_owned(),
        group: api_group.to_owned(),
        version: "v1".to_owned(),
        resource: resource.to_owned(),
        name: name.to_owned(),
        ..ResourceAttributes::default()
    };
    let user = match names::service_account(&target.username) {
        Some((namespace, name)) => {
            ResourceAttributes { namespace: namespace.to_owned(), ..impersonate("", "serviceaccounts", name) }
        }
        None => impersonate("", "users", &target.username),
    };
    let mut rights = vec![user];
    for group in &target.groups {
        rights.push(impersonate("", "groups", group));
    }
    if !target.uid.is_empty() {
        rights.push(impersonate(AUTHENTICATION_API, "uids", &target.uid));
    }
    for (key, values) in &target.extra {
        for value in values {
            let right = impersonate(AUTHENTICATION_API, "userextras", value);
            rights.push(ResourceAttributes { subresource: key.clone(), ..right });
        }
    }
    rights
}

#[cfg(test)]
mod tests {
    use super::*;
    use http::HeaderName;

    #[test]
    fn every_part_of_an_impersonation_needs_a_right() {
        let headers = [
            ("impersonate-user", "system:serviceaccount:web:bot"),
            ("impersonate-group", "a"),
            ("impersonate-uid", "1"),
            ("impersonate-extra-x%2fy", "z"),
        ];
        let headers = headers.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        let target = requested_user(&headers.into_iter().collect()).unwrap().unwrap();
        let rights = rights_to_impersonate(&target);
        let resources: Vec<&str> = rights.iter().map(|right| right.resource.as_str()).collect();
        assert_eq!(resources, ["serviceaccounts", "groups", "uids", "userextras"]);
        assert_eq!(rights[0].namespace, "web");
        assert_eq!(rights[3].subresource, "x/y");
    }
}
