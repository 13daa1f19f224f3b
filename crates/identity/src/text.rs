//! Free text that people give, such as reasons and the names of factors.

use crate::error::Error;
use portcullis_api::names;

pub(crate) const MAX_REASON_CHARACTERS: usize = 300;

/// Returns the text on one line, and without the characters that steer a terminal or turn other text around.
pub(crate) fn one_line(text: &str) -> String {
    let is_separator = |character: char| {
        character.is_whitespace()
            || character.is_control()
            || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.split(is_separator).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// `what` names the text in the error, as in "the reason".
pub(crate) fn checked(what: &str, text: &str, max_characters: usize) -> Result<String, Error> {
    let line = one_line(text);
    if line.chars().count() > max_characters {
        return Err(Error::Malformed(format!("{what} must be at most {max_characters} characters long")));
    }
    Ok(line)
}

pub(crate) fn reason(text: &str) -> Result<String, Error> {
    checked("the reason", text, MAX_REASON_CHARACTERS)
}

/// What cannot be a name stays out of the audit log.
pub(crate) fn if_name(typed: &str) -> &str {
    if names::path_segment(typed).is_ok() { typed } else { "" }
}

/// Whether any of `fields` contains `search`, in any case.
pub(crate) fn matches<'a>(search: &str, mut fields: impl Iterator<Item = &'a str>) -> bool {
    let search = search.trim().to_lowercase();
    search.is_empty() || fields.any(|field| field.to_lowercase().contains(&search))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_one_line_of_bounded_length() {
        assert_eq!(reason(" fix\r\n\tthe \u{1b}[2Jdisk\u{202e} ").unwrap(), "fix the [2Jdisk");
        assert!(reason(&"é".repeat(MAX_REASON_CHARACTERS)).is_ok());
        assert!(reason(&"é".repeat(MAX_REASON_CHARACTERS + 1)).is_err());
    }
}
