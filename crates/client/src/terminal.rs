//! What every command prints with.

use anyhow::Result;
use serde::Serialize;
use std::io::Write;

const MAX_QUOTED_CHARACTERS: usize = 600;

/// The values of `--output`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

impl Output {
    /// Prints a command's result in this form.
    pub fn print(self, json: &impl Serialize, text: impl AsRef<str>) -> Result<()> {
        match self {
            Self::Json => say_json(json)?,
            Self::Text => say(text),
        }
        Ok(())
    }
}

/// Prints a result on standard output. Unlike `println!`, this does not panic on a closed pipe.
pub fn say(text: impl AsRef<str>) {
    writeln!(std::io::stdout(), "{}", without_control_characters(text.as_ref())).ok();
}

/// Prints one line of JSON. What could disturb a terminal is escaped, so a program still reads the exact text.
pub fn say_json(value: &impl Serialize) -> Result<()> {
    say(escape(&serde_json::to_string(value)?, char::is_control));
    Ok(())
}

/// Prints progress, a warning or an error on standard error.
pub fn note(text: impl AsRef<str>) {
    writeln!(std::io::stderr(), "{}", without_control_characters(text.as_ref())).ok();
}

/// Makes a name or a reason fit for one line or one cell. Nothing is cut, and what would be invisible is shown.
pub fn plain(text: &str) -> String {
    let text = text.replace(char::is_whitespace, " ");
    escape(&text, |character| character.is_control() || changes_layout(character))
}

/// Text from the cluster must not be able to send escape sequences to the terminal, or to reorder a line.
pub(crate) fn without_control_characters(text: &str) -> String {
    escape(&text.replace(|character: char| character.is_control() && character != '\n', " "), changes_layout)
}

/// Makes text from a server fit to be quoted inside one line of ours.
pub(crate) fn one_line(text: &str) -> String {
    let text = without_control_characters(text);
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").chars().take(MAX_QUOTED_CHARACTERS).collect()
}

/// These are Unicode's bidirectional controls, and its line and paragraph separators.
fn changes_layout(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The escapes are JSON's, so JSON that passes through here keeps its meaning.
fn escape(text: &str, is_unsafe: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\r\n\tb\u{1b}[2J\u{9b}\u{202e}\u{2028}é";

    #[test]
    fn a_persons_text_stays_on_one_line_and_hides_nothing() {
        assert_eq!(plain(HOSTILE), r"a   b\u001b[2J\u009b\u202e é");
    }

    #[test]
    fn printed_json_holds_no_control_and_reads_back_exactly() {
        let json = serde_json::to_string(HOSTILE).unwrap();
        let printed = without_control_characters(&escape(&json, char::is_control));
        assert!(!printed.contains(|character: char| character.is_control() || changes_layout(character)));
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), HOSTILE);
    }
}
