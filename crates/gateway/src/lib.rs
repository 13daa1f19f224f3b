//! The address that people log in to: the well-known document, a check of our tokens, and a proxy for the rest.
//!
//! kube-apiserver may be private, so only requests with a token of ours reach it, unless the admin has opted in to
//! more.
//!
//! Unless it impersonates, the gateway adds no authority. It passes on the caller's own token, at most marked with a
//! digest of their groups. So a request that slips past its check is still judged by kube-apiserver, only with that
//! server's cache delay.
//!
//! It also answers the few OpenShift APIs that `oc` and oauth-proxy need, on a cluster that lacks them.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod api_groups;
mod attributes;
mod gateway;
mod impersonation;
mod impersonation_headers;
mod impersonation_rights;
mod impersonation_token;
#[cfg(test)]
mod limits;
mod openshift;
mod proxy;
mod readiness;
mod request_log;
mod router;
mod streams;
#[cfg(test)]
mod testing;
mod tokens;
mod upstream;
mod watch_pool;

pub use gateway::Gateway;
