//! The provider for OpenID Connect, which GitLab and Google also use.
//!
//! `settings` builds an [`OpenId`]. `browser` and `password` are the two ways to get tokens at a login, and `provider`
//! probes and refreshes. They all use `relying_party`, which verifies the tokens and reads the account from them.

mod browser;
mod claims;
mod discovery;
mod graph;
mod id_token;
mod password;
mod password_support;
mod provider;
mod relying_party;
mod settings;
mod vendor;
mod workload_keys;

pub(super) use relying_party::OpenId;
pub use workload_keys::WorkloadKeys;
