//! Reads the fields of an object that may be cut short or have the wrong shape. What is missing reads as empty.

use crate::source::Source;
use crate::time::InputTime;
use serde_json::Value;

/// In a parsed document, each map has this extra field. It holds the line of the map's message, or else its first line.
pub(crate) const LINE_FIELD: &str = "@line";

pub(crate) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// Returns the first of these fields that is not empty.
pub(super) fn first_text<'a>(object: &'a Value, pointers: &[&str]) -> &'a str {
    pointers.iter().map(|pointer| text(object, pointer)).find(|found| !found.is_empty()).unwrap_or_default()
}

/// Returns the first of these fields that holds a time.
pub(super) fn first_time(object: &Value, pointers: &[&str]) -> Option<InputTime> {
    pointers.iter().find_map(|pointer| InputTime::of_line(text(object, pointer)))
}

/// Returns the items of a list. A map counts as a list of one, because a parsed document cannot tell them apart.
pub(crate) fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    match object.pointer(pointer) {
        Some(Value::Array(items)) => items,
        Some(item @ Value::Object(_)) => std::slice::from_ref(item),
        _ => &[],
    }
}

/// Parses the status of a condition. `Unknown` gives `None`.
pub(crate) fn parse_status(status: &str) -> Option<bool> {
    status.to_ascii_lowercase().parse().ok()
}

/// Narrows `source` to the line of `object`, if that is known.
pub(super) fn source_of(object: &Value, source: &Source) -> Source {
    let line = object.get(LINE_FIELD).and_then(Value::as_u64).and_then(|line| line.try_into().ok());
    source.at_line(line.unwrap_or(source.line))
}

/// One entry of `status.conditions`.
#[derive(Clone, Copy)]
pub(super) struct Condition<'a> {
    pub r#type: &'a str,
    pub status: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
    object: &'a Value,
}

impl<'a> Condition<'a> {
    pub fn new(object: &'a Value) -> Self {
        Self {
            r#type: text(object, "/type"),
            status: text(object, "/status"),
            reason: text(object, "/reason"),
            message: text(object, "/message"),
            object,
        }
    }

    pub fn all_of(object: &'a Value) -> impl Iterator<Item = Self> {
        items(object, "/status/conditions").iter().map(Self::new)
    }

    /// Whether the status is the opposite of what a healthy, settled operator has.
    pub fn is_abnormal(self) -> bool {
        let is_normally_false =
            self.r#type.ends_with("Degraded") || self.r#type.ends_with("Progressing") || self.r#type == "Failing";
        parse_status(self.status) == Some(is_normally_false)
    }

    pub fn first_line(self) -> Option<&'a str> {
        self.message.lines().next()
    }

    fn last_transition(self) -> Option<InputTime> {
        first_time(self.object, &["/lastTransitionTime"])
    }

    pub fn last_heartbeat(self) -> Option<InputTime> {
        first_time(self.object, &["/lastHeartbeatTime"])
    }

    /// Narrows `source` to the line of this condition, and to the time since which it has had its status.
    pub fn source(self, source: &Source) -> Source {
        Source { since: self.last_transition(), ..source_of(self.object, source) }
    }
}
