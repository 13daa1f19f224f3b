//! The role bindings that name a user. Kubernetes cannot select them by subject, so all are read, a page at a time.

mod for_accounts;

use kube::api::{Api, ApiResource, DynamicObject, ListParams};
use kube::core::GroupVersionKind;
use portcullis_api::Kind;
use portcullis_api::kinds::{ApiKind, CLUSTER_ROLE_BINDING, ROLE_BINDING};
use serde_json::Value;

const PAGE_SIZE: u32 = 500;

#[derive(Clone)]
pub struct Binding {
    pub kind: ApiKind,
    pub object: DynamicObject,
}

/// The user that a subject names, if it is not a group or a service account.
pub fn user_in(subject: &Value) -> Option<&str> {
    name_of(Kind::User, subject)
}

fn name_of(wanted: Kind, subject: &Value) -> Option<&str> {
    subject.get("name")?.as_str().filter(|_| subject.get("kind").is_some_and(|kind| kind == wanted.name()))
}

fn resource(kind: ApiKind) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(kind.group, kind.version(), kind.kind), kind.plural)
}

/// With an empty `namespace`, a list covers all namespaces.
fn api(client: &kube::Client, kind: ApiKind, namespace: &str) -> Api<DynamicObject> {
    match namespace {
        "" => Api::all_with(client.clone(), &resource(kind)),
        _ => Api::namespaced_with(client.clone(), namespace, &resource(kind)),
    }
}

impl Binding {
    /// Every binding that `is_wanted`, in any namespace.
    pub async fn list(client: &kube::Client, is_wanted: impl Fn(&Self) -> bool) -> Result<Vec<Self>, kube::Error> {
        let mut wanted = Vec::new();
        for kind in [CLUSTER_ROLE_BINDING, ROLE_BINDING] {
            let api = api(client, kind, "");
            let mut params = ListParams::default().limit(PAGE_SIZE);
            loop {
                let page = api.list(&params).await?;
                wanted.extend(page.items.into_iter().map(|object| Self { kind, object }).filter(&is_wanted));
                params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
                if params.continue_token.is_none() {
                    break;
                }
            }
        }
        Ok(wanted)
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Value> {
        self.object.data.get("subjects").and_then(Value::as_array).into_iter().flatten()
    }

    pub fn users(&self) -> impl Iterator<Item = &str> {
        self.subjects().filter_map(user_in)
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.subjects().filter_map(|subject| name_of(Kind::Group, subject))
    }

    pub fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    /// Empty for a ClusterRoleBinding.
    pub fn namespace(&self) -> &str {
        self.object.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn role(&self) -> &str {
        self.object.data.pointer("/roleRef/name").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn describe_role(&self) -> String {
        match self.namespace() {
            "" => format!("role {} in the whole cluster", self.role()),
            namespace => format!("role {} in namespace {namespace}", self.role()),
        }
    }

    pub fn describe(&self) -> String {
        format!("{}, by {} {}", self.describe_role(), self.kind.kind, self.name())
    }
}
