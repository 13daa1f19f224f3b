//! Compiled tables of rules.

use crate::cause::Cause;
use crate::pattern::compile;
use crate::severity::Severity;
use regex::Regex;

/// What a rule has found in a clause.
pub(super) struct Sign {
    pub cause: Cause,
    pub severity: Severity,
    /// The byte of the clause at which the rule matched.
    pub match_start: usize,
}

/// Patterns in order, each with what a match means.
pub(super) struct Table<T>(Vec<(T, Regex)>);

impl<T: Copy> Table<T> {
    pub fn new(rules: impl IntoIterator<Item = (T, &'static str)>) -> Self {
        Self(rules.into_iter().map(|(meaning, pattern)| (meaning, compile_rule(pattern))).collect())
    }

    /// Returns the meaning of each rule that matches, and the byte at which it does.
    pub fn matches(&self, text: &str) -> impl Iterator<Item = (T, usize)> {
        self.0.iter().filter_map(move |(meaning, pattern)| Some((*meaning, pattern.find(text)?.start())))
    }
}

/// A rule ignores case. Its classes of characters are restricted to ASCII, which keeps the automata small.
pub(super) fn compile_rule(pattern: &str) -> Regex {
    let ascii = pattern
        .replace(r"\d", "[0-9]")
        .replace(r"\w", "[0-9A-Za-z_]")
        .replace(r"\W", "[^0-9A-Za-z_]")
        .replace(r"\S", "[^ ]");
    compile(&format!("(?i){ascii}"))
}
