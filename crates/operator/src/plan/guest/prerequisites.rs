//! What a guest needs before a replica can serve it: the records' CRD, the replicas' account, and access rules.

use super::locations::{GUEST_SERVER_NAMESPACE, GUEST_SYSTEM_NAMESPACE};
use crate::object::metadata;
use crate::plan::pass::Pass;
use crate::snapshot::Key;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::well_known::SERVER_NAMESPACE;
use portcullis_health::Component::Installation;
use serde_json::{Value, json};

const KINDS: [ApiKind; 5] =
    [kinds::CRD, kinds::SERVICE_ACCOUNT, kinds::CLUSTER_ROLE, kinds::CLUSTER_ROLE_BINDING, kinds::ROLE_BINDING];

pub struct Prerequisites(Vec<(Key, Value)>);

impl Prerequisites {
    /// Takes the manifests of an install. Objects of kinds that a guest does not need are ignored.
    pub fn new(manifests: Vec<Value>) -> Self {
        let mut objects = Vec::new();
        for mut object in manifests {
            let Some(kind) = KINDS.into_iter().find(|kind| object.get("kind").is_some_and(|name| name == kind.kind))
            else {
                continue;
            };
            let namespace = match metadata(&object, "namespace") {
                "" => "",
                "kube-system" => GUEST_SYSTEM_NAMESPACE,
                _ => GUEST_SERVER_NAMESPACE,
            };
            drop_empty_lists(&mut object);
            objects.push((Key::new(kind, namespace, metadata(&object, "name")), object));
        }
        Self(objects)
    }

    /// Returns false until the guest has answered, and has our namespace.
    pub(super) fn plan(&self, pass: &mut Pass<'_>) -> bool {
        if pass.ensure(&Key::new(kinds::NAMESPACE, "", SERVER_NAMESPACE), Installation, &json!({})).is_none() {
            return false;
        }
        for (key, fields) in &self.0 {
            pass.ensure_owned(key, Installation, fields.clone());
        }
        true
    }
}

/// The API server drops empty lists, which would then seem to be missing for ever.
fn drop_empty_lists(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| field.as_array().is_none_or(|list| !list.is_empty()));
            fields.values_mut().for_each(drop_empty_lists);
        }
        Value::Array(list) => list.iter_mut().for_each(drop_empty_lists),
        _ => {}
    }
}
