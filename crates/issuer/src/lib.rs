//! The issuer: OAuth and OpenID endpoints, the pages that people see, and the console.
//!
//! A handler reads a request, calls a rule in `portcullis_identity`, and writes the answer. It decides nothing about
//! who someone is. Files follow the endpoints, and `router` lists them.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod account;
mod authenticate;
mod authorize;
mod authorize_params;
mod callback;
mod client_auth;
mod consent;
mod console;
mod cookies;
mod custom_pages;
mod device;
mod hub_login;
mod invitation;
mod link;
mod login_command;
mod login_form;
mod logout;
mod openid;
mod pages;
mod passkeys;
mod paths;
mod provider_choice;
mod provider_trial;
mod qr;
mod request;
mod response;
mod revocation;
mod router;
mod scope_descriptions;
mod second_step;
mod state;
#[cfg(test)]
mod tests;
mod token;
mod token_pages;
mod uncancelled;

pub use router::router;
pub use state::{ClusterApi, Issuer};
