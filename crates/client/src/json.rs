//! A helper for documents that have no Rust type.

use serde_json::Value;

/// Returns the string at a JSON pointer, or the empty string if there is none.
pub fn text<'a>(document: &'a Value, pointer: &str) -> &'a str {
    document.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
