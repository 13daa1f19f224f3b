//! Helpers for reading text from the front. `rest` is the part that has not been read yet, and they move it forward.

/// Returns the part of `whole` that has been read. `rest` must be the end of `whole`.
pub(crate) fn consumed<'a>(whole: &'a str, rest: &str) -> &'a str {
    whole.get(..whole.len().saturating_sub(rest.len())).unwrap_or_default()
}

pub(crate) fn take_while<'a>(rest: &mut &'a str, predicate: impl Fn(char) -> bool) -> &'a str {
    let whole = *rest;
    *rest = whole.trim_start_matches(predicate);
    consumed(whole, rest)
}

pub(crate) fn take_char(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    let first = characters.next();
    *rest = characters.as_str();
    first
}

/// Skips `prefix` if it comes next, and returns whether it did.
pub(crate) fn take_prefix(rest: &mut &str, prefix: &str) -> bool {
    let Some(after) = rest.strip_prefix(prefix) else { return false };
    *rest = after;
    true
}

/// Skips past the first of `ends` that no backslash escapes, and returns it. Returns `None` if there is none.
pub(crate) fn skip_past_unescaped(rest: &mut &str, ends: &[&'static str]) -> Option<&'static str> {
    loop {
        for &end in ends {
            if take_prefix(rest, end) {
                return Some(end);
            }
        }
        if take_char(rest)? == '\\' {
            take_char(rest);
        }
    }
}
