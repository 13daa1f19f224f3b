//! Reads the page as it is written, the way a browser will, to tell where the next value lands.

use super::lex::{before, take};
use std::ops::Range;

const SPACE: [char; 5] = [' ', '\t', '\n', '\r', '\x0c'];

pub(super) enum Place<'a> {
    Text,
    /// Text within `title` or `textarea`.
    Enclosed,
    Comment,
    AttributeName,
    /// `so_far` is the part of the value that is already written.
    Attribute {
        name: String,
        is_quoted: bool,
        so_far: &'a str,
    },
    Script(&'a str),
    Style(&'a str),
}

/// Why a construct has not ended where the output does.
enum Unfinished<'a> {
    At(Place<'a>),
    Refused(&'static str),
}

const IN_NAME: Unfinished<'_> = Unfinished::Refused("a value cannot be part of a tag's or an attribute's name");

#[derive(Default)]
pub(super) struct Output {
    text: String,
    /// Up to here every tag, comment and script has ended.
    settled: usize,
    comments: Vec<Range<usize>>,
}

impl Output {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn unsettled(&self) -> &str {
        self.text.get(self.settled..).unwrap_or_default()
    }

    pub fn place(&mut self) -> Result<Place<'_>, &'static str> {
        let mut rest = self.text.get(self.settled..).unwrap_or_default();
        while let Some((_, after)) = rest.split_once('<') {
            self.settled = self.text.len() - after.len() - 1;
            rest = match construct(after) {
                Ok(rest) => rest,
                Err(Unfinished::At(place)) => return Ok(place),
                Err(Unfinished::Refused(why)) => return Err(why),
            };
            self.comments.extend(after.starts_with("!--").then(|| self.settled..self.text.len() - rest.len()));
        }
        self.settled = self.text.len();
        Ok(Place::Text)
    }

    /// Without HTML comments, as in Go: admins keep notes in them.
    pub fn finish(mut self) -> Result<String, &'static str> {
        if !matches!(self.place()?, Place::Text) {
            return Err("the page ends inside a tag, a comment, or a script, style, title or textarea element");
        }
        let (mut page, mut from) = (String::with_capacity(self.text.len()), 0);
        for comment in self.comments {
            let kept = self.text.get(from..comment.start).unwrap_or_default();
            // Otherwise it would open a tag with what follows the comment.
            page.extend(kept.strip_suffix('<').map_or([kept, ""], |kept| [kept, "&lt;"]));
            from = comment.end;
        }
        Ok(page + self.text.get(from..).unwrap_or_default())
    }
}

/// Skips what a `<` opens, and returns what follows that.
fn construct(after: &str) -> Result<&str, Unfinished<'_>> {
    if let Some(comment) = after.strip_prefix("!--") {
        return comment.split_once("-->").map(|(_, rest)| rest).ok_or(Unfinished::At(Place::Comment));
    }
    let mut rest = after.strip_prefix('/').unwrap_or(after);
    let is_end_tag = rest.len() < after.len();
    match rest.chars().next().ok_or(IN_NAME)? {
        first if first.is_ascii_alphabetic() => {}
        first if is_end_tag || matches!(first, '!' | '?') => {
            return rest.split_once('>').map(|(_, rest)| rest).ok_or(IN_NAME);
        }
        _ => return Ok(rest),
    }
    let element = name(&mut rest, false)?;
    let declared_type = attributes(&mut rest)?.to_ascii_lowercase();
    if is_end_tag || !matches!(element.as_str(), "script" | "style" | "title" | "textarea") {
        return Ok(rest);
    }
    let end =
        rest.match_indices("</").filter_map(|(position, _)| rest.get(position..)).find(|tag| closes(tag, &element));
    let content = before(rest, end.unwrap_or_default());
    if element == "script"
        && content.to_ascii_lowercase().split_once("<!--").is_some_and(|(_, hidden)| hidden.contains("<script"))
    {
        return Err(Unfinished::Refused("a script holds <!-- and then <script, which hides its end from browsers"));
    }
    end.ok_or(Unfinished::At(match element.as_str() {
        "script" if !declared_type.contains("template") && !declared_type.contains("html") => Place::Script(content),
        "style" => Place::Style(content),
        _ => Place::Enclosed,
    }))
}

fn closes(tag: &str, element: &str) -> bool {
    let parts = tag.get(2..).and_then(|tag| tag.split_at_checked(element.len()));
    parts.is_some_and(|(name, rest)| {
        name.eq_ignore_ascii_case(element) && (rest.starts_with(SPACE) || rest.starts_with(['/', '>']))
    })
}

fn name<'a>(rest: &mut &'a str, is_attribute: bool) -> Result<String, Unfinished<'a>> {
    let name =
        take(rest, |next| !(SPACE.contains(&next) || matches!(next, '/' | '>') || (is_attribute && next == '=')));
    if rest.is_empty() { Err(IN_NAME) } else { Ok(name.to_ascii_lowercase()) }
}

/// Skips to the end of the tag, and returns its `type`.
fn attributes<'a>(rest: &mut &'a str) -> Result<&'a str, Unfinished<'a>> {
    let mut declared_type = None;
    loop {
        take(rest, |next| SPACE.contains(&next) || next == '/');
        if rest.is_empty() {
            return Err(Unfinished::At(Place::AttributeName));
        }
        if let Some(after) = rest.strip_prefix('>') {
            *rest = after;
            return Ok(declared_type.unwrap_or_default());
        }
        // To a browser, an `=` here begins a name.
        *rest = rest.strip_prefix('=').unwrap_or(rest);
        let name = name(rest, true)?;
        let Some(value) = rest.trim_start_matches(SPACE).strip_prefix('=') else { continue };
        *rest = value.trim_start_matches(SPACE);
        let quote = rest.chars().next().filter(|first| matches!(first, '"' | '\''));
        let (so_far, after) = match quote {
            Some(quote) => {
                let inside = rest.strip_prefix(quote).unwrap_or_default();
                inside.split_once(quote).unwrap_or((inside, ""))
            }
            None => (take(rest, |next| !SPACE.contains(&next) && next != '>'), *rest),
        };
        let is_closed = if quote.is_some() { rest.len() > so_far.len() + 1 } else { !after.is_empty() };
        if !is_closed {
            return Err(Unfinished::At(Place::Attribute { name, is_quoted: quote.is_some(), so_far }));
        }
        declared_type = declared_type.or((name == "type").then_some(so_far));
        *rest = after;
    }
}
