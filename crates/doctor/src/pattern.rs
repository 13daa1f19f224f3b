//! Regular expressions that are written in the source.

use regex::Regex;

/// A regular expression that is compiled on first use. Each is a literal that the tests exercise.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::pattern::compile($source));
        &*PATTERN
    }};
}
pub(crate) use pattern;

#[expect(clippy::expect_used, reason = "patterns are part of the source, never input")]
pub(crate) fn compile(source: &str) -> Regex {
    // Unicode's word boundaries would make every search many times slower.
    Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("a pattern in the source is valid")
}

/// Returns the text of each group in the first match. Every group must take part in every match.
pub(crate) fn groups<'a, const N: usize>(pattern: &Regex, text: &'a str) -> Option<[&'a str; N]> {
    let (_, groups) = pattern.captures(text)?.extract();
    Some(groups)
}

/// Cuts `text` before every match of `pattern`, and returns the parts that are not blank.
pub(crate) fn split_before<'a>(text: &'a str, pattern: &Regex) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for found in pattern.find_iter(text) {
        parts.extend(text.get(start..found.start()));
        start = found.start();
    }
    parts.extend(text.get(start..));
    parts.retain(|part| !part.trim().is_empty());
    parts
}

/// Returns at most the first `bytes` bytes of `text`, without cutting a character in two.
pub(crate) fn start_of(text: &str, bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(bytes)).unwrap_or_default()
}
