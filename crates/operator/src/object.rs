//! Reads objects that anyone may have written. A field that is missing or of the wrong type reads as empty.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::well_known::{OWNER, OWNER_LABEL};
use portcullis_pki::certificate::KeyedCertificate;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use portcullis_api::json::text_at as text;

pub fn number(object: &Value, pointer: &str) -> i64 {
    object.pointer(pointer).and_then(Value::as_i64).unwrap_or_default()
}

pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The object's status as one of k8s-openapi's types.
pub(crate) fn status<T: Default + DeserializeOwned>(object: &Value) -> T {
    object.get("status").and_then(|status| T::deserialize(status).ok()).unwrap_or_default()
}

fn field_of<'a>(object: &'a Value, section: &str, field: &str) -> &'a Value {
    object.get(section).and_then(|section| section.get(field)).unwrap_or(&Value::Null)
}

pub fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    field_of(object, "metadata", field).as_str().unwrap_or_default()
}

pub(crate) fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    field_of(object, "metadata", "annotations").get(name)?.as_str()
}

/// An identifier that changes whenever the object does.
pub(crate) fn revision(object: &Value) -> String {
    format!("{} {}", metadata(object, "uid"), metadata(object, "resourceVersion"))
}

pub fn is_ours(object: &Value) -> bool {
    field_of(object, "metadata", "labels").get(OWNER_LABEL).is_some_and(|owner| owner == OWNER)
}

/// Finds the condition of this type in the list at `pointer`.
pub(crate) fn condition<'a>(object: &'a Value, pointer: &str, kind: &str) -> Option<&'a Value> {
    items(object, pointer).iter().find(|condition| condition["type"] == kind)
}

pub fn config_map_text<'a>(config_map: &'a Value, key: &str) -> Option<&'a str> {
    field_of(config_map, "data", key).as_str().filter(|text| !text.is_empty())
}

pub fn secret_value(secret: &Value, key: &str) -> Option<Vec<u8>> {
    STANDARD.decode(field_of(secret, "data", key).as_str()?).ok()
}

/// Invalid bytes are replaced and not refused, because the text around PEM blocks can be in any encoding.
pub fn secret_text(secret: &Value, key: &str) -> Option<String> {
    Some(encoding_rs::UTF_8.decode(&secret_value(secret, key)?).0.into_owned())
}

pub fn key_pair(secret: &Value) -> KeyedCertificate {
    let text = |key| secret_text(secret, key).unwrap_or_default();
    KeyedCertificate { certificate: text("tls.crt"), key: text("tls.key") }
}

/// Whether `object` has these fields, in merge-patch form. It may have more, also within the items of a list, since
/// the API server fills in defaults.
pub fn has_fields(object: &Value, fields: &Value) -> bool {
    match (object, fields) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, wanted)| has_fields(&object[name], wanted)),
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len() && items.iter().zip(wanted).all(|(item, wanted)| has_fields(item, wanted))
        }
        _ => object == fields,
    }
}
