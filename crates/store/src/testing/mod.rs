//! For tests only: a backend in memory, faults to put in front of any backend, and the contract that all must meet.

#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, reason = "this is how tests fail")]

pub mod contract;
mod faulty;
mod index;
mod memory;

pub use faulty::FaultyBackend;
pub use index::token;
pub use memory::MemoryBackend;
