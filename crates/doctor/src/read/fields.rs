//! Reading the fields of an object that may be cut short, or of the wrong shape.

use super::outline::LINE;
use crate::evidence::Voice;
use crate::time::When;
use serde_json::Value;

pub(super) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The items at `pointer`, where a list of one may have been read as its item.
pub(super) fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    match object.pointer(pointer) {
        Some(Value::Array(items)) => items,
        Some(item @ Value::Object(_)) => std::slice::from_ref(item),
        _ => &[],
    }
}

pub(super) fn truth(status: &str) -> Option<bool> {
    status.to_ascii_lowercase().parse().ok()
}

pub(super) fn time(object: &Value, pointers: &[&str]) -> Option<When> {
    pointers.iter().find_map(|pointer| When::of_line(text(object, pointer)))
}

pub(super) fn at_line(voice: &Voice, object: &Value) -> Voice {
    let line = object.get(LINE).and_then(Value::as_u64).and_then(|line| line.try_into().ok());
    Voice { line: line.unwrap_or(voice.line), ..voice.clone() }
}

pub(super) fn either<'a>(object: &'a Value, pointers: &[&str]) -> &'a str {
    pointers.iter().map(|pointer| text(object, pointer)).find(|found| !found.is_empty()).unwrap_or_default()
}
