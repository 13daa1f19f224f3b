//! Which Groups a user is in.
//!
//! A Group has one owner. A provider changes only those that carry its annotation, which they get when the provider
//! makes them, or when an admin hands them over.

mod membership;
mod of_login;
mod sync;

pub(crate) use membership::groups_in_force;
pub(crate) use of_login::{active_grants, first_end_of_grant, groups_of_token, groups_of_user, must_have_factor};
pub use sync::describe_ignored_claims;
pub(crate) use sync::{check_limits, has_other_owner, remove_lapsed_members, sort_claims, sync};
