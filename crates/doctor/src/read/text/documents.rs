//! Parses YAML, indented JSON and the output of `oc describe` into objects, by their indentation alone.
//!
//! A real parser refuses what people paste: a document that begins halfway, ends in the middle of a string, or has a
//! log between two of its lines. This one takes whatever is there, and keeps line numbers. Every scalar is a string.

use super::document_line::{FieldLine, unquote};
use crate::pattern::pattern;
use crate::read::objects::LINE_FIELD;
use serde_json::{Map, Value, json};

pub(super) const MAX_DEPTH: usize = 128;
const MAX_FIELDS: usize = 20_000;
const MAX_VALUE_BYTES: usize = 64 * 1024;
/// The longest name that a Kubernetes object can have.
const MAX_NAME_BYTES: usize = 253;
/// A longer line is more likely to be from a log than an item in a list of strings.
const MAX_LIST_ITEM_BYTES: usize = 120;

/// A document can begin only with one of these keys, so that a line of a log does not begin one.
const FIRST_KEYS: [&str; 12] = [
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
/// These keys can have several words for a value at the top of an object, as can some of [`FIRST_KEYS`].
/// `describe` spells the time of creation as one word for some kinds, and as two for others.
const PROSE_KEYS: [&str; 6] =
    ["note", "creationTimestamp", "creationtimestamp", "startTime", "annotations", "terminationGracePeriod"];
/// The values of these keys are large, or can hold secrets.
const SKIPPED_KEYS: [&str; 13] = [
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

/// A map, or a list of maps, that has begun and has not ended.
struct Block {
    /// The column at which its keys start.
    indent: usize,
    /// Its key in the block that contains it.
    key: String,
    /// The items of a list that are complete.
    items: Vec<Value>,
    /// The fields of the map, or of the list's current item.
    fields: Map<String, Value>,
}

impl Block {
    fn new(indent: usize, key: String) -> Self {
        Self { indent, key, items: Vec::new(), fields: Map::new() }
    }
}

/// A key whose value may go on in the lines that are indented further.
struct OpenKey {
    indent: usize,
    key: String,
}

#[derive(Default)]
pub(super) struct DocumentParser {
    /// The blocks around the current line, with the outermost first. It is empty between documents.
    blocks: Vec<Block>,
    /// The last key, if its value is a map or a list that has not begun yet.
    open_parent: Option<OpenKey>,
    /// The last key, if its value is a scalar.
    open_scalar: Option<OpenKey>,
    /// The indent of a key whose value is being skipped.
    skipped_indent: Option<usize>,
    fields_in_object: usize,
    finished: Vec<Value>,
    pub was_too_deep: bool,
}

impl DocumentParser {
    /// Returns false if the line is not part of a document.
    pub fn parse_line(&mut self, number: usize, line: &str) -> bool {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if self.is_in_skipped_value(indent, content) {
            return true;
        }
        self.skipped_indent = None;

        let is_in_scalar = self.open_scalar.as_ref().is_some_and(|open| content.is_empty() || indent > open.indent);
        if is_in_scalar && self.continue_scalar(content) {
            return true;
        }
        let is_in_document = !self.blocks.is_empty();
        if let Some(field) = FieldLine::parse(line)
            && ((is_in_document && !self.is_message_after_document(&field)) || FIRST_KEYS.contains(&field.key.as_str()))
        {
            self.add_field(number, field);
            return true;
        }
        if is_in_document { self.parse_other_line(indent, content) } else { matches!(content, "{" | "}" | "},") }
    }

    /// Returns a field of the object that is being read, or "" if it is absent or too long to be a name.
    pub fn top_level_field(&self, key: &str) -> &str {
        let value = self.blocks.first().and_then(|outermost| outermost.fields.get(key)?.as_str());
        value.filter(|text| text.len() <= MAX_NAME_BYTES).unwrap_or_default()
    }

    /// Takes the objects that have been completed since the last call.
    pub fn take_finished(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.finished)
    }

    pub fn end_document(&mut self) {
        while !self.blocks.is_empty() {
            self.end_block();
        }
        self.open_parent = None;
        self.open_scalar = None;
    }

    /// An error such as `x509: certificate has expired` looks like a field. But an object's top-level fields seldom
    /// hold a sentence, so such a line is taken for a message.
    fn is_message_after_document(&self, field: &FieldLine<'_>) -> bool {
        let is_at_top = self.blocks.first().is_some_and(|outermost| field.indent <= outermost.indent);
        let is_sentence = field.value.split_whitespace().count() > 2;
        is_at_top && is_sentence && !field.starts_item && !PROSE_KEYS.contains(&field.key.as_str())
    }

    fn is_in_skipped_value(&self, indent: usize, content: &str) -> bool {
        let Some(skipped) = self.skipped_indent else { return false };
        // YAML may put the items of a list at the same indent as the list's key.
        content.is_empty() || indent > skipped || (indent == skipped && content.starts_with("- "))
    }

    /// Adds a line to the open scalar, folded as YAML does it. Returns false if there is no such scalar.
    fn continue_scalar(&mut self, content: &str) -> bool {
        let (Some(open), Some(block)) = (&self.open_scalar, self.blocks.last_mut()) else { return false };
        let Some(Value::String(text)) = block.fields.get_mut(&open.key) else { return false };
        if text.len() >= MAX_VALUE_BYTES {
            return true;
        }
        let line_break_is_escaped = text.ends_with('\\') && !text.ends_with("\\\\");
        if line_break_is_escaped {
            text.pop();
        }
        if content.is_empty() {
            text.push('\n');
        } else if line_break_is_escaped {
            text.push_str(content.trim_start_matches('\\'));
        } else {
            text.push(' ');
            text.push_str(content);
        }
        true
    }

    /// Handles a line within a document that is not a field. Returns false if it is not part of the document.
    fn parse_other_line(&mut self, indent: usize, content: &str) -> bool {
        if content == "{" {
            self.begin_json_item(indent);
            return true;
        }
        let is_closing_bracket = content.bytes().all(|byte| b"]},".contains(&byte));
        let is_string_in_list = indent > 0
            && content.starts_with(['-', '"'])
            && content.len() < MAX_LIST_ITEM_BYTES
            && !content.contains(": ");
        if is_closing_bracket || is_string_in_list {
            self.open_scalar = None;
            return true;
        }
        // `describe` prints the further lines of a message at the left margin.
        let follows_message = self.open_scalar.as_ref().is_some_and(|open| open.key == "message");
        if follows_message && pattern!(r"^[A-Za-z_]+(Degraded|Available|Progressing):").is_match(content) {
            return self.continue_scalar(&format!("\\n{content}"));
        }
        let is_outside_document = self.blocks.first().is_some_and(|outermost| indent <= outermost.indent);
        if is_outside_document {
            self.end_document();
        }
        false
    }

    /// Handles JSON's `{` on a line of its own, which ends the list's previous item.
    fn begin_json_item(&mut self, indent: usize) {
        self.open_scalar = None;
        if self.open_parent.is_some() {
            return;
        }
        while matches!(self.blocks.as_slice(), [.., parent, _] if parent.indent >= indent) {
            self.end_block();
        }
        self.end_item();
    }

    fn add_field(&mut self, number: usize, field: FieldLine<'_>) {
        self.open_scalar = None;
        self.enter_block_at(field.indent);
        // `describe` does not mark the items of a list, so an item ends where one of its keys comes again.
        let is_repeated_key = self.blocks.last().is_some_and(|block| block.fields.contains_key(&field.key));
        if field.starts_item || is_repeated_key {
            self.end_item();
        }

        self.fields_in_object += 1;
        let is_too_deep = self.blocks.len() > MAX_DEPTH;
        self.was_too_deep |= is_too_deep;
        // The outer fields of a huge object are still read, so that its kind and its name are known.
        let is_detail_of_huge_object = self.fields_in_object > MAX_FIELDS && self.blocks.len() > 2;
        if is_too_deep || is_detail_of_huge_object || SKIPPED_KEYS.contains(&field.key.as_str()) {
            self.skipped_indent = Some(field.indent);
            return;
        }

        let Some(block) = self.blocks.last_mut().filter(|block| block.fields.len() < MAX_FIELDS) else { return };
        if block.fields.is_empty() || field.key == "message" || field.key == "note" {
            block.fields.insert(LINE_FIELD.to_owned(), number.into());
        }
        if field.has_children() {
            self.open_parent = Some(OpenKey { indent: field.indent, key: field.key });
        } else {
            block.fields.insert(field.key.clone(), field.scalar().into());
            self.open_scalar = Some(OpenKey { indent: field.indent, key: field.key });
        }
    }

    /// Begins or ends blocks, so that the last one is the block that a key at `indent` belongs to.
    fn enter_block_at(&mut self, indent: usize) {
        if let Some(parent) = self.open_parent.take()
            && indent > parent.indent
        {
            self.blocks.push(Block::new(indent, parent.key));
            return;
        }
        // This ends even the outermost block, if the paste began deep inside an object.
        while self.blocks.last().is_some_and(|block| block.indent > indent) {
            self.end_block();
        }
        if self.blocks.is_empty() {
            self.blocks.push(Block::new(indent, String::new()));
        }
    }

    /// Whole objects are handed on at once, so a list of any length takes no more memory than its largest item.
    fn end_item(&mut self) {
        let is_outermost = self.blocks.len() == 1;
        let Some(block) = self.blocks.last_mut().filter(|block| !block.fields.is_empty()) else { return };
        let mut fields = std::mem::take(&mut block.fields);
        for value in fields.values_mut() {
            if let Value::String(text) = value {
                *text = unquote(text);
            }
        }
        let is_whole_object = block.key == "items" || (is_outermost && !is_condition(&fields));
        if is_whole_object {
            self.finished.push(fields.into());
            self.fields_in_object = 0;
        } else if block.items.len() < MAX_FIELDS {
            block.items.push(fields.into());
        }
    }

    fn end_block(&mut self) {
        self.end_item();
        let Some(Block { key, items, .. }) = self.blocks.pop() else { return };
        if items.is_empty() {
            return;
        }
        let Some(parent) = self.blocks.last_mut() else {
            // The paste holds conditions without the object that they belong to.
            self.finished.push(json!({"conditions": items}));
            return;
        };
        // A list of one item cannot be told from a map, so the readers of objects accept either.
        let value = match <[Value; 1]>::try_from(items) {
            Ok([only]) => only,
            Err(several) => Value::Array(several),
        };
        parent.fields.insert(key, value);
    }
}

fn is_condition(fields: &Map<String, Value>) -> bool {
    fields.contains_key("lastTransitionTime")
        || (fields.contains_key("type") && fields.get("status").is_some_and(Value::is_string))
}
