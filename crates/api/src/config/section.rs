//! Reads the `spec` or the `status` of a custom resource.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Parses one top-level field of the object. If the field is absent, this returns the type's default.
pub fn section<T: Default + DeserializeOwned>(object: &Value, field: &str) -> serde_json::Result<T> {
    match object.get(field) {
        Some(value) => T::deserialize(value),
        None => Ok(T::default()),
    }
}
