//! Where kube-apiserver knows nothing of our tokens, the gateway sends requests under its own service account, and
//! impersonates the caller.
//!
//! That account can do nothing but impersonate, and its token enters a request only inside [`ImpersonationHeaders`],
//! which always name a user. kube-apiserver then checks the gateway's right to impersonate and never the caller's, and
//! it ignores scopes. So both are checked here.

use crate::attributes;
use crate::impersonation_headers::{ImpersonationHeaders, requested_user};
use crate::impersonation_rights::{self, ConstrainedMode, NODES_GROUP};
use http::HeaderValue;
use http::request::Parts;
use portcullis_api::names;
use portcullis_api::well_known::AUTHENTICATED_GROUP;
use portcullis_api::well_known::SCOPE_REFUSAL;
use portcullis_identity::Outage;
use portcullis_identity::audit::{Decision, Event, Facts, Reason};
use portcullis_identity::cluster::UserInfo;
use portcullis_replica::{Replica, RequestAttributes, Status, authz, scopes, source_address};
use std::net::IpAddr;
use std::time::Duration;

/// This extra field names the caller. Without it, kube-apiserver's audit log would show only the gateway and the target
/// of an `--as`.
const REAL_USER_EXTRA: &str = "portcullis.dev/real-user";
const ANONYMOUS_USER: &str = "system:anonymous";
const UNAUTHENTICATED_GROUP: &str = "system:unauthenticated";
const SERVICE_ACCOUNTS_GROUP: &str = "system:serviceaccounts";
const VERSION_DEADLINE: Duration = Duration::from_secs(10);

/// Makes the checks that kube-apiserver cannot, and returns the headers with which to forward the request.
///
/// The headers leave out `system:authenticated`. kube-apiserver adds that group itself, and some clusters let nobody
/// impersonate it.
pub(crate) async fn authorize(
    replica: &Replica,
    credential: &HeaderValue,
    caller: UserInfo,
    request: &Parts,
) -> Result<ImpersonationHeaders, Status> {
    let user = match impersonated_user(replica, &caller, request).await? {
        Some(mut target) => {
            target.extra.insert(REAL_USER_EXTRA.to_owned(), vec![caller.username]);
            target
        }
        None => {
            require_scope_for_request(replica, &caller, request).await?;
            caller
        }
    };
    ImpersonationHeaders::new(credential, &user)
        .ok_or_else(|| Status::bad_request("this identity cannot be carried in headers"))
}

/// Adds the groups that kube-apiserver gives to a user whom it has authenticated, or whom someone impersonates.
pub(crate) fn with_implicit_groups(mut user: UserInfo) -> UserInfo {
    if let Some((namespace, _)) = names::service_account(&user.username).filter(|_| user.groups.is_empty()) {
        user.groups = vec![SERVICE_ACCOUNTS_GROUP.to_owned(), format!("{SERVICE_ACCOUNTS_GROUP}:{namespace}")];
    }
    let implicit = if user.username == ANONYMOUS_USER { UNAUTHENTICATED_GROUP } else { AUTHENTICATED_GROUP };
    if !user.groups.iter().any(|group| group == implicit || group == UNAUTHENTICATED_GROUP) {
        user.groups.push(implicit.to_owned());
    }
    user
}

async fn require_scope_for_request(replica: &Replica, caller: &UserInfo, request: &Parts) -> Result<(), Status> {
    let Some(token_scopes) = caller.restricting_scopes() else { return Ok(()) };
    let source = source_address(&request.extensions);
    let candidates = attributes::possible_attributes(&request.method, &request.uri);
    if candidates.is_empty() {
        let unusual = attributes::non_resource(&request.method, request.uri.path());
        return Err(refuse_for_scopes(replica, caller, token_scopes, &unusual, source));
    }
    for candidate in &candidates {
        require_scope(replica, caller, candidate, source).await?;
    }
    Ok(())
}

/// Refuses, and audits, what the caller's scopes do not cover.
pub(crate) async fn require_scope(
    replica: &Replica,
    caller: &UserInfo,
    action: &RequestAttributes,
    source: Option<IpAddr>,
) -> Result<(), Status> {
    match caller.restricting_scopes() {
        Some(token_scopes) if !scopes::cover(replica, token_scopes, action).await? => {
            Err(refuse_for_scopes(replica, caller, token_scopes, action, source))
        }
        _ => Ok(()),
    }
}

