//! Membership of a group for a time: who may ask for it, give it and end it. `groups` applies it to tokens.

mod closing;
mod commands;
mod listing;
mod rights;

pub(crate) use closing::keep_closing;
pub use commands::{approve, create, deny, end};
pub(crate) use listing::describe;
pub use listing::list;
