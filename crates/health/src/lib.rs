//! The dependency graph, and the conditions that follow from findings about it. Pure: no I/O, and the clock is an
//! argument.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod conditions;
mod graph;

pub use conditions::{Assessment, LINES_SKIPPED, Onsets, assess, why_not_converged};
pub use graph::{Component, Finding};
