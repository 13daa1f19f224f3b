//! A live cluster. Doctor only reads from it, and a read that fails becomes a warning in the report.

mod cluster;
#[cfg(test)]
mod limit_tests;
mod probes;
mod requests;

pub use cluster::{ask_for_storage_fault, read_cluster};
