//! `portcullis user`.
//!
//! An account is a line in an HTPasswd provider's password file. Its Identity maps it to a User, and rights are bound to
//! the User's name. The decisions are in `rules`, and the other modules read, write and print.

mod add;
mod bindings;
mod command;
mod context;
mod list;
mod options;
mod passwd;
mod password;
mod provider;
mod records;
mod release;
mod remove;
mod rights;
mod rollout;
mod rules;

pub use command::{UserOptions, run};
