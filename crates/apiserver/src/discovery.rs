//! The documents from which clients learn what is served.

use super::catalog::{self, ApiResource, Backing};
use axum::Json;
use axum::response::{IntoResponse, Response};
use portcullis_api::well_known::API_GROUPS;
use serde_json::{Value, json};

pub(super) fn document(path: &str) -> Option<Response> {
    let segments: Vec<&str> = path.split('/').collect();
    let document = match segments.as_slice() {
        ["", "apis"] => json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": API_GROUPS.map(describe_group)}),
        ["", "apis", group] if API_GROUPS.contains(group) => describe_group(group),
        ["", "apis", group, "v1"] if API_GROUPS.contains(group) => json!({
            "kind": "APIResourceList",
            "apiVersion": "v1",
            "groupVersion": format!("{group}/v1"),
            "resources": catalog::in_group(group).map(describe_resource).collect::<Vec<_>>(),
        }),
        _ => return None,
    };
    Some(Json(document).into_response())
}

fn describe_group(group: &str) -> Value {
    let version = json!({"groupVersion": format!("{group}/v1"), "version": "v1"});
    json!({"kind": "APIGroup", "apiVersion": "v1", "name": group, "versions": [version], "preferredVersion": version})
}

fn describe_resource(resource: &ApiResource) -> Value {
    let (group, version) =
        if resource.backing == Backing::TokenReviews { ("authentication.k8s.io", "v1") } else { ("", "") };
    json!({
        "name": resource.plural,
        "singularName": resource.kind.to_ascii_lowercase(),
        "namespaced": false,
        "group": group,
        "version": version,
        "kind": resource.kind,
        "verbs": resource.verbs.iter().map(|verb| verb.name()).collect::<Vec<_>>(),
    })
}
