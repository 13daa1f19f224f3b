//! The syntax of one `key: value` line in YAML, indented JSON or the output of `oc describe`.

use crate::read::escapes::unescape;

const MAX_KEY_BYTES: usize = 100;
/// The longest keys that `describe` prints have this many words.
const MAX_KEY_WORDS: usize = 4;

pub(super) struct FieldLine<'a> {
    /// The column at which the key starts.
    pub indent: usize,
    /// The line starts an item of a YAML list, with `- `.
    pub starts_item: bool,
    /// The key is spelled as the API spells it, such as `lastTransitionTime`.
    pub key: String,
    /// The value still has its quotes and escapes.
    pub value: &'a str,
}

impl<'a> FieldLine<'a> {
    /// Returns `None` for a line that is not a field, such as a sentence with a colon in it.
    pub fn parse(line: &'a str) -> Option<Self> {
        let content = line.trim_start();
        let starts_item = content.starts_with("- ");
        let content = content.strip_prefix("- ").unwrap_or(content).trim_start();
        let (key, value) = split_at_colon(content)?;
        if !is_field_name(key) || is_flattened_document(key, value) {
            return None;
        }
        Some(Self { indent: line.len() - content.len(), starts_item, key: api_spelling(key), value })
    }

    /// Whether the value is a map or a list that follows on the next lines.
    pub fn has_children(&self) -> bool {
        // `describe` prints a container's state as a value, and then its reason and message beneath it.
        let is_container_state = matches!(self.key.as_str(), "state" | "lastState")
            && matches!(self.value, "Running" | "Waiting" | "Terminated");
        matches!(self.value, "" | "{" | "[") || is_container_state
    }

    /// The start of a scalar value. It is empty for a YAML block scalar, whose text begins on the next line.
    pub fn scalar(&self) -> &'a str {
        if matches!(self.value, "|" | "|-" | "|+" | ">" | ">-" | "|2-") { "" } else { self.value }
    }
}

/// The colon that ends a key comes before a space, at the end of the line, or after a closing quote.
fn split_at_colon(content: &str) -> Option<(&str, &str)> {
    for (position, _) in content.match_indices(':') {
        let key = content.get(..position)?;
        let value = content.get(position + 1..)?;
        if value.is_empty() || value.starts_with(' ') || (key.len() > 1 && key.ends_with('"')) {
            return Some((key.trim_matches('"'), value.trim()));
        }
    }
    None
}

fn is_field_name(key: &str) -> bool {
    let is_well_formed = key.len() <= MAX_KEY_BYTES
        && key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" ./-_".contains(&byte));
    if !is_well_formed {
        return false;
    }
    if key.contains(' ') {
        // `describe` capitalises every word of a key, and a sentence does not.
        return key.split(' ').count() <= MAX_KEY_WORDS && key.split(' ').all(is_capitalised);
    }
    let is_log_level = key.eq_ignore_ascii_case("error") || key.eq_ignore_ascii_case("warning");
    !is_log_level && !is_condition_type(key)
}

/// Each line of an operator's message starts with a type such as `RouterCertsDegraded`, which looks like a key.
fn is_condition_type(key: &str) -> bool {
    ["Degraded", "Available", "Progressing", "Failing"].iter().any(|ending| key.ends_with(ending))
        && !key.starts_with("max")
}

/// A document that was joined into one line has lost its indentation, so it is better read as plain text.
fn is_flattened_document(key: &str, value: &str) -> bool {
    // The first letter is left out, to match both `message` and `Message`.
    let holds_a_message_field = value.contains("essage: ") || value.contains("essage\":");
    holds_a_message_field && !matches!(key, "message" | "Message" | "note")
}

/// Turns the `Last Transition Time` of `describe` into `lastTransitionTime`.
fn api_spelling(key: &str) -> String {
    if !is_capitalised(key) {
        return key.to_owned();
    }
    let (first_word, rest) = key.split_once(' ').unwrap_or((key, ""));
    first_word.to_ascii_lowercase() + &rest.replace(' ', "")
}

fn is_capitalised(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_uppercase())
}

/// Removes the quotes, the escapes and JSON's comma from a scalar, once all its lines have been read.
pub(super) fn unquote(scalar: &str) -> String {
    let scalar = scalar.trim();
    if scalar.starts_with('"') {
        unescape(scalar.trim_end_matches(',').trim_matches('"')).into_owned()
    } else if scalar.starts_with('\'') {
        scalar.trim_matches('\'').replace("''", "'")
    } else if matches!(scalar, "null" | "null," | "<nil>" | "<none>") {
        String::new()
    } else {
        scalar.trim_end_matches(',').to_owned()
    }
}
