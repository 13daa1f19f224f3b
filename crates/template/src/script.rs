//! Where a piece of JavaScript or CSS leaves off.

use super::lex::{before, take};

#[derive(Debug, PartialEq)]
pub(super) enum InScript {
    Code,
    Text,
    Pattern,
    Comment,
}

pub(super) enum InStyle<'a> {
    Code,
    Text,
    /// With the address so far.
    Url(&'a str),
    Comment,
}

/// After these words, a `/` begins a regular expression.
const KEYWORDS: [&str; 10] = ["case", "delete", "do", "else", "in", "instanceof", "return", "throw", "typeof", "void"];

/// Skips past the first of `ends` that no backslash escapes.
fn skip_to(rest: &mut &str, ends: &[&'static str]) -> Option<&'static str> {
    loop {
        if let Some((end, after)) = ends.iter().find_map(|&end| Some((end, rest.strip_prefix(end)?))) {
            *rest = after;
            return Some(end);
        }
        if advance(rest)? == '\\' {
            advance(rest);
        }
    }
}

fn advance(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    let first = characters.next();
    *rest = characters.as_str();
    first
}

fn skip_pattern(rest: &mut &str) -> Option<()> {
    while skip_to(rest, &["/", "["])? == "[" {
        skip_to(rest, &["]"])?;
    }
    Some(())
}

pub(super) fn script(mut rest: &str) -> InScript {
    let is_in_word = |next: char| next.is_alphanumeric() || matches!(next, '_' | '$');
    // For each open brace, whether it is the `${` of a template literal.
    let (mut braces, mut follows_value) = (Vec::new(), false);
    loop {
        rest = rest.trim_start();
        if rest.starts_with("//") || rest.starts_with("<!--") || rest.starts_with("/*") {
            let comment = rest.get(2..).unwrap_or_default();
            let end = if rest.starts_with("/*") {
                comment.split_once("*/")
            } else {
                comment.split_once(['\n', '\r', '\u{2028}', '\u{2029}'])
            };
            let Some((_, after)) = end else { return InScript::Comment };
            rest = after;
            continue;
        }
        let start = rest;
        let Some(first) = advance(&mut rest) else { return InScript::Code };
        follows_value = match first {
            '"' | '\'' if skip_to(&mut rest, &[if first == '"' { "\"" } else { "'" }]).is_none() => {
                return InScript::Text;
            }
            '`' | '}' if first == '`' || braces.pop() == Some(true) => {
                let Some(end) = skip_to(&mut rest, &["`", "${"]) else { return InScript::Text };
                braces.extend((end == "${").then_some(true));
                end == "`"
            }
            '{' => {
                braces.push(false);
                false
            }
            '/' if !follows_value => match skip_pattern(&mut rest) {
                Some(()) => true,
                None => return InScript::Pattern,
            },
            '+' | '-' => take(&mut rest, |next| next == first).len() % 2 == 1,
            _ if is_in_word(first) => {
                take(&mut rest, is_in_word);
                !KEYWORDS.contains(&before(start, rest))
            }
            _ => matches!(first, '"' | '\'' | ')' | ']'),
        };
    }
}

pub(super) fn style(mut rest: &str) -> InStyle<'_> {
    loop {
        if let Some(comment) = rest.strip_prefix("/*") {
            let Some((_, after)) = comment.split_once("*/") else { return InStyle::Comment };
            rest = after;
            continue;
        }
        let url = rest.split_at_checked(4).filter(|(start, _)| start.eq_ignore_ascii_case("url("));
        rest = url.map_or(rest, |(_, inside)| inside.trim_start());
        let start = rest;
        let (end, so_far) = match (advance(&mut rest), url) {
            (Some('"'), _) => ("\"", rest),
            (Some('\''), _) => ("'", rest),
            (None | Some(_), Some(_)) => {
                rest = start;
                (")", start)
            }
            (Some(_), None) => continue,
            (None, None) => return InStyle::Code,
        };
        if skip_to(&mut rest, &[end]).is_none() {
            return if url.is_some() { InStyle::Url(so_far) } else { InStyle::Text };
        }
    }
}
