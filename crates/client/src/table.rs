//! Lines up text in columns, with each row on one line whatever its cells hold.

use crate::terminal::plain;
use anyhow::Result;
use std::io::Write;
use tabwriter::TabWriter;

const COLUMN_GAP: usize = 3;
const EMPTY_CELL: &str = "-";

#[derive(Default)]
pub struct Table {
    /// Each line holds one row's cells, with tabs between them.
    lines: Vec<String>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self { lines: vec![headings.join("\t")] }
    }

    pub fn row(&mut self, cells: &[&str]) {
        let cells = cells.iter().map(|cell| if cell.is_empty() { EMPTY_CELL.to_owned() } else { plain(cell) });
        self.lines.push(cells.collect::<Vec<_>>().join("\t"));
    }

    /// Adds a label with its value, to a table without headings.
    pub fn field(&mut self, label: &str, value: &str) {
        self.row(&[&format!("{label}:"), value]);
    }

    /// Adds a label with each of its values on a line of its own.
    pub fn fields(&mut self, label: &str, values: impl IntoIterator<Item = String>) {
        let mut values = values.into_iter();
        self.field(label, &values.next().unwrap_or_default());
        self.lines.extend(values.map(|value| format!("\t{}", plain(&value))));
    }

    /// The text has no final line ending.
    pub fn render(&self) -> Result<String> {
        let mut writer = TabWriter::new(Vec::new()).padding(COLUMN_GAP);
        writer.write_all(self.lines.join("\n").as_bytes())?;
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_one_line_and_the_columns_line_up() {
        let mut table = Table::new(&["NAME", "REASON", "BY"]);
        table.row(&["日本語", "a\nb\tc", "alice"]);
        table.row(&["bob", "", "\u{1b}[2J\u{202e}"]);
        let expected = "NAME     REASON   BY\n日本語   a b c    alice\nbob      -        \\u001b[2J\\u202e";
        assert_eq!(table.render().unwrap(), expected);
    }

    #[test]
    fn a_field_can_have_several_values_or_none() {
        let mut table = Table::default();
        table.fields("Groups", ["a".to_owned(), "b\nc".to_owned()]);
        table.fields("Roles", []);
        assert_eq!(table.render().unwrap(), "Groups:   a\n          b c\nRoles:    -");
    }
}
