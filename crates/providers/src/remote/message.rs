//! Puts text that a provider sent into an error message.

const MAX_QUOTED_CHARACTERS: usize = 200;

/// Shortens, escapes and quotes the text, so that it is safe in a log or a status.
pub(super) fn quoted(text: &str) -> String {
    let shortened: String = text.chars().take(MAX_QUOTED_CHARACTERS).collect();
    format!("{shortened:?}")
}
