//! Edits a kubeconfig's text in place, so that comments, order and style stay.
//!
//! No edit is trusted: the result must parse to exactly what was meant, or else the file is written afresh.

use super::file::parse;
use super::outline::{Node, outline};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::ops::Range;

#[derive(Clone)]
pub(super) enum Edit {
    Set { key: &'static str, value: Value },
    Append { list: &'static str, value: Value },
    Replace { list: &'static str, position: usize, value: Value },
}

impl Edit {
    fn apply_to(&self, document: &mut Value) -> Option<()> {
        if document.is_null() {
            *document = json!({});
        }
        let fields = document.as_object_mut()?;
        match self.clone() {
            Self::Set { key, value } => drop(fields.insert(key.to_owned(), value)),
            Self::Append { list, value } => match fields.get_mut(list).and_then(Value::as_array_mut) {
                Some(entries) => entries.push(value),
                None => drop(fields.insert(list.to_owned(), json!([value]))),
            },
            Self::Replace { list, position, value } => *fields.get_mut(list)?.get_mut(position)? = value,
        }
        Some(())
    }
}

/// The new text, and whether it has kept the form of the old.
pub(super) fn apply(text: &str, edits: &[Edit]) -> Result<(String, bool)> {
    let is_json = |text: &str| serde_json::from_str::<Value>(text).is_ok();
    let (mut meant, mut spliced) = (parse(text)?, Some(text.to_owned()));
    let header = [("apiVersion", "v1"), ("kind", "Config")].map(|(key, value)| Edit::Set { key, value: value.into() });
    for edit in header.iter().take(if meant.is_null() { header.len() } else { 0 }).chain(edits) {
        ensure!(edit.apply_to(&mut meant).is_some(), "the kubeconfig has no such entry");
        spliced = spliced.and_then(|text| splice(&text, edit));
    }
    let is_meant = |new: &String| parse(new).is_ok_and(|parsed| parsed == meant) && is_json(new) == is_json(text);
    if let Some(spliced) = spliced.filter(is_meant) {
        return Ok((spliced, true));
    }
    let afresh = if is_json(text) { format!("{meant:#}\n") } else { serde_saphyr::to_string(&meant)? };
    ensure!(is_meant(&afresh), "the kubeconfig cannot be edited without changing its meaning; use --kubeconfig");
    Ok((afresh, false))
}

fn splice(text: &str, edit: &Edit) -> Option<String> {
    let source = Source(text);
    let (place, new) = match (outline(text), edit) {
        (Some(root), _) => source.change(&root, edit)?,
        (None, Edit::Set { key, value }) => {
            let start = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            (text.len()..text.len(), format!("{start}{}\n", block(&json!({*key: value}), "")?))
        }
        (None, _) => return None,
    };
    let new = if text.contains("\r\n") { new.replace('\n', "\r\n") } else { new };
    Some([text.get(..place.start)?, &new, text.get(place.end..)?].concat())
}

/// YAML whose first line continues another, and whose later lines start with `indent`.
fn block(value: &Value, indent: &str) -> Option<String> {
    Some(serde_saphyr::to_string(value).ok()?.trim_end().replace('\n', &format!("\n{indent}")))
}

/// Some bytes, and what replaces them.
type Change = (Range<usize>, String);

struct Source<'a>(&'a str);

impl Source<'_> {
    fn change(&self, root: &Node, edit: &Edit) -> Option<Change> {
        match edit {
            Edit::Set { key, value } => self.set(root, key, value),
            Edit::Append { list, value } => match root.field(list).filter(|[_, held]| !held.children.is_empty()) {
                None => self.set(root, list, &json!([value])),
                Some([_, entries]) if entries.is_flow => self.add_to_flow(entries, 1, "", value),
                Some([key, entries]) => {
                    let mut lines = self.0.get(key.span.end..)?.lines().skip(1);
                    let (indent, _) = lines.find(|line| line.trim_start().starts_with('-'))?.split_once('-')?;
                    self.add_to_block(entries, indent, &json!([value]))
                }
            },
            Edit::Replace { list, position, value } => {
                let [_, entries] = root.field(list)?;
                let span = entries.children.get(*position).map(|entry| (entry.span.clone(), entry.is_flow));
                match span? {
                    (span, true) => Some((span.clone(), self.json(value, span.start)?)),
                    (span, false) => {
                        Some((span.clone(), block(value, &" ".repeat(self.line_before(span.start)?.len()))?))
                    }
                }
            }
        }
    }

    fn set(&self, root: &Node, name: &str, value: &Value) -> Option<Change> {
        let indent = self.line_before(root.span.start)?;
        let Some([key, held]) = root.field(name) else {
            return if root.is_flow {
                self.add_to_flow(root, 2, &format!("{}: ", json!(name)), value)
            } else {
                self.add_to_block(root, indent, &json!({name: value}))
            };
        };
        let gap = if held.span.is_empty() { " " } else { "" };
        if root.is_flow {
            Some((held.span.clone(), format!("{gap}{}", self.json(value, key.span.start)?)))
        } else if value.is_array() {
            // `null` or `[]` gives way to a block, and a comment after it stays on its line.
            let (colon, end) = (self.0.get(..held.span.start)?.trim_end().len(), self.line_end(held.span.end)?);
            Some((colon..end, format!("{}\n{indent}{}", self.0.get(held.span.end..end)?, block(value, indent)?)))
        } else {
            Some((held.span.clone(), format!("{gap}{}", block(value, indent)?)))
        }
    }

    fn add_to_block(&self, parent: &Node, indent: &str, addition: &Value) -> Option<Change> {
        let end = self.line_end(parent.span.end)?;
        Some((end..end, format!("\n{indent}{}", block(addition, indent)?)))
    }

    /// `stride` is how many children make one item.
    fn add_to_flow(&self, parent: &Node, stride: usize, label: &str, value: &Value) -> Option<Change> {
        let Some(last) = parent.children.rchunks(stride).next().and_then(<[Node]>::first) else {
            return Some((parent.span.start + 1..parent.span.start + 1, format!("{label}{value}")));
        };
        let (end, before) = (parent.children.last()?.span.end, self.line_before(last.span.start)?);
        let gap = if before.trim().is_empty() { format!("\n{before}") } else { " ".to_owned() };
        Some((end..end, format!(",{gap}{label}{}", self.json(value, last.span.start)?)))
    }

    /// Spread over lines if what is at `model` starts its own.
    fn json(&self, value: &Value, model: usize) -> Option<String> {
        let before = self.line_before(model)?;
        let is_spread = before.trim().is_empty();
        Some(if is_spread { format!("{value:#}").replace('\n', &format!("\n{before}")) } else { value.to_string() })
    }

    fn line_before(&self, place: usize) -> Option<&str> {
        self.0.get(..place)?.rsplit(['\n', '\r']).next()
    }

    fn line_end(&self, place: usize) -> Option<usize> {
        Some(self.0.get(place..)?.find(['\n', '\r']).map_or(self.0.len(), |length| place + length))
    }
}
