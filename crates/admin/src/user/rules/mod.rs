//! The decisions of the user commands, as plain functions that do no I/O and print nothing.

pub(super) mod new_account;
pub(super) mod passwords;
pub(super) mod release;
pub(super) mod removal;
