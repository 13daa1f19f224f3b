//! The fields that the operator wants an object to have, as a JSON merge patch (RFC 7386).
//!
//! Standard kinds are built from k8s-openapi's types and converted here. The planner compares and writes only the
//! fields that are set, so whatever the API server or an admin adds to an object survives.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{ByteString, Resource};
use portcullis_api::well_known::{OWNER, OWNER_LABEL};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The fields that are set in `object`. `apiVersion` and `kind` are left out: the items of a list do not have them,
/// so an observed object would seem to differ for ever.
pub(crate) fn of(object: &(impl Resource + Serialize)) -> Value {
    let mut fields = json!(object);
    if let Some(fields) = fields.as_object_mut() {
        fields.remove("apiVersion");
        fields.remove("kind");
    }
    fields
}

/// Requires that the map at `pointer` has none of these entries. A typed object can only leave a field unspecified.
pub(crate) fn require_absent(fields: &mut Value, pointer: &str, names: &[&str]) {
    if let Some(map) = fields.pointer_mut(pointer).and_then(Value::as_object_mut) {
        for &name in names {
            map.insert(name.to_owned(), Value::Null);
        }
    }
}

/// The label that marks an object as ours to change and to remove.
pub(crate) fn owner_label() -> Value {
    json!({"metadata": {"labels": {OWNER_LABEL: OWNER}}})
}

pub(crate) fn string_map(entries: &[(&str, &str)]) -> BTreeMap<String, String> {
    entries.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

pub(crate) fn annotated(annotations: &[(&str, &str)]) -> ObjectMeta {
    ObjectMeta { annotations: Some(string_map(annotations)), ..ObjectMeta::default() }
}

pub(crate) fn secret_data(entries: &[(&str, &[u8])]) -> BTreeMap<String, ByteString> {
    entries.iter().map(|&(name, value)| (name.to_owned(), ByteString(value.to_vec()))).collect()
}

pub(crate) fn secret(entries: &[(&str, &[u8])]) -> Value {
    of(&Secret { data: Some(secret_data(entries)), ..Secret::default() })
}

pub(crate) fn config_map(entries: &[(&str, &str)]) -> Value {
    of(&ConfigMap { data: Some(string_map(entries)), ..ConfigMap::default() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::has_fields;

    #[test]
    fn an_item_of_a_list_has_the_fields_of_the_typed_object() {
        let listed = json!({"metadata": {"name": "a"}, "type": "Opaque", "data": {"key": "dmFsdWU="}});
        assert!(has_fields(&listed, &secret(&[("key", b"value")])));
        assert!(!has_fields(&listed, &secret(&[("key", b"other")])));
    }
}
