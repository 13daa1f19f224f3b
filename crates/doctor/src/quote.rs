//! Text from the input, shortened and made safe to show.

use crate::redaction::redact;
use crate::source::Source;

pub(crate) const MAX_QUOTE_CHARACTERS: usize = 480;
const MAX_SNIPPET_CHARACTERS: usize = 140;
/// The quote of a long line starts this many bytes before the words that matched.
const CONTEXT_BYTES: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct Quote {
    pub source: Source,
    /// The text holds no secrets and no control characters.
    pub text: String,
    /// The byte in `text` at which the words that matched begin.
    match_start: usize,
}

impl Quote {
    /// Quotes the start of `text`.
    pub fn new(source: &Source, text: &str) -> Self {
        Self::around(source, text, 0)
    }

    /// Quotes the part of `text` that surrounds the byte at `match_start`.
    pub fn around(source: &Source, text: &str, match_start: usize) -> Self {
        // The text is redacted before it is cut, or the cut could separate a secret from the label that gives it away.
        let redacted = redact(text.trim());
        let match_start = match text.get(..match_start) {
            None | Some("") => 0,
            Some(before_match) => redact(before_match).len(),
        };
        let start = if redacted.len() > MAX_QUOTE_CHARACTERS {
            redacted.floor_char_boundary(match_start.saturating_sub(CONTEXT_BYTES))
        } else {
            0
        };
        Self {
            source: source.clone(),
            text: shorten(&redacted, start, MAX_QUOTE_CHARACTERS),
            match_start: match_start.saturating_sub(start),
        }
    }

    /// A shorter quote, for lists in which each entry has one line.
    pub fn snippet(&self) -> String {
        let start = if self.text.len() > MAX_SNIPPET_CHARACTERS {
            self.match_start.saturating_sub(MAX_SNIPPET_CHARACTERS / 2)
        } else {
            0
        };
        shorten(&self.text, self.text.floor_char_boundary(start), MAX_SNIPPET_CHARACTERS)
    }

    /// A message that is repeated differs only in its numbers, such as times, ports and counts.
    pub fn repeats(&self, other: &Self) -> bool {
        let is_kept = |character: &char| !character.is_ascii_digit();
        self.text.chars().filter(is_kept).eq(other.text.chars().filter(is_kept))
    }
}

/// Takes characters from the byte at `start` onward, and puts an ellipsis wherever text was left out.
fn shorten(text: &str, start: usize, max_characters: usize) -> String {
    let mut shortened = String::new();
    if start > 0 {
        shortened.push('…');
    }
    let mut characters = text.get(start..).unwrap_or_default().chars();
    shortened.extend(characters.by_ref().take(max_characters));
    if characters.next().is_some() {
        shortened.push('…');
    }
    shortened
}
