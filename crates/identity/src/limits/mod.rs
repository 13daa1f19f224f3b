//! Bounds on rate, concurrency and memory. They measure tokio's time, which a test can pause and move.

mod cache;
mod fair_share;
mod keyed_semaphore;
mod rate;
mod recent_values;
#[cfg(test)]
pub(crate) mod tests;
mod token_queue;

pub use cache::short_lived_cache;
pub use fair_share::{Claimant, FairShare, Place};
pub use keyed_semaphore::{KeyedSemaphore, Permit};
pub use portcullis_providers::{FairSemaphore, QueueRank};
pub(crate) use rate::{KeyedRateLimiter, RateLimiter};
pub(crate) use recent_values::RecentValues;
pub(crate) use token_queue::TokenQueue;
