//! Answers for `user.openshift.io` and `oauth.openshift.io` where another login has their APIServices.
//!
//! kube-apiserver would pass such a request to that login's server, which has other users, Groups and tokens. So at
//! the gateway these two API groups are always ours, whoever asks.

use crate::impersonation::with_implicit_groups;
use crate::impersonation_headers::requested_user;
use crate::request_log;
use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use http::{StatusCode, Uri, header};
use percent_encoding::percent_decode_str;
use portcullis_api::well_known::API_GROUPS;
use portcullis_identity::ErrorCode;
use portcullis_identity::audit::{Decision, Event, Facts, Reason};
use portcullis_replica::authn::{self, Authenticated};
use portcullis_replica::{CreatedName, Replica, Status, source_address};
use tower::Service;

/// This reads a path more loosely than kube-apiserver does, so that no spelling reaches the other login's server.
pub(crate) fn is_in_our_groups(uri: &Uri) -> bool {
    let path = percent_decode_str(uri.path()).decode_utf8_lossy();
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
        if matches!(segments.as_slice(), ["apis", group] if API_GROUPS.contains(group)) {
            return true;
        }
    }
    false
}

/// Hands the request to `api`, which authorizes it as it does one from kube-apiserver.
///
/// `may_impersonate` says that the gateway has checked the caller's right to any `--as` in the request.
pub(crate) async fn answer(
    replica: &Replica,
    mut api: Router,
    request: Request,
    may_impersonate: bool,
) -> Result<Response, Status> {
    let (mut parts, body) = request.into_parts();
    // The server would keep an upgraded connection to itself, and the end of the token could then not close it.
    if parts.headers.contains_key(header::UPGRADE) {
        return Err(Status::bad_request("this gateway serves no WebSocket for this API group; watch over plain HTTP"));
    }
    let caller = authn::identify(replica, &parts).await?.ok_or_else(Status::unauthorized)?;
    let target = requested_user(&parts.headers)?.map(with_implicit_groups);
    if target.is_some() && !may_impersonate {
        return Err(Status::forbidden("in this API group, --as needs a token from the cluster's login"));
    }
    let write = (!parts.method.is_safe()).then(|| request_log::describe(&parts));
    let source = source_address(&parts.extensions);
    parts.extensions.insert(Authenticated(target.as_ref().unwrap_or(&caller).clone()));
    let Ok(response) = api.call(Request::from_parts(parts, body)).await;

    // kube-apiserver does not see the request, so its audit log could not say who has changed a Group.
    if let Some(action) = &write
        && let Some(decision) = decision_in(response.status())
    {
        let impersonated_user = target.as_ref().map_or("", |target| &target.username);
        let created = response.extensions().get().map_or("", |CreatedName(name)| name);
        let facts = Facts { user: &caller.username, impersonated_user, action, created, source, ..Facts::default() };
        replica.core.audit(Event::ApiWrite, decision, facts);
    }
    Ok(response)
}

/// Returns `None` if the request itself was at fault. After a server error, the write may or may not have been stored.
fn decision_in(status: StatusCode) -> Option<Decision> {
    if status == StatusCode::FORBIDDEN {
        return Some(Decision::Deny(Reason::Forbidden));
    }
    if status.is_server_error() {
        return Some(Decision::Error(Reason::Code(ErrorCode::ServerError)));
    }
    status.is_success().then_some(Decision::Allow)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_may_have_been_stored_is_audited() {
        let decisions = [StatusCode::CREATED, StatusCode::CONFLICT, StatusCode::SERVICE_UNAVAILABLE].map(decision_in);
        assert_eq!(decisions.map(|decision| decision.map(Decision::as_str)), [Some("allow"), None, Some("error")]);
    }

    #[test]
    fn every_spelling_of_our_groups_is_ours_and_nothing_else_is() {
        for (path, expected) in [
            ("/apis/user.openshift.io", true),
            ("/apis/oauth.openshift.io/v1/oauthaccesstokens/a?dryRun=All", true),
            ("/apis/%75ser.openshift.io/v1/groups", true),
            ("/apis%2Fuser.openshift.io/v1/groups", true),
            ("//apis/./user.openshift.io/v1/groups", true),
            ("/api/../apis/user.openshift.io/v1/groups", true),
            ("/apis/user.openshift.io/../../api", true),
            ("/apis", false),
            ("/apis/project.openshift.io/v1/projects", false),
            ("/apis/apiregistration.k8s.io/v1/apiservices/v1.user.openshift.io", false),
            ("/api/v1/namespaces/a/services/b/proxy/apis/user.openshift.io", false),
        ] {
            assert_eq!(is_in_our_groups(&path.parse().unwrap()), expected, "{path}");
        }
    }
}
