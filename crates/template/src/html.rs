//! Scans the page as it is written, the way a browser will, to find the context in which the next value appears.

use crate::scan::{consumed, take_prefix, take_while};
use std::ops::Range;

const SPACE: [char; 5] = [' ', '\t', '\n', '\r', '\x0c'];

/// The part of an HTML page that the output ends in.
pub(crate) enum Context<'a> {
    Text,
    /// The content of an element in which tags mean nothing, such as `title` or `textarea`.
    RawText,
    Comment,
    AttributeName,
    /// `so_far` is the part of the attribute's value that has been written.
    AttributeValue {
        name: String,
        is_quoted: bool,
        so_far: &'a str,
    },
    /// Holds the part of the script that has been written.
    Script(&'a str),
    /// Holds the part of the style sheet that has been written.
    Style(&'a str),
}

/// The output ended before a tag, a comment or an element with raw content did.
enum Unfinished<'a> {
    In(Context<'a>),
    /// No value can safely be written here, for this reason.
    Unsafe(&'static str),
}

const IN_NAME: Unfinished<'_> = Unfinished::Unsafe("a value cannot be part of a tag's or an attribute's name");

#[derive(Default)]
pub(crate) struct Output {
    text: String,
    /// Every tag, comment and script before this offset has ended, so the next scan starts here.
    scanned: usize,
    comments: Vec<Range<usize>>,
}

impl Output {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// How many bytes the next call of [`Self::context`] will scan.
    pub fn unscanned_len(&self) -> usize {
        self.text.len() - self.scanned
    }

    /// Returns the context at the end of the output. Fails if no value can safely be written there.
    pub fn context(&mut self) -> Result<Context<'_>, &'static str> {
        let mut rest = self.text.get(self.scanned..).unwrap_or_default();
        while let Some((_, after_bracket)) = rest.split_once('<') {
            let bracket = self.text.len() - after_bracket.len() - 1;
            self.scanned = bracket;
            rest = match skip_markup(after_bracket) {
                Ok(rest) => rest,
                Err(Unfinished::In(context)) => return Ok(context),
                Err(Unfinished::Unsafe(reason)) => return Err(reason),
            };
            if after_bracket.starts_with("!--") {
                self.comments.push(bracket..self.text.len() - rest.len());
            }
        }
        self.scanned = self.text.len();
        Ok(Context::Text)
    }

    /// Returns the page without its HTML comments. Go removes them too, so admins keep private notes in them.
    pub fn finish(mut self) -> Result<String, &'static str> {
        if !matches!(self.context()?, Context::Text) {
            return Err("the page ends inside a tag, a comment, or a script, style, title or textarea element");
        }
        let mut page = String::with_capacity(self.text.len());
        let mut position = 0;
        for comment in self.comments {
            let before_comment = self.text.get(position..comment.start).unwrap_or_default();
            match before_comment.strip_suffix('<') {
                // Once the comment is gone, this `<` would form a tag with the text after it.
                Some(before_bracket) => {
                    page.push_str(before_bracket);
                    page.push_str("&lt;");
                }
                None => page.push_str(before_comment),
            }
            position = comment.end;
        }
        page.push_str(self.text.get(position..).unwrap_or_default());
        Ok(page)
    }
}

/// Skips the comment or tag that a `<` opens, and returns what follows it. If the tag starts an element with raw
/// content, that content is skipped too.
fn skip_markup(after_bracket: &str) -> Result<&str, Unfinished<'_>> {
    if let Some(comment) = after_bracket.strip_prefix("!--") {
        let (_, after) = comment.split_once("-->").ok_or(Unfinished::In(Context::Comment))?;
        return Ok(after);
    }
    let mut rest = after_bracket;
    let is_end_tag = take_prefix(&mut rest, "/");
    let first = rest.chars().next().ok_or(IN_NAME)?;
    if !first.is_ascii_alphabetic() {
        // Browsers skip a doctype, `<?…>` and a malformed end tag up to the next `>`. Any other `<` is plain text.
        if is_end_tag || matches!(first, '!' | '?') {
            let (_, after) = rest.split_once('>').ok_or(IN_NAME)?;
            return Ok(after);
        }
        return Ok(rest);
    }
    let element = read_name(&mut rest, &['/', '>'])?;
    let type_attribute = skip_attributes(&mut rest)?.to_ascii_lowercase();
    if !is_end_tag && matches!(element.as_str(), "script" | "style" | "title" | "textarea") {
        return skip_raw_content(rest, &element, &type_attribute);
    }
    Ok(rest)
}

