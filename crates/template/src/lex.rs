//! Splits a template into text and actions, and actions into tokens.

use super::value::Value;
use super::{Fault, quoted};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];
const MAX_TOKENS: usize = 50_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Literal(Value),
    /// With its `$`.
    Variable(&'a str),
    Dot,
    /// Of the term before it, which is a [`Token::Dot`] if the template has none.
    Field(&'a str),
    /// `(`, `)`, `|`, `,`, `=` or `:=`.
    Mark(&'static str),
}

pub(super) enum Piece<'a> {
    Text(&'a str),
    Action { line: usize, tokens: Vec<Token<'a>> },
}

pub(super) fn pieces(source: &str) -> Result<Vec<Piece<'_>>, Fault> {
    let (mut pieces, mut rest, mut line, mut room) = (Vec::new(), source, 1, MAX_TOKENS);
    while let Some((text, inside)) = rest.split_once("{{") {
        line += text.matches('\n').count();
        let trimmed = inside.strip_prefix('-').and_then(|inside| inside.strip_prefix(SPACE));
        pieces.push(Piece::Text(if trimmed.is_some() { text.trim_end_matches(SPACE) } else { text }));
        rest = trimmed.unwrap_or(inside);
        if let Some(comment) = rest.strip_prefix("/*") {
            let after = comment.split_once("*/").and_then(|(_, after)| close(after));
            rest = after.ok_or_else(|| Fault::at(line, "a comment must end with */}}"))?;
        } else {
            let tokens = action(&mut rest, &mut room).map_err(|what| Fault::at(line, what))?;
            pieces.push(Piece::Action { line, tokens });
        }
        line += before(inside, rest).matches('\n').count();
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

/// The part of `whole` that precedes its end, `rest`.
pub(super) fn before<'a>(whole: &'a str, rest: &str) -> &'a str {
    whole.get(..whole.len().saturating_sub(rest.len())).unwrap_or_default()
}

/// Takes from the front of `rest` what satisfies `belongs`.
pub(super) fn take<'a>(rest: &mut &'a str, belongs: impl Fn(char) -> bool) -> &'a str {
    let whole = *rest;
    *rest = whole.trim_start_matches(belongs);
    before(whole, rest)
}

/// What follows an action, if `rest` begins with its end.
fn close(rest: &str) -> Option<&str> {
    let trimming = || Some(rest.strip_prefix(SPACE)?.strip_prefix("-}}")?.trim_start_matches(SPACE));
    rest.strip_prefix("}}").or_else(trimming)
}

fn action<'a>(rest: &mut &'a str, room: &mut usize) -> Result<Vec<Token<'a>>, String> {
    let (mut tokens, mut follows_term) = (Vec::new(), false);
    loop {
        if let Some(after) = close(rest) {
            *rest = after;
            return Ok(tokens);
        }
        if let Some(after) = rest.strip_prefix(SPACE) {
            (*rest, follows_term) = (after, false);
            continue;
        }
        *room = room.checked_sub(1).ok_or(format!("the actions have more than {MAX_TOKENS} parts"))?;
        let token = token(rest)?;
        tokens.extend((matches!(token, Token::Field(_)) && !follows_term).then_some(Token::Dot));
        follows_term = matches!(token, Token::Variable(_) | Token::Field(_) | Token::Mark(")"));
        tokens.push(token);
    }
}

fn token<'a>(rest: &mut &'a str) -> Result<Token<'a>, String> {
    let is_in_name = |next: char| next.is_alphanumeric() || next == '_';
    for mark in ["(", ")", "|", ",", "=", ":="] {
        if let Some(after) = rest.strip_prefix(mark) {
            *rest = after;
            return Ok(Token::Mark(mark));
        }
    }
    let (start, mut characters) = (*rest, rest.chars());
    let first = characters.next().ok_or("{{ is never closed")?;
    *rest = characters.as_str();
    if first == '"' {
        return string(rest)
            .map(|text| Token::Literal(text.as_str().into()))
            .ok_or("a quoted string is malformed".into());
    }
    if first == '`' {
        let (text, after) = rest.split_once('`').ok_or("a raw string is never closed")?;
        *rest = after;
        return Ok(Token::Literal(text.replace('\r', "").as_str().into()));
    }
    let is_number = first.is_ascii_digit() || matches!(first, '-' | '+');
    let tail = take(rest, |next| is_in_name(next) || (is_number && next == '.'));
    Ok(match (first, before(start, rest)) {
        (_, ".") => Token::Dot,
        ('.', _) => Token::Field(tail),
        ('$', name) => Token::Variable(name),
        (_, "true") => Token::Literal(Value::Flag(true)),
        (_, "false") => Token::Literal(Value::Flag(false)),
        (_, "nil") => Token::Literal(Value::Nil),
        (_, digits) if is_number => {
            let number = digits.parse().map_err(|_| format!("{} is not a whole decimal number", quoted(digits)))?;
            Token::Literal(Value::Number(number))
        }
        (_, word) if is_in_name(first) => Token::Word(word),
        _ => return Err(format!("{first:?} does not belong between {{{{ and }}}}")),
    })
}

/// After the opening quote.
fn string(rest: &mut &str) -> Option<String> {
    let (mut text, mut characters) = (String::new(), rest.chars());
    loop {
        text.push(match characters.next().filter(|&next| next != '\n')? {
            '"' => break,
            '\\' => match characters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                same @ ('"' | '\\') => same,
                code @ ('x' | 'u' | 'U') => {
                    let length = if code == 'x' {
                        2
                    } else if code == 'u' {
                        4
                    } else {
                        8
                    };
                    let digits: String = characters.by_ref().take(length).collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                _ => return None,
            },
            other => other,
        });
    }
    *rest = characters.as_str();
    Some(text)
}
