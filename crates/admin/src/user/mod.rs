//! `portcullis user`.
//!
//! An account is a line in an HTPasswd provider's password file. Its Identity maps it to a User, and rights are bound to
//! the User's name. The rules are in [`portcullis_identity::accounts::admin`]. The modules here give them the Secrets
//! and the role bindings, ask for passwords, and print. What concerns a person of any provider, such as a suspension or
//! an invitation, is asked of the replicas.

mod add;
mod bindings;
mod cluster;
mod command;
mod context;
mod invite;
mod list;
mod options;
mod passwd;
mod password;
mod provider;
mod release;
mod remove;
pub(crate) mod rollout;
mod show;
mod state;
mod wording;

pub use command::{UserOptions, run};
