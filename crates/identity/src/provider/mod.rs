//! The identity providers that are in force, and what this replica has learned about them.

mod history;
mod ignored_claims;
mod login_provider;

pub(crate) use history::{Ending, LoginOrigin, ProviderHistory, RemovedPassword};
pub use login_provider::LoginProvider;
pub(crate) use login_provider::LogsInAs;
