//! Scans the start of a piece of JavaScript, to find the context in which the next value appears.

use crate::scan::{consumed, skip_past_unescaped, take_char, take_while};

/// After one of these words, a `/` starts a regular expression and is not a division.
const KEYWORDS: [&str; 10] = ["case", "delete", "do", "else", "in", "instanceof", "return", "throw", "typeof", "void"];
const LINE_ENDS: [char; 4] = ['\n', '\r', '\u{2028}', '\u{2029}'];

#[derive(Debug, PartialEq)]
pub(crate) enum ScriptContext {
    Code,
    /// A string or a template literal.
    String,
    RegularExpression,
    Comment,
}

enum Brace {
    /// A `{` in code.
    Plain,
    /// The `${` in a template literal. Its `}` returns to that literal.
    Substitution,
}

struct Scanner<'a> {
    rest: &'a str,
    open_braces: Vec<Brace>,
    /// Whether the previous token ended a value. If so, a `/` is a division.
    follows_value: bool,
}

/// Returns the context at the end of `script`.
pub(crate) fn script_context(script: &str) -> ScriptContext {
    let mut scanner = Scanner { rest: script, open_braces: Vec::new(), follows_value: false };
    loop {
        if let Err(context) = scanner.skip_token() {
            return context;
        }
    }
}

impl Scanner<'_> {
    /// Skips one token or comment. If the script ends first, the error is the context in which it ends.
    fn skip_token(&mut self) -> Result<(), ScriptContext> {
        self.rest = self.rest.trim_start();
        if let Some(comment) = self.rest.strip_prefix("/*") {
            (_, self.rest) = comment.split_once("*/").ok_or(ScriptContext::Comment)?;
            return Ok(());
        }
        if self.rest.starts_with("//") || self.rest.starts_with("<!--") {
            (_, self.rest) = self.rest.split_once(LINE_ENDS).ok_or(ScriptContext::Comment)?;
            return Ok(());
        }

        let start = self.rest;
        let first = take_char(&mut self.rest).ok_or(ScriptContext::Code)?;
        self.follows_value = match first {
            '"' | '\'' => {
                let quote = if first == '"' { "\"" } else { "'" };
                skip_past_unescaped(&mut self.rest, &[quote]).ok_or(ScriptContext::String)?;
                true
            }
            '`' => self.skip_template_literal()?,
            '{' => {
                self.open_braces.push(Brace::Plain);
                false
            }
            '}' => match self.open_braces.pop() {
                Some(Brace::Substitution) => self.skip_template_literal()?,
                Some(Brace::Plain) | None => false,
            },
            '/' if !self.follows_value => {
                self.skip_regular_expression().ok_or(ScriptContext::RegularExpression)?;
                true
            }
            // An even number of signs is `++` or `--`, which ends a value. An odd number ends in an operator.
            '+' | '-' => {
                take_while(&mut self.rest, |next| next == first);
                consumed(start, self.rest).len().is_multiple_of(2)
            }
            ')' | ']' => true,
            _ if is_word_character(first) => {
                take_while(&mut self.rest, is_word_character);
                !KEYWORDS.contains(&consumed(start, self.rest))
            }
            _ => false,
        };
        Ok(())
    }

    /// Skips past the end of a template literal, or past its next `${`. Returns whether the literal has ended.
    fn skip_template_literal(&mut self) -> Result<bool, ScriptContext> {
        let end = skip_past_unescaped(&mut self.rest, &["`", "${"]).ok_or(ScriptContext::String)?;
        if end == "${" {
            self.open_braces.push(Brace::Substitution);
        }
        Ok(end == "`")
    }

    fn skip_regular_expression(&mut self) -> Option<()> {
        // A `/` inside a character class does not end the expression.
        while skip_past_unescaped(&mut self.rest, &["/", "["])? == "[" {
            skip_past_unescaped(&mut self.rest, &["]"])?;
        }
        Some(())
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}
