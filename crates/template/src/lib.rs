//! An admin's custom login pages. They are written for OpenShift, in the language of Go's `html/template`.
//!
//! `lex` and `parse` turn the source into a `tree`, and `render` walks that. Before a value is written, `html`,
//! `script` and `style` work out its context in the page, and `escape` escapes it for that context. `content` has the
//! values that each page is given, and `pages` checks that a page shows the ones that people need.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod content;
mod escape;
mod fault;
mod functions;
mod html;
mod lex;
#[cfg(test)]
mod limits;
mod locale;
mod pages;
mod parse;
mod render;
mod scan;
mod script;
mod style;
mod template;
#[cfg(test)]
mod tests;
mod tree;
mod value;

pub use content::{Content, LoginForm};
pub use fault::Fault;
pub use locale::Language;
pub use pages::Page;
pub use template::Template;
