//! The stored part of the audit log: 90 days of changes, and each person's recent logins.
//!
//! A replica writes what it has gathered as one new record, a batch, so writers never conflict. When batches pile up,
//! a replica folds them into one record for each day's changes and a fixed number of records for logins. Those have
//! limits, so the whole has one. Readers take the union of all records, so an entry may be in two.

mod fold;
mod query;
mod store;

pub(crate) use fold::BATCH_PREFIX;
pub(crate) use query::{last_logins, recent_logins};
pub use query::{query, report};
pub(crate) use store::keep_storing;
pub use store::store_all;

const KEPT_SECONDS: i64 = 90 * 24 * 60 * 60;
