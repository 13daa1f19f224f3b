//! The error that parsing, rendering and checking a template return.

use std::fmt;

const MAX_QUOTED_CHARACTERS: usize = 40;

/// What is wrong with a template. The message may quote a name from the template, but never a value that it was given.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Fault {
    line: Option<usize>,
    message: String,
}

impl Fault {
    pub(crate) fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    pub(crate) fn without_line(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        formatter.write_str(&self.message)
    }
}

/// Shortens, escapes and quotes a name from the template, so that it is safe in a status message.
pub(crate) fn quoted(name: &str) -> String {
    let shortened: String = name.chars().take(MAX_QUOTED_CHARACTERS).collect();
    format!("{shortened:?}")
}
