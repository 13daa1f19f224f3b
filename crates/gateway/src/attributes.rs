//! Derives request attributes from a method and a URL, as kube-apiserver does for its authorizers.

use http::{Method, Uri};
use portcullis_api::well_known::API_GROUPS;
use portcullis_replica::{Params, RequestAttributes, ResourceAttributes};

/// What will answer a request. This decides whether the gateway may interpret the response.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RequestKind {
    Watch,
    /// Any other request that the API itself answers.
    Api,
    /// A workload may be what answers, so the response says nothing about the API server or the token.
    Opaque,
}

impl RequestKind {
    pub fn of(method: &Method, uri: &Uri) -> Self {
        let candidates = possible_attributes(method, uri);
        let Some(first) = candidates.first() else { return Self::Opaque };
        match &first.resource_attributes {
            Some(request) if request.subresource == "proxy" => Self::Opaque,
            Some(request) if request.verb == "watch" && request.subresource.is_empty() => Self::Watch,
            _ => Self::Api,
        }
    }
}

pub(crate) fn non_resource(method: &Method, path: &str) -> RequestAttributes {
    RequestAttributes::non_resource(&method.as_str().to_ascii_lowercase(), path)
}

/// Returns every set of attributes that kube-apiserver might derive from the request. A scope must cover them all.
///
/// The list is empty if the path or the method is at all unusual. Callers must then assume the worst.
pub(crate) fn possible_attributes(method: &Method, uri: &Uri) -> Vec<RequestAttributes> {
    let Ok(path) = percent_encoding::percent_decode_str(uri.path()).decode_utf8() else { return Vec::new() };
    let segments: Vec<&str> = path.strip_suffix('/').unwrap_or(&path).split('/').skip(1).collect();
    if segments.iter().any(|segment| matches!(*segment, "" | "." | "..")) {
        return Vec::new();
    }
    let (group, rest) = match segments.as_slice() {
        ["api", _version, rest @ ..] if !rest.is_empty() => ("", rest),
        ["apis", group, _version, rest @ ..] if !rest.is_empty() => (*group, rest),
        _ => return vec![non_resource(method, &path)],
    };
    let (verb, rest) = match (rest, method.as_str()) {
        (["proxy", ..] | ["watch"], _) => return Vec::new(),
        (["watch", rest @ ..], _) => ("watch", rest),
        (_, "GET" | "HEAD") => ("get", rest),
        (_, "POST") => ("create", rest),
        (_, "PUT") => ("update", rest),
        (_, "PATCH") => ("patch", rest),
        (_, "DELETE") => ("delete", rest),
        _ => return Vec::new(),
    };
    let (namespace, rest) = match rest {
        // In these paths, the resource is the namespace itself.
        ["namespaces", namespace] | ["namespaces", namespace, "status" | "finalize", ..] => (*namespace, rest),
        ["namespaces", namespace, rest @ ..] => (*namespace, rest),
        _ => ("", rest),
    };
    let mut rest = rest.iter().copied();
    let resource = rest.next().unwrap_or_default();
    let name = rest.next().unwrap_or_default();
    let subresource = rest.next().unwrap_or_default();

    let query = Params::of_query(uri);
    let watch_values: Vec<&str> = query.all("watch").collect();
    let verbs = match (verb, name, watch_values.as_slice()) {
        ("get", "", [] | ["false" | "0"]) => vec!["list"],
        ("get", "", ["true" | "1"]) => vec!["watch"],
        ("get", "", _) => vec!["list", "watch"],
        // Our API server answers this with a watch of the one object.
        ("get", _, [_, ..]) if API_GROUPS.contains(&group) => vec!["get", "watch"],
        ("delete", "", _) => vec!["deletecollection"],
        _ => vec![verb],
    };
    let attributes_for = |verb: &str| {
        RequestAttributes::resource(ResourceAttributes {
            verb: verb.to_owned(),
            group: group.to_owned(),
            resource: resource.to_owned(),
            subresource: subresource.to_owned(),
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            ..ResourceAttributes::default()
        })
    };
    verbs.into_iter().map(attributes_for).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_read_as_kube_apiserver_reads_them() {
        for (line, expected) in [
            ("GET /apis/apps/v1", "get /apis/apps/v1"),
            ("GET /api/v1/pods/", "list |pods|||"),
            ("GET /api/v1/namespaces/web/pods?watch=1", "watch |pods|||web"),
            ("GET /api/v1/pods?watch=no", "list |pods|||, watch |pods|||"),
            ("GET /api/v1/watch/namespaces/web/secrets/a", "watch |secrets||a|web"),
            ("GET /api/v1/namespaces/web", "get |namespaces||web|web"),
            (
                "GET /apis/user.openshift.io/v1/groups/a?watch=1",
                "get user.openshift.io|groups||a|, watch user.openshift.io|groups||a|",
            ),
            ("PUT /api/v1/namespaces/web/finalize", "update |namespaces|finalize|web|web"),
            ("POST /api/v1/namespaces/web/pods/a%2Fexec", "create |pods|exec|a|web"),
            ("DELETE /apis/apps/v1/namespaces/web/deployments", "deletecollection apps|deployments|||web"),
            ("GET /api/v1/namespaces/web/pods/../secrets", ""),
            ("GET /api/v1/namespaces/web/pods/%2e%2e/secrets", ""),
            ("GET //api/v1/secrets", ""),
            ("GET /api/v1/proxy/nodes/a", ""),
            ("OPTIONS /api/v1/secrets", ""),
        ] {
            let (method, uri) = line.split_once(' ').unwrap();
            let show = |request: RequestAttributes| match (request.resource_attributes, request.non_resource_attributes)
            {
                (Some(ResourceAttributes { verb, group, resource, subresource, name, namespace, .. }), _) => {
                    format!("{verb} {group}|{resource}|{subresource}|{name}|{namespace}")
                }
                (None, path) => path.map(|asked| format!("{} {}", asked.verb, asked.path)).unwrap(),
            };
            let read: Vec<_> =
                possible_attributes(&method.parse().unwrap(), &uri.parse().unwrap()).into_iter().map(show).collect();
            assert_eq!(read.join(", "), expected, "{line}");
        }
    }

    #[test]
    fn nothing_that_a_workload_answers_passes_for_a_watch_or_for_the_api() {
        for (rest, expected) in [
            ("pods?watch=1", RequestKind::Watch),
            ("pods?watch=1&watch=0", RequestKind::Api),
            ("pods/a/log?watch=1", RequestKind::Api),
            ("secrets/proxy", RequestKind::Api),
            ("services/a/proxy/b?watch=1", RequestKind::Opaque),
            ("pods/a/%70roxy", RequestKind::Opaque),
            ("pods/a//proxy", RequestKind::Opaque),
        ] {
            let uri = format!("/api/v1/namespaces/proxy/{rest}").parse().unwrap();
            assert_eq!(RequestKind::of(&Method::GET, &uri), expected, "{rest}");
        }
    }

    #[test]
    fn fuzzed_paths_are_read_the_same_however_they_are_encoded() {
        let seeds =
            ["/api/v1/namespaces/web/pods/a/proxy/b", "/apis/apps/v1/watch/deployments", "/api/v1/pods?watch=1"];
        portcullis_fuzz::fuzz(2000, &seeds, "/..|%2F|//|/namespaces|/watch|/proxy|?watch=0", |input| {
            let uri = Uri::try_from(input).ok().filter(|uri| uri.path().len() < 1000)?;
            let path: Vec<u8> = percent_encoding::percent_decode_str(uri.path().strip_prefix('/')?).collect();
            let encoded = percent_encoding::percent_encode(&path, percent_encoding::NON_ALPHANUMERIC);
            let same = format!("/{encoded}?{}", uri.query().unwrap_or_default()).parse().ok()?;
            let candidates = possible_attributes(&Method::GET, &uri);
            assert_eq!(possible_attributes(&Method::GET, &same), candidates);
            assert!(candidates.is_empty() || !path.split(|byte| *byte == b'/').any(|segment| segment == b".."));
            Some((candidates.len(), RequestKind::of(&Method::GET, &uri) as u8))
        });
    }
}