/// Skips to the element's end tag, and returns the text from that tag on.
fn skip_raw_content<'a>(rest: &'a str, element: &str, type_attribute: &str) -> Result<&'a str, Unfinished<'a>> {
    let mut end_tags = rest.match_indices("</").filter_map(|(position, _)| rest.get(position..));
    let from_end_tag = end_tags.find(|tag| is_end_tag_of(element, tag));
    let content = consumed(rest, from_end_tag.unwrap_or_default());
    if element == "script" && hides_end_tag(content) {
        return Err(Unfinished::Unsafe("a script holds <!-- and then <script, which hides its end from browsers"));
    }
    if let Some(from_end_tag) = from_end_tag {
        return Ok(from_end_tag);
    }
    // A script element with a type such as `text/template` holds HTML for a client-side library, and not JavaScript.
    let holds_html = type_attribute.contains("template") || type_attribute.contains("html");
    Err(Unfinished::In(match element {
        "script" if !holds_html => Context::Script(content),
        "style" => Context::Style(content),
        _ => Context::RawText,
    }))
}

/// After `<!--` and then `<script`, a browser ignores the next `</script>`.
fn hides_end_tag(script: &str) -> bool {
    script.to_ascii_lowercase().split_once("<!--").is_some_and(|(_, after)| after.contains("<script"))
}

fn is_end_tag_of(element: &str, tag: &str) -> bool {
    let Some(tag) = tag.strip_prefix("</") else { return false };
    let Some((name, after_name)) = tag.split_at_checked(element.len()) else { return false };
    name.eq_ignore_ascii_case(element) && (after_name.starts_with(SPACE) || after_name.starts_with(['/', '>']))
}

/// Reads the name of an element or an attribute, in lower case. It ends at white space or at one of `ends`.
fn read_name<'a>(rest: &mut &'a str, ends: &[char]) -> Result<String, Unfinished<'a>> {
    let name = take_while(rest, |next| !SPACE.contains(&next) && !ends.contains(&next));
    if rest.is_empty() { Err(IN_NAME) } else { Ok(name.to_ascii_lowercase()) }
}

/// Skips past the end of the tag, and returns the value of its first `type` attribute.
fn skip_attributes<'a>(rest: &mut &'a str) -> Result<&'a str, Unfinished<'a>> {
    let mut type_attribute = None;
    loop {
        take_while(rest, |next| SPACE.contains(&next) || next == '/');
        if rest.is_empty() {
            return Err(Unfinished::In(Context::AttributeName));
        }
        if take_prefix(rest, ">") {
            return Ok(type_attribute.unwrap_or_default());
        }
        // A browser takes an `=` here for the start of a name, and not for the start of a value.
        take_prefix(rest, "=");
        let name = read_name(rest, &['/', '>', '='])?;
        let Some(after_equals) = rest.trim_start_matches(SPACE).strip_prefix('=') else { continue };
        *rest = after_equals.trim_start_matches(SPACE);
        let value = read_attribute_value(rest, &name)?;
        if name == "type" && type_attribute.is_none() {
            type_attribute = Some(value);
        }
    }
}

fn read_attribute_value<'a>(rest: &mut &'a str, name: &str) -> Result<&'a str, Unfinished<'a>> {
    let unfinished =
        |is_quoted, so_far| Unfinished::In(Context::AttributeValue { name: name.to_owned(), is_quoted, so_far });
    for quote in ["\"", "'"] {
        if take_prefix(rest, quote) {
            let (value, after) = rest.split_once(quote).ok_or_else(|| unfinished(true, *rest))?;
            *rest = after;
            return Ok(value);
        }
    }
    let value = take_while(rest, |next| !SPACE.contains(&next) && next != '>');
    if rest.is_empty() { Err(unfinished(false, value)) } else { Ok(value) }
}
