//! The local cluster: real etcd and kube-apiservers with Portcullis on them, all on loopback and under one folder.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release. The flags are public, so add to them,
//! and never change or remove one.

mod accounts;
mod actions;
mod aggregation;
mod balancer;
mod bootstrap;
mod control;
mod credentials;
mod folder;
mod layout;
mod processes;
mod supervisor;
mod tools;
mod up;
mod watch_cache;

pub use actions::{LocalAction, act};
pub use tools::provide as provide_tools;
pub use up::{UpOptions, up};
pub use watch_cache::watch_cache_sizes;
