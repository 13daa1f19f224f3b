//! Edits a kubeconfig's text in place, so that comments, order and style stay.
//!
//! Every result is checked: it must parse to exactly the intended document. If not, the whole file is serialised anew.

use super::document::{parse, split};
use super::outline::{Node, outline};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone)]
pub(super) enum Edit {
    Set { key: &'static str, value: Value },
    Append { list: &'static str, value: Value },
    Replace { list: &'static str, position: usize, value: Value },
}

impl Edit {
    /// Returns `None` if the document has no entry for this edit to replace.
    fn apply_to(&self, document: &mut Value) -> Option<()> {
        if document.is_null() {
            *document = json!({});
        }
        let fields = document.as_object_mut()?;
        match self.clone() {
            Self::Set { key, value } => {
                fields.insert(key.to_owned(), value);
            }
            Self::Append { list, value } => match fields.get_mut(list).and_then(Value::as_array_mut) {
                Some(entries) => entries.push(value),
                None => {
                    fields.insert(list.to_owned(), json!([value]));
                }
            },
            Self::Replace { list, position, value } => *fields.get_mut(list)?.get_mut(position)? = value,
        }
        Some(())
    }
}

/// Returns the new text, and whether it has kept the formatting of the old.
pub(super) fn apply(text: &str, edits: &[Edit]) -> Result<(String, bool)> {
    let (text, later_documents) = split(text);
    let mut intended = parse(text)?;
    let mut all_edits = Vec::new();
    if intended.is_null() {
        all_edits.push(Edit::Set { key: "apiVersion", value: "v1".into() });
        all_edits.push(Edit::Set { key: "kind", value: "Config".into() });
    }
    all_edits.extend_from_slice(edits);

    for edit in &all_edits {
        ensure!(edit.apply_to(&mut intended).is_some(), "the kubeconfig has no such entry");
    }
    let spliced = batches(&all_edits).iter().try_fold(text.to_owned(), |text, batch| splice(&text, batch));
    let is_correct = |new: &str| parse(new).is_ok_and(|parsed| parsed == intended) && is_json(new) == is_json(text);
    if let Some(spliced) = spliced
        && is_correct(&spliced)
    {
        return Ok((spliced + later_documents, true));
    }
    let serialised = if is_json(text) { format!("{intended:#}\n") } else { serde_saphyr::to_string(&intended)? };
    ensure!(is_correct(&serialised), "the kubeconfig cannot be edited without changing its meaning; use --kubeconfig");
    Ok((serialised + later_documents, false))
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok()
}

/// The text is parsed once for each batch, and a hub's members can add thousands of entries. The first entry may have
/// to create its list, so it is a batch alone. The later ones for that list all go in at one place.
fn batches(edits: &[Edit]) -> Vec<Vec<&Edit>> {
    let mut batches = Vec::new();
    let mut later_entries: BTreeMap<&str, Vec<&Edit>> = BTreeMap::new();
    for edit in edits {
        if let Edit::Append { list, .. } = edit {
            if let Some(batch) = later_entries.get_mut(list) {
                batch.push(edit);
                continue;
            }
            later_entries.insert(list, Vec::new());
        }
        batches.push(vec![edit]);
    }
    batches.extend(later_entries.into_values().filter(|batch| !batch.is_empty()));
    batches
}

/// Returns `None` if the text has a shape that this cannot edit in place.
fn splice(text: &str, batch: &[&Edit]) -> Option<String> {
    let (first, others) = batch.split_first()?;
    let Replacement { span, mut new } = match (outline(text), first) {
        (Some(root), _) => {
            let mut replacement = Source(text).replacement_for(&root, first)?;
            for edit in others {
                replacement.new += &Source(text).replacement_for(&root, edit)?.new;
            }
            replacement
        }
        // The file is empty, or holds only comments.
        (None, Edit::Set { key, value }) => {
            let line_break = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            Replacement::insert(text.len(), format!("{line_break}{}\n", block_yaml(&json!({*key: value}), "")?))
        }
        (None, _) => return None,
    };
    if text.contains("\r\n") {
        new = new.replace('\n', "\r\n");
    }
    Some([text.get(..span.start)?, &new, text.get(span.end..)?].concat())
}

/// Writes `value` in block style. Every line but the first starts with `indent`.
fn block_yaml(value: &Value, indent: &str) -> Option<String> {
    Some(serde_saphyr::to_string(value).ok()?.trim_end().replace('\n', &format!("\n{indent}")))
}

/// A span of the old text, and the text that takes its place.
struct Replacement {
    span: Range<usize>,
    new: String,
}

impl Replacement {
    fn insert(offset: usize, new: String) -> Self {
        Self { span: offset..offset, new }
    }
}

/// The text before the edit.
struct Source<'a>(&'a str);

impl Source<'_> {
    fn replacement_for(&self, root: &Node, edit: &Edit) -> Option<Replacement> {
        match edit {
            Edit::Set { key, value } => self.set(root, key, value),
            Edit::Append { list, value } => self.append(root, list, value),
            Edit::Replace { list, position, value } => {
                let [_, entries] = root.field(list)?;
                self.replace(entries.children.get(*position)?, value)
            }
        }
    }

    fn set(&self, root: &Node, name: &str, value: &Value) -> Option<Replacement> {
        let indent = self.line_before(root.span.start)?;
        let Some([key, old]) = root.field(name) else {
            if root.is_flow {
                let last_key = root.children.iter().nth_back(1);
                return self.add_to_flow(root, last_key, &format!("{}: ", json!(name)), value);
            }
            return self.add_to_block(root, indent, &json!({name: value}));
        };
        if value.is_array() && !root.is_flow {
            // A block takes the place of `null` or `[]`, and a comment after that stays on the key's line.
            let after_colon = self.0.get(..old.span.start)?.trim_end().len();
            let line_end = self.line_end(old.span.end)?;
            let comment = self.0.get(old.span.end..line_end)?;
            let new = format!("{comment}\n{indent}{}", block_yaml(value, indent)?);
            return Some(Replacement { span: after_colon..line_end, new });
        }
        let space = if old.span.is_empty() { " " } else { "" };
        let new = if root.is_flow { self.json_like(key, value)? } else { block_yaml(value, indent)? };
        Some(Replacement { span: old.span.clone(), new: format!("{space}{new}") })
    }

    fn append(&self, root: &Node, list: &str, value: &Value) -> Option<Replacement> {
        let Some([key, entries]) = root.field(list).filter(|[_, entries]| !entries.children.is_empty()) else {
            return self.set(root, list, &json!([value]));
        };
        if entries.is_flow {
            return self.add_to_flow(entries, entries.children.last(), "", value);
        }
        let mut lines_after_key = self.0.get(key.span.end..)?.lines().skip(1);
        let first_entry = lines_after_key.find(|line| line.trim_start().starts_with('-'))?;
        let (indent, _) = first_entry.split_once('-')?;
        self.add_to_block(entries, indent, &json!([value]))
    }

    fn replace(&self, entry: &Node, value: &Value) -> Option<Replacement> {
        let new = if entry.is_flow {
            self.json_like(entry, value)?
        } else {
            let column = self.line_before(entry.span.start)?.len();
            block_yaml(value, &" ".repeat(column))?
        };
        Some(Replacement { span: entry.span.clone(), new })
    }

    fn add_to_block(&self, parent: &Node, indent: &str, addition: &Value) -> Option<Replacement> {
        let end = self.line_end(parent.span.end)?;
        Some(Replacement::insert(end, format!("\n{indent}{}", block_yaml(addition, indent)?)))
    }

    /// Adds `prefix` and `value` to a collection in flow style, laid out like `last`, its last item or key.
    fn add_to_flow(&self, parent: &Node, last: Option<&Node>, prefix: &str, value: &Value) -> Option<Replacement> {
        let Some(last) = last else {
            return Some(Replacement::insert(parent.span.start + 1, format!("{prefix}{value}")));
        };
        let before_last = self.line_before(last.span.start)?;
        let separator = if before_last.trim().is_empty() { format!(",\n{before_last}") } else { ", ".to_owned() };
        let end = parent.children.last()?.span.end;
        Some(Replacement::insert(end, format!("{separator}{prefix}{}", self.json_like(last, value)?)))
    }

    /// Writes `value` as JSON: over several lines if `neighbour` begins a line, and otherwise on one.
    fn json_like(&self, neighbour: &Node, value: &Value) -> Option<String> {
        let before = self.line_before(neighbour.span.start)?;
        if before.trim().is_empty() {
            Some(format!("{value:#}").replace('\n', &format!("\n{before}")))
        } else {
            Some(value.to_string())
        }
    }

    /// Returns the text from the start of the line up to `offset`.
    fn line_before(&self, offset: usize) -> Option<&str> {
        self.0.get(..offset)?.rsplit(['\n', '\r']).next()
    }

    fn line_end(&self, offset: usize) -> Option<usize> {
        let rest = self.0.get(offset..)?;
        Some(offset + rest.find(['\n', '\r']).unwrap_or(rest.len()))
    }
}
