//! Builds the parts of a Secret that Portcullis writes.
//!
//! A stored object stays untyped, and our fields are merged into it. A round trip through a type would drop any field
//! that this release does not know, and an update would then delete that field.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Returns a Secret with this metadata and these entries, as JSON that can be merged into a stored one.
pub(crate) fn secret_fields<const N: usize>(metadata: ObjectMeta, entries: [(&str, &str); N]) -> Value {
    let data = entries.map(|(key, text)| (key.to_owned(), ByteString(text.as_bytes().to_vec())));
    json!(Secret { metadata, data: Some(data.into()), ..Secret::default() })
}

/// Converts labels or annotations to the type that [`ObjectMeta`] has for them.
pub(crate) fn string_map<const N: usize>(entries: [(&str, &str); N]) -> BTreeMap<String, String> {
    entries.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}
