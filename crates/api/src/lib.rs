//! Resource types, their validation, and the CRDs generated from them. This crate does no I/O.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

pub mod access_grant;
pub mod access_settings;
pub mod account;
pub mod bundle;
pub mod chat_webhook;
pub mod clusters;
pub mod config;
pub mod crd;
mod defaults;
pub mod duration;
pub mod history;
pub mod hosted;
pub mod installation;
pub mod json;
pub mod kinds;
#[cfg(test)]
mod limits;
pub mod link;
pub mod login_method;
pub mod login_settings;
pub mod members;
pub mod meta;
pub mod names;
pub mod network;
pub mod oauth;
mod object;
mod origin;
pub mod people;
pub mod platform;
pub mod private;
pub mod process_settings;
pub mod provider;
pub mod provider_options;
pub mod provider_trial;
pub mod redirect;
pub mod replica;
pub mod schema;
pub mod scope;
mod secret;
pub mod status;
pub mod token_exchange;
pub mod unknown_fields;
pub mod user;
pub mod user_state;
pub mod validate;
pub mod webhook;
pub mod well_known;
mod workload;
pub mod workload_identity;

pub use object::{Kind, Object, Parties, Resource};
pub use secret::Secret;
