//! What the three listeners of a replica share: the identity core, a client for kube-apiserver, and HTTP plumbing.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod attributes;
pub mod authn;
mod authorities;
pub mod authz;
pub mod body;
mod certificates;
mod cluster_client;
pub mod config_map;
mod connection;
mod created_name;
pub mod headers;
mod json;
#[cfg(test)]
mod limits;
mod params;
mod replica;
pub mod scopes;
mod status;

pub use attributes::{NonResourceAttributes, RequestAttributes, ResourceAttributes};
pub use certificates::Certificates;
pub use cluster_client::{BundleSource, ClusterClient};
pub use connection::{ConnectionPermit, Peer, source_address};
pub use created_name::CreatedName;
pub use json::drop_nulls;
pub use params::Params;
pub use replica::Replica;
pub use status::Status;
