//! One replica: it wires the issuer, the API server and the gateway to the identity core, each on its own listener, and
//! swaps in each new bundle.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod bundles;
mod chat;
mod health;
mod http2;
mod hub_client;
mod listener;
mod metrics;
mod proxy_protocol;
mod rare_warning;
mod routes;
mod serve;
mod storage_probe;
mod telemetry;
mod timeouts;

pub use serve::{Addresses, Config, Error, serve};
