//! An admin's own pages, written for OpenShift in the language of Go's `html/template`.
//!
//! `lex` and `parse` make a tree, and `run` walks it. `html` tells where in the page a value is about to land, and
//! `escape` keeps it text there. `pages` holds what each page is given, and what it must show.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod escape;
mod functions;
mod html;
mod lex;
mod locale;
mod pages;
mod parse;
mod run;
mod script;
#[cfg(test)]
mod tests;
mod value;

pub use locale::Language;
pub use pages::{Content, LoginForm, Page};

use std::collections::BTreeMap;
use std::fmt;

/// What is wrong with a template. It may quote a name from the template, and never a value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Fault {
    line: Option<usize>,
    what: String,
}

impl Fault {
    fn at(line: usize, what: impl Into<String>) -> Self {
        Self { line: Some(line), what: what.into() }
    }

    fn overall(what: impl Into<String>) -> Self {
        Self { line: None, what: what.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        formatter.write_str(&self.what)
    }
}

/// Fit for a status message.
fn quoted(name: &str) -> String {
    format!("{:?}", name.chars().take(40).collect::<String>())
}

pub struct Template {
    body: Vec<parse::Node>,
    defined: BTreeMap<String, Vec<parse::Node>>,
}

impl Template {
    pub fn parse(source: &str) -> Result<Self, Fault> {
        parse::template(lex::pieces(source)?)
    }

    pub fn render(&self, content: &Content<'_>, language: Language) -> Result<String, Fault> {
        run::render(self, &content.to_value(language))
    }
}
