//! For tests only: replicas of the core over a store in memory, with a clock that the test moves.
//!
//! Start with [`World`]. A test that uses it must run on tokio's paused time: `#[tokio::test(start_paused = true)]`.

#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, reason = "this is how tests fail")]

mod admin;
mod audit_log;
mod authenticator;
mod cluster;
pub mod network;
pub mod providers;
mod world;

pub use admin::{FakeAdminCluster, FakeFile};
pub use audit_log::AuditLog;
pub use authenticator::{SoftwarePasskey, totp_code};
pub use cluster::FakeCluster;
pub use world::{ISSUER, TestReplica, World, bundle, settings};