fn refuse_for_scopes(
    replica: &Replica,
    caller: &UserInfo,
    token_scopes: &[String],
    action: &RequestAttributes,
    source: Option<IpAddr>,
) -> Status {
    let (user, token) = (&caller.username, caller.child_token().unwrap_or_default());
    scopes::audit_refusal(replica, action, Facts { user, token, scopes: token_scopes, source, ..Facts::default() });
    let scope_list = token_scopes.join(" ");
    Status::forbidden(format!("forbidden: User {user:?} cannot do this: {SCOPE_REFUSAL}: {scope_list}"))
}

/// Checks and audits the caller's own `--as`, and returns its target. The caller's scopes must cover the rights to
/// impersonate too.
pub(crate) async fn impersonated_user(
    replica: &Replica,
    caller: &UserInfo,
    request: &Parts,
) -> Result<Option<UserInfo>, Status> {
    let Some(mut target) = requested_user(&request.headers)? else { return Ok(None) };
    let caller = &with_implicit_groups(caller.clone());
    let source = source_address(&request.extensions);
    let facts = Facts { user: &caller.username, impersonated_user: &target.username, source, ..Facts::default() };
    if let Some(missing) = first_missing(replica, caller, impersonation_rights::unconstrained(&target)).await? {
        match allowed_constrained_mode(replica, caller, &target, request).await? {
            Some(ConstrainedMode::ArbitraryNode) => target.groups.push(NODES_GROUP.to_owned()),
            Some(ConstrainedMode::ServiceAccount | ConstrainedMode::UserInfo) => {}
            None => {
                replica.core.audit(Event::Impersonation, Decision::Deny(Reason::Forbidden), facts);
                let missing = missing.resource_attributes.unwrap_or_default();
                // The message quotes these two as JSON strings.
                let [name, resource] = [missing.name, missing.resource].map(serde_json::Value::String);
                let user = &caller.username;
                let message = format!("{name} is forbidden: User {user:?} cannot impersonate resource {resource}");
                return Err(Status::forbidden(message));
            }
        }
    }
    replica.core.audit(Event::Impersonation, Decision::Allow, facts);
    Ok(Some(target))
}

/// The mode of constrained impersonation in which the caller may make this very request as `target`, if there is one.
async fn allowed_constrained_mode(
    replica: &Replica,
    caller: &UserInfo,
    target: &UserInfo,
    request: &Parts,
) -> Result<Option<ConstrainedMode>, Outage> {
    let actions = attributes::possible_attributes(&request.method, &request.uri);
    let Some((mode, rights)) = impersonation_rights::constrained(target, actions) else { return Ok(None) };
    if first_missing(replica, caller, rights).await?.is_some() {
        return Ok(None);
    }
    // A wildcard in a role matches the new verbs on any cluster, but an older one gives them no meaning.
    let version = replica.cluster.get("/version", VERSION_DEADLINE).await?.unwrap_or_default();
    Ok(impersonation_rights::has_constrained_modes(&version).then_some(mode))
}

async fn first_missing(
    replica: &Replica,
    caller: &UserInfo,
    rights: Vec<RequestAttributes>,
) -> Result<Option<RequestAttributes>, Outage> {
    for right in rights {
        if !authz::allows(replica, caller, &right).await? {
            return Ok(Some(right));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_gets_the_groups_that_kube_apiserver_would_add() {
        for (name, given, expected) in [
            ("alice", "team", "team system:authenticated"),
            ("alice", "system:authenticated", "system:authenticated"),
            ("alice", "system:unauthenticated", "system:unauthenticated"),
            ("system:anonymous", "", "system:unauthenticated"),
            ("system:serviceaccount:a:b", "", "system:serviceaccounts system:serviceaccounts:a system:authenticated"),
            ("system:serviceaccount:a:b", "team", "team system:authenticated"),
        ] {
            let groups = given.split_whitespace().map(str::to_owned).collect();
            let user = with_implicit_groups(UserInfo { username: name.to_owned(), groups, ..UserInfo::default() });
            assert_eq!(user.groups.join(" "), expected, "{name} in {given}");
        }
    }
}
