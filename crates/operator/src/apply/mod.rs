//! Carries out a plan. Every write is conditional on what the planner saw, so a stale view changes nothing.

mod events;
mod executor;
mod generate;
mod lease;

pub(crate) use executor::Executor;
pub use executor::write_failure;
pub use generate::generate;
pub use lease::LeaderElection;
