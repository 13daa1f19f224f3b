//! Asks providers whether the accounts behind tokens may still log in, and for their groups.
//!
//! Only a provider's own "no" ends anything. An outage does not.

mod by_token;
mod directory;
mod renewal;
mod round;
mod schedule;
mod session;

pub(crate) use renewal::{open_renewal, seal_renewal};
pub use schedule::run;
pub(crate) use session::session_account;
