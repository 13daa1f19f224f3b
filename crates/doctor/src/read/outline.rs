//! Reads YAML, indented JSON and `oc describe` by their indentation alone.
//!
//! A parser of either format refuses what people paste: a document that begins halfway, ends in the middle of a string,
//! or has a log between two of its lines. This reads whatever is there, one list item at a time, and keeps line numbers.

use super::lines::unescape;
use serde_json::{Map, Value};

/// The field in which each map has the number of its first line, and that of its message.
pub(super) const LINE: &str = "@line";
pub(super) const MAX_DEPTH: usize = 128;
const MAX_FIELDS: usize = 20_000;
const MAX_VALUE_BYTES: usize = 64 * 1024;
/// A document begins only at one of these, so that `error: ...` in a log does not begin one.
const OPENERS: [&str; 12] = [
    "apiVersion",
    "kind",
    "items",
    "metadata",
    "name",
    "spec",
    "status",
    "conditions",
    "lastTransitionTime",
    "message",
    "reason",
    "type",
];
/// Bulky, or where secrets are kept.
const SKIPPED: [&str; 13] = [
    "managedFields",
    "annotations",
    "data",
    "stringData",
    "binaryData",
    "images",
    "relatedObjects",
    "volumes",
    "env",
    "args",
    "command",
    "ownerReferences",
    "affinity",
];

/// A map or a list that is being filled.
struct Open {
    indent: usize,
    /// Its name in its parent.
    key: String,
    /// Items that are complete, if it is a list.
    items: Vec<Value>,
    fields: Map<String, Value>,
}

#[derive(Default)]
pub(super) struct Outline {
    open: Vec<Open>,
    /// A key with no value yet, whose children may follow.
    pending: Option<(usize, String)>,
    /// The scalar that deeper lines continue.
    scalar: Option<(usize, String)>,
    skipping: Option<usize>,
    field_count: usize,
    finished: Vec<Value>,
    pub was_too_deep: bool,
}

struct Field<'a> {
    indent: usize,
    starts_item: bool,
    key: String,
    value: &'a str,
}

impl<'a> Field<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let body = line.trim_start();
        let (starts_item, body) = body.strip_prefix("- ").map_or((false, body), |rest| (true, rest.trim_start()));
        let colon = body.match_indices(':').map(|(at, _)| at).find(|&at| {
            matches!(body.as_bytes().get(at + 1), None | Some(b' '))
                || body.get(..at).is_some_and(|key| key.len() > 1 && key.ends_with('"'))
        })?;
        let (key, value) = (body.get(..colon)?.trim_matches('"'), body.get(colon + 1..)?.trim());
        let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b" ./-_".contains(&byte);
        let is_condition = key.contains(|character: char| character.is_ascii_lowercase())
            && !key.contains(' ')
            && ["Degraded", "Available", "Progressing", "Failing"]
                .iter()
                .any(|end| key.ends_with(end) && !key.starts_with("max"));
        let is_sentence = key.contains(' ')
            && (key.split(' ').count() > 4
                || !key.split(' ').all(|word| word.starts_with(|first: char| first.is_ascii_uppercase())));
        if key.is_empty()
            || key.len() > 100
            || !key.bytes().all(is_name)
            || !key.starts_with(|first: char| first.is_ascii_alphabetic())
            || is_condition
            || is_sentence
            || key.eq_ignore_ascii_case("error")
            || key.eq_ignore_ascii_case("warning")
        {
            return None;
        }
        // A whole document on one line has lost the indentation that this goes by.
        if !matches!(key, "message" | "Message" | "note") && (value.contains("essage: ") || value.contains("essage\":"))
        {
            return None;
        }
        // `describe` spells lastTransitionTime as Last Transition Time.
        let (first, rest) = key.split_once(' ').unwrap_or((key, ""));
        let is_title = first.starts_with(|first: char| first.is_ascii_uppercase());
        let key = if is_title { first.to_ascii_lowercase() + &rest.replace(' ', "") } else { key.to_owned() };
        Some(Self { indent: line.len() - body.len(), starts_item, key, value })
    }
}

impl Outline {
    /// False if the line is not part of a document.
    pub fn feed(&mut self, number: usize, line: &str) -> bool {
        let body = line.trim_start();
        let indent = line.len() - body.len();
        if self
            .skipping
            .is_some_and(|from| body.is_empty() || indent > from || (indent == from && body.starts_with("- ")))
        {
            return true;
        }
        self.skipping = None;
        if let Some((from, key)) = &self.scalar
            && (body.is_empty() || indent > *from)
            && let Some(Value::String(text)) = self.open.last_mut().and_then(|open| open.fields.get_mut(key))
        {
            // `describe` starts each further line of a message at the margin or under its start; YAML folds.
            let continued = text.ends_with('\\') && !text.ends_with("\\\\");
            if text.len() < MAX_VALUE_BYTES {
                text.truncate(text.len() - usize::from(continued));
                text.push_str(if body.is_empty() {
                    "\n"
                } else if continued {
                    ""
                } else {
                    " "
                });
                text.push_str(if continued { body.trim_start_matches('\\') } else { body });
            }
            return true;
        }
        match Field::parse(line) {
            Some(field) if !self.open.is_empty() || OPENERS.contains(&field.key.as_str()) => self.add(number, field),
            _ if self.open.is_empty() => return matches!(body, "{" | "}" | "},"),
            _ if body == "{" => self.begin_item(indent),
            _ if body.bytes().all(|byte| b"]},".contains(&byte))
                || (body.starts_with(['-', '"']) && indent > 0 && body.len() < 120 && !body.contains(": ")) =>
            {
                self.scalar = None
            }
            _ => {
                // The next line of a message that `describe` printed is not the end of the object.
                let follows_message = self.scalar.as_ref().is_some_and(|(_, key)| key == "message");
                if follows_message && crate::pattern!(r"^[A-Za-z_]+(Degraded|Available|Progressing):").is_match(body) {
                    return self.feed(
                        number,
                        &format!("{}\\n{body}", " ".repeat(self.scalar.as_ref().map_or(0, |(from, _)| from + 1))),
                    );
                }
                if self.open.first().is_some_and(|root| indent <= root.indent)
                    || (indent == 0 && body.starts_with(['$', '#']))
                {
                    self.close();
                }
                return false;
            }
        }
        true
    }

