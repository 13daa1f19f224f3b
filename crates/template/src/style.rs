//! Scans the start of a piece of CSS, to find the context in which the next value appears.

use crate::scan::{skip_past_unescaped, take_char, take_prefix};

const URL_START: &str = "url(";

pub(crate) enum StyleContext<'a> {
    Code,
    String,
    /// Holds the part of the URL that has been written.
    Url(&'a str),
    Comment,
}

/// Returns the context at the end of the text.
pub(crate) fn style_context(mut rest: &str) -> StyleContext<'_> {
    loop {
        if let Some(comment) = rest.strip_prefix("/*") {
            let Some((_, after)) = comment.split_once("*/") else { return StyleContext::Comment };
            rest = after;
        } else if let Some((start, after)) = rest.split_at_checked(URL_START.len())
            && start.eq_ignore_ascii_case(URL_START)
        {
            rest = after.trim_start();
            let end = take_quote(&mut rest).unwrap_or(")");
            let url = rest;
            if skip_past_unescaped(&mut rest, &[end]).is_none() {
                return StyleContext::Url(url);
            }
        } else if let Some(quote) = take_quote(&mut rest) {
            if skip_past_unescaped(&mut rest, &[quote]).is_none() {
                return StyleContext::String;
            }
        } else if take_char(&mut rest).is_none() {
            return StyleContext::Code;
        }
    }
}

fn take_quote(rest: &mut &str) -> Option<&'static str> {
    ["\"", "'"].into_iter().find(|quote| take_prefix(rest, quote))
}
