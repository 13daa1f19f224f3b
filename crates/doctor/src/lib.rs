//! Says why login is down. `read` turns any input into statements, `rules` turns those into timed evidence, `diagnosis`
//! weighs it on the operator's dependency graph, and `report` shows the result.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod cause;
mod clearing;
mod diagnosis;
mod evidence;
mod read;
mod report;
mod rules;
mod time;

pub use evidence::Evidence;
pub use read::{Unreadable, ask_for_storage_fault, read_cluster, read_path, read_stream};
pub use report::{Report, Verdict};

/// A pattern that is compiled on first use. Each is a literal that the tests exercise.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| $crate::compile($source));
        &*PATTERN
    }};
}
pub(crate) use pattern;

#[expect(clippy::expect_used, reason = "patterns are part of the source, never input")]
fn compile(source: &str) -> regex::Regex {
    // Unicode's word boundaries would make every search many times slower.
    regex::Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("a pattern in the source is valid")
}

#[cfg(test)]
mod tests;
