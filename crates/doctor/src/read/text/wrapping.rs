//! Puts together the lines of a message that was wrapped.

use crate::pattern::pattern;
use crate::read::escapes::unescape;
use crate::rules;
use std::ops::Range;

const MAX_LINES: usize = 6;
/// The widths at which terminals and mail programs wrap lines.
const WRAP_WIDTHS: Range<usize> = 40..320;

pub(super) struct Message {
    pub first_line: usize,
    pub text: String,
}

/// Whether the line cannot continue the one before. That is so if it is blank, or if it starts like a prompt, a
/// command, an error, an entry of a log or an operator's clause.
fn starts_a_message(line: &str) -> bool {
    let start = pattern!(
        r"^\s*($|[\[$#>{]|(oc|kubectl) |[Ee]rror[: ]|level=|time=|[0-9]{4}[-/]|[IWEF][0-9]{4} |[a-z_]+\.go:[0-9]+|[A-Z]{4,} |[A-Z][A-Za-z_]+(Degraded|Available|Progressing): )"
    );
    start.is_match(line)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// An error that is held back until it is known whether the next line goes on with it.
pub(super) struct PendingError {
    pub message: Message,
    line_count: usize,
}

impl PendingError {
    /// Returns `None` for a line that does not look like an error.
    pub fn begin(number: usize, line: &str) -> Option<Self> {
        let looks_like_error = pattern!(r"[Ee]rror|[Ff]ailed|[Uu]nable to |(Degraded|Available):").is_match(line);
        looks_like_error.then(|| Self { message: Message { first_line: number, text: line.to_owned() }, line_count: 1 })
    }

    /// Adds the line and returns true, if it is indented further or the text so far ends in a backslash. Two
    /// lines that are each a sign stay apart.
    pub fn extend(&mut self, number: usize, line: &str) -> bool {
        let Message { first_line, text } = &mut self.message;
        let content = line.trim_start();
        let breaks_off = text.ends_with('\\');
        let is_row = content.contains("   ");
        // Lines that end in a bare carriage return share one number.
        let is_next_line = number <= *first_line + self.line_count && self.line_count < MAX_LINES;
        if !is_next_line || is_row || starts_a_message(line) || !(breaks_off || indent(line) > indent(text)) {
            return false;
        }
        if !breaks_off && rules::has_sign(&unescape(text)) && rules::has_sign(&unescape(content)) {
            return false;
        }
        if breaks_off {
            text.pop();
        } else {
            text.push(' ');
        }
        text.push_str(content);
        self.line_count += 1;
        true
    }
}

/// The last few lines that no rule knew, while they may be pieces of one message.
#[derive(Default)]
pub(super) struct UnmatchedLines(Vec<Message>);

impl UnmatchedLines {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Returns the message that `line` completes, if the pieces hold a sign together.
    pub fn add(&mut self, number: usize, line: &str) -> Option<Message> {
        if starts_a_message(line) || self.0.len() == MAX_LINES {
            self.clear();
        }
        self.0.push(Message { first_line: number, text: line.trim().to_owned() });
        let whole = self.joined();
        if whole.is_some() || !WRAP_WIDTHS.contains(&line.len()) {
            self.clear();
        }
        whole
    }

    fn joined(&self) -> Option<Message> {
        let [first, _, ..] = self.0.as_slice() else { return None };
        let pieces: Vec<&str> = self.0.iter().map(|piece| piece.text.as_str()).collect();
        // A mail program wraps between words, and a terminal wraps anywhere.
        let text = [pieces.join(" "), pieces.concat()].into_iter().find(|text| rules::has_sign(&unescape(text)))?;
        Some(Message { first_line: first.first_line, text })
    }
}
