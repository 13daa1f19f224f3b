//! The dependency graph, and the conditions that follow from findings about it. Pure: no I/O, and the clock is an
//! argument.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod chart;
mod graph;
mod heartbeat;
mod nodes;
pub mod pods;
mod state;
mod storage;
mod summary;
mod verdict;

pub use chart::{ChartNode, chart};
pub use graph::{Component, Finding};
pub use heartbeat::Heartbeat;
pub use state::{LoginState, warnings};
pub use summary::{condition, headline, unmanaged, why_not_converged};
pub use verdict::{CLAIM_IGNORED, LINES_SKIPPED, Onsets, PROVIDER_DOWN, SETTING_TIDIED, Survey, TOLERATED, Verdict};

#[cfg(test)]
mod tests;
