//! Recognises the requests that the gateway may answer itself.

use http::{HeaderMap, Method, Uri, header};
use portcullis_api::names;
use portcullis_replica::Params;

pub(super) const PROJECT_API: &str = "project.openshift.io";
pub(super) const PROJECT_VERSION: &str = "project.openshift.io/v1";
pub(super) const AUTHORIZATION_API: &str = "authorization.openshift.io";
pub(super) const AUTHORIZATION_VERSION: &str = "authorization.openshift.io/v1";

/// Every name in a route is a DNS name, so it is safe in a path. An empty namespace means the whole cluster.
#[derive(Debug, PartialEq)]
pub(super) enum Route {
    Groups,
    ProjectGroup,
    ProjectResources,
    ListProjects,
    WatchProjects,
    GetProject(String),
    DeleteProject(String),
    WriteProject,
    MayRequestProject,
    RequestProject,
    SubjectReview { namespace: String },
    ResourceReview { namespace: String },
}

impl Route {
    pub fn of(method: &Method, uri: &Uri, headers: &HeaderMap) -> Option<Self> {
        let path = uri.path().strip_prefix("/apis")?;
        if path.is_empty() {
            return (method == Method::GET && is_from_oc(headers)).then_some(Self::Groups);
        }
        let path = path.strip_prefix('/')?;
        let (group, rest) = path.split_once('/').unwrap_or((path, ""));
        let segments = || rest.split_terminator('/').collect::<Vec<_>>();
        match group {
            PROJECT_API => Self::of_project_api(method, &segments(), uri, headers),
            AUTHORIZATION_API if method == Method::POST => Self::of_review(&segments()),
            _ => None,
        }
    }

    fn of_project_api(method: &Method, segments: &[&str], uri: &Uri, headers: &HeaderMap) -> Option<Self> {
        let is_watch = || Params::of_query(uri).is_true("watch");
        Some(match (method.as_str(), segments) {
            ("GET", []) if is_from_oc(headers) => Self::ProjectGroup,
            ("GET", ["v1"]) if is_from_oc(headers) => Self::ProjectResources,
            ("GET", ["v1", "projects"]) if is_watch() => Self::WatchProjects,
            ("GET", ["v1", "projects"]) => Self::ListProjects,
            ("GET", ["v1", "projects", name]) => Self::GetProject(dns_name(name)?),
            ("DELETE", ["v1", "projects", name]) => Self::DeleteProject(dns_name(name)?),
            ("POST" | "PUT" | "PATCH", ["v1", "projects", ..]) => Self::WriteProject,
            ("GET", ["v1", "projectrequests"]) => Self::MayRequestProject,
            ("POST", ["v1", "projectrequests"]) => Self::RequestProject,
            _ => return None,
        })
    }

    fn of_review(segments: &[&str]) -> Option<Self> {
        Some(match segments {
            ["v1", "subjectaccessreviews"] => Self::SubjectReview { namespace: String::new() },
            ["v1", "resourceaccessreviews"] => Self::ResourceReview { namespace: String::new() },
            ["v1", "namespaces", namespace, "localsubjectaccessreviews"] => {
                Self::SubjectReview { namespace: dns_name(namespace)? }
            }
            ["v1", "namespaces", namespace, "localresourceaccessreviews"] => {
                Self::ResourceReview { namespace: dns_name(namespace)? }
            }
            _ => return None,
        })
    }

    /// If the cluster has this API group, the request is the cluster's to answer.
    pub fn group(&self) -> &'static str {
        match self {
            Self::SubjectReview { .. } | Self::ResourceReview { .. } => AUTHORIZATION_API,
            _ => PROJECT_API,
        }
    }

    pub fn holds_a_list(&self) -> bool {
        matches!(self, Self::Groups | Self::ListProjects | Self::ResourceReview { .. })
    }
}

fn dns_name(name: &str) -> Option<String> {
    names::dns_subdomain(name).is_ok().then(|| name.to_owned())
}

/// Discovery shows projects only to `oc`. Helm and installers that a person runs would take them for a sign of
/// OpenShift. This guards nothing: any client may use the resources.
fn is_from_oc(headers: &HeaderMap) -> bool {
    let user_agent = headers.get(header::USER_AGENT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    matches!(user_agent.split_once('/'), Some(("oc" | "oc.exe", _)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(line: &str, user_agent: &str) -> Option<Route> {
        let (method, uri) = line.split_once(' ').unwrap();
        let headers = HeaderMap::from_iter([(header::USER_AGENT, user_agent.parse().unwrap())]);
        Route::of(&method.parse().unwrap(), &uri.parse().unwrap(), &headers)
    }

    #[test]
    fn discovery_is_answered_only_for_oc() {
        for line in ["GET /apis?timeout=32s", "GET /apis/project.openshift.io", "GET /apis/project.openshift.io/v1"] {
            assert!(route(line, "oc/4.20.0 (linux/amd64)").is_some() && route(line, "oc.exe/4.20.0").is_some());
            for other in ["Helm/3.19", "kubectl/v1.34.3", "ocm/1.0", "oc", ""] {
                assert_eq!(route(line, other), None, "{line} from {other}");
            }
        }
    }

    #[test]
    fn a_name_that_could_lead_to_another_path_is_left_to_the_cluster() {
        let projects = "/apis/project.openshift.io/v1/projects";
        assert_eq!(route(&format!("GET {projects}/web"), ""), Some(Route::GetProject("web".to_owned())));
        for name in ["..", "%2e%2e", "web%2Fsecrets", "web/secrets", "web%3Fa", "/"] {
            let review = format!("POST /apis/{AUTHORIZATION_VERSION}/namespaces/{name}/localresourceaccessreviews");
            for line in [format!("GET {projects}/{name}"), format!("DELETE {projects}/{name}"), review] {
                assert_eq!(route(&line, "oc/4"), None, "{line}");
            }
        }
    }

    #[test]
    fn fuzzed_paths_give_only_the_route_that_they_spell() {
        let seeds = [
            "/apis/project.openshift.io/v1/projects/web?watch=1",
            "/apis/authorization.openshift.io/v1/namespaces/web/localsubjectaccessreviews",
            "/apis/authorization.openshift.io/v1/namespaces/a.b/localresourceaccessreviews",
        ];
        portcullis_fuzz::fuzz(5000, &seeds, "..|%2F|?|//|/web|A", |input| {
            let uri = Uri::try_from(input).ok()?;
            Some([Method::GET, Method::DELETE, Method::POST].map(|method| {
                let route = Route::of(&method, &uri, &HeaderMap::new())?;
                assert!(uri.path().starts_with(&format!("/apis/{}/v1/", route.group())));
                if let Route::GetProject(name)
                | Route::DeleteProject(name)
                | Route::SubjectReview { namespace: name }
                | Route::ResourceReview { namespace: name } = &route
                {
                    assert_eq!(uri.path().split('/').nth(5).unwrap_or_default(), name);
                    assert!(name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.')));
                    assert!(!name.starts_with('.'));
                }
                Some(std::mem::discriminant(&route))
            }))
        });
    }
}
