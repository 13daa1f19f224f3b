//! What an access review asks about, as OpenShift spells it.

use super::route::PROJECT_API;
use http::StatusCode;
use portcullis_api::{kinds, names};
use portcullis_replica::{RequestAttributes, ResourceAttributes, Status};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Action {
    namespace: String,
    verb: String,
    #[serde(rename = "resourceAPIGroup")]
    group: String,
    #[serde(rename = "resourceAPIVersion")]
    version: String,
    /// A subresource follows a slash.
    resource: String,
    resource_name: String,
    #[serde(rename = "isNonResourceURL")]
    is_non_resource_url: bool,
    path: String,
}

impl Action {
    /// `namespace_in_path` is empty unless the review is a local one.
    pub fn into_attributes(self, namespace_in_path: &str) -> Result<RequestAttributes, Status> {
        let namespace = if self.namespace.is_empty() { namespace_in_path } else { &self.namespace };
        if !namespace_in_path.is_empty() && namespace != namespace_in_path {
            return Err(invalid("namespace must be the one in the URL"));
        }
        if self.verb.is_empty() {
            return Err(invalid("verb is required"));
        }
        if self.is_non_resource_url {
            let resource_fields = [namespace, &self.group, &self.version, &self.resource, &self.resource_name];
            if self.path.is_empty() || resource_fields.iter().any(|field| !field.is_empty()) {
                return Err(invalid("isNonResourceURL needs a path, and allows no namespace and no resource"));
            }
            return Ok(RequestAttributes::non_resource(&self.verb, &self.path));
        }
        if self.resource.is_empty() {
            return Err(invalid("resource is required"));
        }
        if !namespace.is_empty() && names::dns_subdomain(namespace).is_err() {
            return Err(invalid("namespace must be a lower-case DNS name"));
        }
        // A question about a project is one about what the gateway would do to its namespace.
        if self.group.is_empty() || self.group == PROJECT_API {
            match (self.resource.as_str(), self.verb.as_str()) {
                ("projectrequests", "list" | "create") => return Ok(on_namespace("create", "")),
                ("projects", "get" | "delete") if self.resource_name.is_empty() => {
                    return Ok(on_namespace(&self.verb, namespace));
                }
                ("projects", "get" | "delete") if names::dns_subdomain(&self.resource_name).is_err() => {
                    return Err(invalid("resourceName must be a lower-case DNS name"));
                }
                ("projects", "get" | "delete") => return Ok(on_namespace(&self.verb, &self.resource_name)),
                _ => {}
            }
        }
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((&self.resource, ""));
        Ok(RequestAttributes::resource(ResourceAttributes {
            namespace: namespace.to_owned(),
            resource: resource.to_owned(),
            subresource: subresource.to_owned(),
            verb: self.verb,
            group: self.group,
            version: self.version,
            name: self.resource_name,
        }))
    }
}

pub(super) fn invalid(message: impl Into<String>) -> Status {
    Status::new(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message)
}

/// The namespace in which the action is judged. For a project, that need not be the review's own.
pub(super) fn namespace_of(action: &RequestAttributes) -> &str {
    action.resource_attributes.as_ref().map_or("", |resource| &resource.namespace)
}

/// A request for no object in particular.
pub(super) fn on_resource(verb: &str, group: &str, resource: &str, namespace: &str) -> RequestAttributes {
    RequestAttributes::resource(ResourceAttributes {
        verb: verb.to_owned(),
        group: group.to_owned(),
        version: "v1".to_owned(),
        resource: resource.to_owned(),
        namespace: namespace.to_owned(),
        ..ResourceAttributes::default()
    })
}

/// A request for one namespace, or for all if `name` is empty. kube-apiserver counts a namespace as being inside
/// itself, so a RoleBinding there applies.
pub(super) fn on_namespace(verb: &str, name: &str) -> RequestAttributes {
    RequestAttributes::resource(ResourceAttributes {
        verb: verb.to_owned(),
        version: "v1".to_owned(),
        resource: kinds::NAMESPACE.plural.to_owned(),
        name: name.to_owned(),
        namespace: name.to_owned(),
        ..ResourceAttributes::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn read(action: &Value, namespace_in_path: &str) -> Result<String, String> {
        let attributes = Action::deserialize(action).unwrap().into_attributes(namespace_in_path);
        attributes.map(|attributes| attributes.describe()).map_err(|status| status.message)
    }

    #[test]
    fn an_action_becomes_the_request_that_kube_apiserver_would_judge() {
        let scale =
            json!({"verb": "get", "resourceAPIGroup": "apps", "resource": "deployments/scale", "resourceName": "a"});
        for (action, namespace_in_path, expected) in [
            (scale, "web", "get deployments.apps/a/scale in web"),
            (json!({"verb": "get", "isNonResourceURL": true, "path": "/metrics"}), "", "get /metrics"),
            (json!({"verb": "list", "resource": "projectrequests", "namespace": "web"}), "", "create namespaces"),
            (json!({"verb": "get", "resource": "projects"}), "web", "get namespaces/web in web"),
            (json!({"verb": "get", "resource": "projects", "resourceName": "a"}), "", "get namespaces/a in a"),
            (json!({"verb": "get", "resource": "projects", "resourceAPIGroup": "a.io"}), "", "get projects.a.io"),
        ] {
            assert_eq!(read(&action, namespace_in_path).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn an_incomplete_or_contradictory_action_is_refused() {
        for (action, namespace_in_path, cause) in [
            (json!({"resource": "pods"}), "", "verb"),
            (json!({"verb": "get"}), "", "resource"),
            (json!({"verb": "get", "resource": "pods", "namespace": "other"}), "web", "namespace"),
            (json!({"verb": "get", "resource": "pods", "namespace": "../a"}), "", "namespace"),
            (json!({"verb": "get", "resource": "projects", "resourceName": "../a"}), "", "resourceName"),
            (json!({"verb": "get", "isNonResourceURL": true}), "", "isNonResourceURL"),
            (json!({"verb": "get", "isNonResourceURL": true, "path": "/"}), "web", "isNonResourceURL"),
        ] {
            assert!(read(&action, namespace_in_path).unwrap_err().starts_with(cause), "{action}");
        }
    }

    #[test]
    fn fuzzed_actions_are_judged_in_a_namespace_that_is_safe_in_a_path() {
        let seeds = [
            r#"{"verb":"get","resource":"pods/log","namespace":"web","resourceAPIGroup":"a.io"}"#,
            r#"{"verb":"delete","resource":"projects","resourceName":"shop"}"#,
            r#"{"verb":"get","isNonResourceURL":true,"path":"/metrics"}"#,
        ];
        portcullis_fuzz::fuzz_text(5000, &seeds, r#"..|%2F|?|"namespace":"other",|"resourceName":"../a","#, |text| {
            ["", "web"].map(|in_path| {
                let action: Action = serde_json::from_str(text).ok()?;
                let is_about_projects = ["projects", "projectrequests"].contains(&action.resource.as_str());
                let judged = action.into_attributes(in_path).map_err(|status| status.message);
                if let Ok(attributes) = &judged {
                    let namespace = namespace_of(attributes);
                    assert!(namespace.is_empty() || names::dns_subdomain(namespace).is_ok());
                    assert!(in_path.is_empty() || namespace == in_path || is_about_projects);
                    assert_ne!(attributes.resource_attributes.is_some(), attributes.non_resource_attributes.is_some());
                }
                Some(judged.map(|_| is_about_projects))
            })
        });
    }
}
