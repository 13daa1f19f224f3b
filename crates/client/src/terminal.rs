//! What every command prints with.

use std::io::Write;

const MAX_QUOTED_CHARACTERS: usize = 600;

/// The values of `--output`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

/// Prints a result on standard output. Unlike `println!`, this does not panic on a closed pipe.
pub fn say(text: impl AsRef<str>) {
    writeln!(std::io::stdout(), "{}", without_control_characters(text.as_ref())).ok();
}

/// Prints progress, a warning or an error on standard error.
pub fn note(text: impl AsRef<str>) {
    writeln!(std::io::stderr(), "{}", without_control_characters(text.as_ref())).ok();
}

/// Text from the cluster must not be able to send escape sequences to the terminal.
pub(crate) fn without_control_characters(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', " ")
}

/// Makes text from a server fit to be quoted inside one line of ours.
pub(crate) fn one_line(text: &str) -> String {
    let text = without_control_characters(text);
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").chars().take(MAX_QUOTED_CHARACTERS).collect()
}
