//! What a guest needs before a replica can serve it: the records' CRD, the replicas' account, and access rules.

use super::GUEST_SERVER_NAMESPACE;
use crate::object::metadata;
use crate::plan::Pass;
use crate::snapshot::{Input, Key};
use portcullis_api::kinds;
use portcullis_api::well_known::SERVER_NAMESPACE;
use portcullis_health::Component::Installation;
use serde_json::{Value, json};

pub struct Prerequisites(Vec<(Key, Value)>);

impl Prerequisites {
    pub fn new(objects: Vec<Value>) -> Self {
        use kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CRD, ROLE_BINDING, SERVICE_ACCOUNT};
        let place = |mut object: Value| {
            let kinds = [CRD, SERVICE_ACCOUNT, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING];
            let kind = kinds.into_iter().find(|kind| object.get("kind").is_some_and(|name| name == kind.kind))?;
            let namespace = match metadata(&object, "namespace") {
                "" => "",
                "kube-system" => "guest:kube-system",
                _ => GUEST_SERVER_NAMESPACE,
            };
            drop_empty_lists(&mut object);
            Some((Key::new(kind, namespace, metadata(&object, "name")), object))
        };
        Self(objects.into_iter().filter_map(place).collect())
    }

    /// False until the guest has answered, and has the namespace.
    pub(super) fn lay(&self, pass: &mut Pass<'_>) -> bool {
        let namespace = Key::new(kinds::NAMESPACE, "", SERVER_NAMESPACE);
        if pass.read(&namespace, Installation) == Input::Unknown
            || pass.ensure(&namespace, Installation, &json!({})).is_none()
        {
            return false;
        }
        for (key, fields) in &self.0 {
            pass.keep(key, Installation, fields.clone());
        }
        true
    }
}

/// The API server drops them, and they would then seem to be missing for ever.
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
