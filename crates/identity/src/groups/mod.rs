//! Which Groups a user is in.
//!
//! A Group has one owner. A provider changes only those that carry its annotation, which they get when the provider
//! makes them, or when an admin hands them over.

mod membership;
mod sync;

pub(crate) use membership::groups_in_force;
pub use sync::describe_ignored_claims;
pub(crate) use sync::{check_count, remove_lapsed_members, sync};
