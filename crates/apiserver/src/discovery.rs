//! The documents from which clients learn what is served.

use crate::catalog::{self, ApiResource, Backing};
use axum::Json;
use axum::response::{IntoResponse, Response};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    APIGroup, APIGroupList, APIResource, APIResourceList, GroupVersionForDiscovery,
};
use portcullis_api::well_known::API_GROUPS;

pub(crate) fn document(path: &str) -> Option<Response> {
    let segments: Vec<&str> = path.split('/').collect();
    let response = match segments.as_slice() {
        ["", "apis"] => Json(APIGroupList { groups: API_GROUPS.map(describe_group).into() }).into_response(),
        ["", "apis", group] if API_GROUPS.contains(group) => Json(describe_group(group)).into_response(),
        ["", "apis", group, "v1"] if API_GROUPS.contains(group) => Json(list_resources(group)).into_response(),
        _ => return None,
    };
    Some(response)
}

fn describe_group(group: &str) -> APIGroup {
    let version = GroupVersionForDiscovery { group_version: format!("{group}/v1"), version: "v1".to_owned() };
    APIGroup {
        name: group.to_owned(),
        versions: vec![version.clone()],
        preferred_version: Some(version),
        ..APIGroup::default()
    }
}

fn list_resources(group: &str) -> APIResourceList {
    APIResourceList {
        group_version: format!("{group}/v1"),
        resources: catalog::in_group(group).map(describe_resource).collect(),
    }
}

fn describe_resource(resource: &ApiResource) -> APIResource {
    // An empty group and version mean those of the list. A TokenReview belongs to one of Kubernetes' own groups.
    let (group, version) =
        if resource.backing == Backing::TokenReviews { ("authentication.k8s.io", "v1") } else { ("", "") };
    APIResource {
        name: resource.plural.to_owned(),
        singular_name: resource.kind.to_ascii_lowercase(),
        namespaced: false,
        group: Some(group.to_owned()),
        version: Some(version.to_owned()),
        kind: resource.kind.to_owned(),
        verbs: resource.verbs.iter().map(|verb| verb.name()).collect(),
        ..APIResource::default()
    }
}
