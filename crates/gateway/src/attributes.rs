//! What a request asks for, as kube-apiserver's authorizers would be told.

use http::{Method, Uri};
use portcullis_replica::Params;
use portcullis_replica::scopes::{Attributes, NonResourceAttributes, ResourceAttributes};

/// Who answers a request, which decides what the gateway may make of the answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Traffic {
    Watch,
    /// Anything else that the API itself answers.
    Api,
    /// It may be a workload that answers.
    Opaque,
}

impl Traffic {
    pub fn of(method: &Method, uri: &Uri) -> Self {
        let readings = readings(method, uri);
        match readings.first().map(|reading| &reading.resource_attributes) {
            None => Self::Opaque,
            Some(Some(request)) if request.subresource == "proxy" => Self::Opaque,
            Some(Some(request)) if request.verb == "watch" && request.subresource.is_empty() => Self::Watch,
            Some(_) => Self::Api,
        }
    }
}

pub(super) fn for_path(method: &Method, path: &str) -> Attributes {
    let request = NonResourceAttributes { verb: method.as_str().to_ascii_lowercase(), path: path.to_owned() };
    Attributes { non_resource_attributes: Some(request), ..Attributes::default() }
}

/// Each way in which kube-apiserver might read it; a scope must cover them all. None, for a path that is odd at all.
pub(super) fn readings(method: &Method, uri: &Uri) -> Vec<Attributes> {
    let Ok(path) = percent_encoding::percent_decode_str(uri.path()).decode_utf8() else { return Vec::new() };
    let parts: Vec<&str> = path.strip_suffix('/').unwrap_or(&path).split('/').skip(1).collect();
    if parts.iter().any(|part| matches!(*part, "" | "." | "..")) {
        return Vec::new();
    }
    let (group, rest) = match parts.as_slice() {
        ["api", _, rest @ ..] if !rest.is_empty() => ("", rest),
        ["apis", group, _, rest @ ..] if !rest.is_empty() => (*group, rest),
        _ => {
            return vec![for_path(method, &path)];
        }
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
        ["namespaces", namespace] | ["namespaces", namespace, "status" | "finalize", ..] => (*namespace, rest),
        ["namespaces", namespace, rest @ ..] => (*namespace, rest),
        _ => ("", rest),
    };
    let [resource, name, subresource] = [0, 1, 2].map(|place| rest.get(place).copied().unwrap_or_default());
    let query = Params::parse(uri.query().unwrap_or_default());
    let verbs = match (verb, name, query.all("watch").collect::<Vec<_>>().as_slice()) {
        ("get", "", [] | ["false" | "0"]) => vec!["list"],
        ("get", "", ["true" | "1"]) => vec!["watch"],
        ("get", "", _) => vec!["list", "watch"],
        ("delete", "", _) => vec!["deletecollection"],
        _ => vec![verb],
    };
    let reading = |verb| {
        let [verb, group, resource, subresource, name, namespace] =
            [verb, group, resource, subresource, name, namespace].map(str::to_owned);
        let request = ResourceAttributes { verb, group, resource, subresource, name, namespace };
        Attributes { resource_attributes: Some(request), ..Attributes::default() }
    };
    verbs.into_iter().map(reading).collect()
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
            let show = |request: Attributes| match (request.resource_attributes, request.non_resource_attributes) {
                (Some(it), _) => {
                    format!("{} {}|{}|{}|{}|{}", it.verb, it.group, it.resource, it.subresource, it.name, it.namespace)
                }
                (None, path) => path.map(|it| format!("{} {}", it.verb, it.path)).unwrap(),
            };
            let read: Vec<_> =
                readings(&method.parse().unwrap(), &uri.parse().unwrap()).into_iter().map(show).collect();
            assert_eq!(read.join(", "), expected, "{line}");
        }
    }

    #[test]
    fn nothing_that_a_workload_answers_passes_for_a_watch_or_for_the_api() {
        for (rest, expected) in [
            ("pods?watch=1", Traffic::Watch),
            ("pods?watch=1&watch=0", Traffic::Api),
            ("pods/a/log?watch=1", Traffic::Api),
            ("secrets/proxy", Traffic::Api),
            ("services/a/proxy/b?watch=1", Traffic::Opaque),
            ("pods/a/%70roxy", Traffic::Opaque),
            ("pods/a//proxy", Traffic::Opaque),
        ] {
            let uri = format!("/api/v1/namespaces/proxy/{rest}").parse().unwrap();
            assert_eq!(Traffic::of(&Method::GET, &uri), expected, "{rest}");
        }
    }
}
