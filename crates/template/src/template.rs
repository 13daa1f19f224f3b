//! A parsed template.

use crate::content::Content;
use crate::fault::Fault;
use crate::locale::Language;
use crate::tree::Tree;
use crate::value::Value;
use crate::{lex, parse, render};

pub struct Template(Tree);

impl Template {
    pub fn parse(source: &str) -> Result<Self, Fault> {
        let pieces = lex::lex(source)?;
        parse::parse(pieces).map(Self)
    }

    pub fn render(&self, content: &Content<'_>, language: Language) -> Result<String, Fault> {
        self.render_value(&content.to_value(language))
    }

    pub(crate) fn render_value(&self, data: &Value) -> Result<String, Fault> {
        render::render(&self.0, data)
    }
}
