//! Text of any kind: a paste, a log, or a file of objects.

mod document_line;
mod documents;
mod file;
mod lines;
mod plain_text;
mod tables;

pub(super) use file::{TextFile, read};