    /// A field of the object that is being described, if it is no longer than a name may be.
    pub fn described(&self, field: &str) -> &str {
        self.open
            .first()
            .and_then(|root| root.fields.get(field)?.as_str())
            .filter(|text| text.len() <= 253)
            .unwrap_or_default()
    }

    pub fn finished(&mut self) -> impl Iterator<Item = Value> {
        self.finished.drain(..)
    }

    pub fn close(&mut self) {
        while !self.open.is_empty() {
            self.pop();
        }
        (self.pending, self.scalar) = (None, None);
    }

    /// JSON's `{` on a line of its own.
    fn begin_item(&mut self, indent: usize) {
        self.scalar = None;
        if self.pending.is_none() {
            while self.open.len() > 1
                && self.open.get(self.open.len() - 2).is_some_and(|parent| parent.indent >= indent)
            {
                self.pop();
            }
            self.finish_item();
        }
    }

    fn add(&mut self, number: usize, Field { indent, starts_item, key, value }: Field<'_>) {
        self.scalar = None;
        match self.pending.take() {
            Some((from, parent)) if indent > from => {
                self.open.push(Open { indent, key: parent, items: Vec::new(), fields: Map::new() })
            }
            _ => {
                while self.open.len() > 1 && self.open.last().is_some_and(|open| open.indent > indent) {
                    self.pop();
                }
                // A paste that began deep inside an object, and is now coming out.
                if self.open.last().is_some_and(|open| open.indent > indent) {
                    self.close();
                }
            }
        }
        if self.open.is_empty() {
            self.open.push(Open { indent, key: String::new(), items: Vec::new(), fields: Map::new() });
        }
        // `describe` marks no items, so one ends where a field comes again.
        if starts_item || self.open.last().is_some_and(|open| open.fields.contains_key(&key)) {
            self.finish_item();
        }
        self.field_count += 1;
        self.was_too_deep |= self.open.len() > MAX_DEPTH;
        if SKIPPED.contains(&key.as_str())
            || self.open.len() > MAX_DEPTH
            || (self.field_count > MAX_FIELDS && self.open.len() > 2)
        {
            self.skipping = Some(indent);
            return;
        }
        let Some(open) = self.open.last_mut().filter(|open| open.fields.len() < MAX_FIELDS) else { return };
        if open.fields.is_empty() || key == "message" || key == "note" {
            open.fields.insert(LINE.to_owned(), number.into());
        }
        // `describe` puts a container's reason and message under a state that has a value too.
        if matches!(value, "" | "{" | "[")
            || (matches!(key.as_str(), "state" | "lastState") && matches!(value, "Running" | "Waiting" | "Terminated"))
        {
            self.pending = Some((indent, key));
        } else {
            let value = if matches!(value, "|" | "|-" | "|+" | ">" | ">-" | "|2-") { "" } else { value };
            open.fields.insert(key.clone(), value.into());
            self.scalar = Some((indent, key));
        }
    }

    /// Whole objects are handed on at once, so a list of any length takes no more memory than its largest item.
    fn finish_item(&mut self) {
        let is_root = self.open.len() == 1;
        let Some(open) = self.open.last_mut().filter(|open| !open.fields.is_empty()) else { return };
        let mut fields = std::mem::take(&mut open.fields);
        fields.values_mut().for_each(settle);
        let is_condition = fields.contains_key("lastTransitionTime")
            || (fields.contains_key("type") && fields.get("status").is_some_and(Value::is_string));
        if (is_root && !is_condition) || open.key == "items" {
            self.finished.push(fields.into());
            self.field_count = 0;
        } else if open.items.len() < MAX_FIELDS {
            open.items.push(fields.into());
        }
    }

    fn pop(&mut self) {
        self.finish_item();
        let Some(Open { key, mut items, .. }) = self.open.pop().filter(|open| !open.items.is_empty()) else { return };
        match self.open.last_mut() {
            // A list of one looks like a map, and the readers of objects take either.
            Some(parent) => {
                drop(parent.fields.insert(key, if items.len() == 1 { items.remove(0) } else { items.into() }))
            }
            None => self.finished.push(Map::from_iter([("conditions".to_owned(), items.into())]).into()),
        }
    }
}

/// Takes off the quotes and escapes of a scalar that is complete.
fn settle(value: &mut Value) {
    let Value::String(text) = value else { return };
    let bare = text.trim();
    let plain = match bare.chars().next() {
        Some('"') => unescape(bare.trim_end_matches(',').trim_start_matches('"').trim_end_matches('"')).into_owned(),
        Some('\'') => bare.trim_matches('\'').replace("''", "'"),
        _ if matches!(bare, "null" | "null," | "<nil>" | "<none>") => String::new(),
        _ => bare.trim_end_matches(',').to_owned(),
    };
    *text = plain;
}
