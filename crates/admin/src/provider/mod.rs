//! `portcullis provider`, which edits one identity provider and leaves the others.
//!
//! `add` gets a provider from `flags` or from a `file`, and the Secrets and ConfigMaps that it needs from `references`.
//! The edits of the list itself are in `portcullis_api::login_settings`, because the console makes them too.

mod add;
mod command;
mod file;
mod flags;
mod list;
mod references;
mod remove;
mod settings;
mod trial;

pub use command::{ProviderOptions, run};
