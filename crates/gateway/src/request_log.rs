//! Writes an audit line for each request that changes something or enters a container, if the admin asks for that.

use crate::attributes::possible_attributes;
use http::header::UPGRADE;
use http::request::Parts;
use http::{Method, Uri};
use portcullis_identity::Core;
use portcullis_identity::audit::{Decision, Event, Facts};
use portcullis_replica::{Params, RequestAttributes, source_address};

/// The caller chooses the URL, and must not choose how much is logged. An exec has its command in the query.
const MAX_ACTION_CHARACTERS: usize = 2048;
const MAX_NAME_CHARACTERS: usize = 256;
/// A review is a POST, but stores nothing.
const REVIEW_GROUPS: [&str; 2] = ["authentication.k8s.io", "authorization.k8s.io"];
const ENTERING_SUBRESOURCES: [&str; 4] = ["attach", "exec", "portforward", "proxy"];

/// The line is written before the request is forwarded, so hanging up does not avoid it. It therefore cannot say
/// whether kube-apiserver allowed the request.
pub(crate) fn log(core: &Core, request: &Parts, user: &str, token_name: &str) {
    if !is_of_note(&request.method, &request.uri, request.headers.contains_key(UPGRADE)) {
        return;
    }
    let target = request.headers.get("impersonate-user").map(|name| String::from_utf8_lossy(name.as_bytes()));
    let target: String = target.unwrap_or_default().chars().take(MAX_NAME_CHARACTERS).collect();
    let facts = Facts {
        user,
        token: token_name,
        impersonated_user: &target,
        action: &describe(request),
        source: source_address(&request.extensions),
        ..Facts::default()
    };
    core.audit(Event::ApiRequest, Decision::Allow, facts);
}

/// An exec's command comes first in the query, so that padding cannot push it out. A cut is marked.
pub(crate) fn describe(request: &Parts) -> String {
    let mut parameters: Vec<&str> = request.uri.query().into_iter().flat_map(|query| query.split('&')).collect();
    parameters.sort_by_cached_key(|parameter| !Params::parse(*parameter).has("command"));
    let separator = if parameters.is_empty() { "" } else { "?" };
    let action = format!("{} {}{separator}{}", request.method, request.uri.path(), parameters.join("&"));
    let is_cut = action.chars().count() > MAX_ACTION_CHARACTERS;
    action.chars().take(MAX_ACTION_CHARACTERS).chain(is_cut.then_some('…')).collect()
}

/// A request that cannot be understood is logged.
fn is_of_note(method: &Method, uri: &Uri, is_upgrade: bool) -> bool {
    let is_harmless = |candidate: &RequestAttributes| match &candidate.resource_attributes {
        Some(request) if ENTERING_SUBRESOURCES.contains(&request.subresource.as_str()) => false,
        Some(request) if request.verb == "watch" => true,
        Some(request) if REVIEW_GROUPS.contains(&request.group.as_str()) => true,
        _ => method.is_safe() && !is_upgrade,
    };
    let candidates = possible_attributes(method, uri);
    candidates.is_empty() || !candidates.iter().all(is_harmless)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_does_not_hide_a_command() {
        let target = format!("/exec?x={}&%63ommand=rm&command=-r", "a".repeat(MAX_ACTION_CHARACTERS));
        let action = describe(&http::Request::get(target).body(()).unwrap().into_parts().0);
        assert!(action.starts_with("GET /exec?%63ommand=rm&command=-r&x=a") && action.ends_with("a…"), "{action}");
    }

    #[test]
    fn changes_and_ways_into_a_container_are_logged_and_reads_are_not() {
        for (method, target, is_upgrade, expected) in [
            ("GET", "/api/v1/pods", false, false),
            ("GET", "/api/v1/pods?watch=true", true, false),
            ("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", false, false),
            ("DELETE", "/api/v1/namespaces/a/pods/b", false, true),
            ("POST", "/api/v1/namespaces/a/serviceaccounts/b/token", false, true),
            ("GET", "/api/v1/namespaces/a/pods/b/exec?command=sh", true, true),
            ("GET", "/api/v1/watch/namespaces/a/pods/b/exec", true, true),
            ("GET", "/api/v1/namespaces/a/pods/b/%65xec", false, true),
            ("GET", "/api/v1/nodes/a/proxy/exec/b/c/d", false, true),
            ("GET", "/api/v1//namespaces/a/pods/b/exec", false, true),
        ] {
            assert_eq!(
                is_of_note(&method.parse().unwrap(), &target.parse().unwrap(), is_upgrade),
                expected,
                "{target}"
            );
        }
    }
}
