//! Where each part of a YAML or JSON document is in its text.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};
use std::ops::Range;

#[derive(Default)]
pub(super) struct Node {
    /// In bytes. A block runs from its first child to its last.
    pub span: Range<usize>,
    /// Whether it is in brackets or braces.
    pub is_flow: bool,
    /// A scalar's.
    pub text: String,
    /// A mapping's keys and values take turns.
    pub children: Vec<Node>,
}

impl Node {
    /// The key and the value.
    pub fn field(&self, name: &str) -> Option<&[Self; 2]> {
        self.children.as_chunks().0.iter().find(|[key, _]| key.text == name)
    }
}

/// The root, unless the document is empty or invalid.
pub(super) fn outline(source: &str) -> Option<Node> {
    let (mut open, mut reached) = (Vec::<Node>::new(), 0);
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
            // A value that is left out has no place of its own, so it gets the one after its colon.
            Event::Scalar(text, ScalarStyle::Plain, ..)
                if text.is_empty() || (text == "~" && source.get(span()?)? != "~") =>
            {
                open.last()?;
                let place = reached + source.get(reached..)?.find(':')? + 1;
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
        reached = node.span.end;
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => return Some(node),
        }
    }
    None
}
