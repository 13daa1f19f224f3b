//! `portcullis wait`, and the same wait for other commands.

mod command;
mod convergence;
mod freshness;

pub use command::{WaitOptions, run};
pub use convergence::{converge, heartbeat};
