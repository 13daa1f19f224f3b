//! Ends access. A token lives no longer than the account, password, provider, client or consent that it came from.
//!
//! A review refuses such a token at once. Deleting it too means that a name or a password that comes back revives none.

mod prune;
mod reasons;
mod revoke;
mod sweep;

pub(crate) use prune::keep_pruning;
pub(crate) use reasons::{client_exists, ending_of_login};
pub(crate) use revoke::{revoke_token, revoke_where};
pub(crate) use sweep::keep_sweeping;
