//! Fills the snapshot. The planner says what it wants watched and probed, and nothing else is read.

mod canary;
mod observer;
mod probe;
mod target;
mod watch;

pub(crate) use observer::{Observer, environment};
pub use probe::probe_once;
