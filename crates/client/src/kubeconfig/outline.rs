//! Finds where each part of a YAML or JSON document is in its text.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};
use std::ops::Range;

#[derive(Default)]
pub(super) struct Node {
    /// The node's bytes in the text. A block runs from its first child to its last.
    pub span: Range<usize>,
    /// True for YAML's flow style, in brackets or braces, which includes all JSON.
    pub is_flow: bool,
    /// The text of a scalar.
    pub text: String,
    /// In a mapping, keys and values alternate.
    pub children: Vec<Node>,
}

impl Node {
    /// Returns the key and the value of one field of a mapping. If a key is repeated, the last one counts.
    pub fn field(&self, name: &str) -> Option<&[Self; 2]> {
        self.children.as_chunks().0.iter().rfind(|[key, _]| key.text == name)
    }
}

/// Returns the root node, or `None` if the document is empty or invalid.
pub(super) fn outline(source: &str) -> Option<Node> {
    // These are the mappings and sequences that have begun and not ended, outermost first.
    let mut open: Vec<Node> = Vec::new();
    let mut end_of_last_node = 0;
    for item in Parser::new_from_str(source) {
        let (event, span) = item.ok()?;
        let span = || span.byte_range();
        let node = match event {
            Event::MappingStart(style, ..) | Event::SequenceStart(style, ..) => {
                open.push(Node { span: span()?, is_flow: style == StructureStyle::Flow, ..Node::default() });
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                let node = open.pop()?;
                let span = if node.is_flow {
                    node.span.start..span()?.start + 1
                } else {
                    node.children.first()?.span.start..node.children.last()?.span.end
                };
                Node { span, ..node }
            }
            // A value that is left out has no span of its own, so it gets an empty one after its colon.
            Event::Scalar(text, ScalarStyle::Plain, ..)
                if text.is_empty() || (text == "~" && source.get(span()?)? != "~") =>
            {
                if open.is_empty() {
                    return None;
                }
                let place = end_of_last_node + source.get(end_of_last_node..)?.find(':')? + 1;
                Node { span: place..place, ..Node::default() }
            }
            Event::Scalar(text, ..) => {
                let start = span()?.start;
                Node {
                    span: start..start + source.get(span()?)?.trim_end().len(),
                    text: text.into_owned(),
                    ..Node::default()
                }
            }
            Event::Alias(_) => Node { span: span()?, ..Node::default() },
            _ => continue,
        };
        end_of_last_node = node.span.end;
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => return Some(node),
        }
    }
    None
}
