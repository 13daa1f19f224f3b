//! Records, and the index that answers reads, over a [`Backend`]: the cluster, or memory in tests.
//!
//! Every object is one record of one CRD, so a single watch delivers all changes in the order that they happened. A
//! token is never seen before its User, nor a revocation after what followed it. The `watcher` module owns that watch,
//! and is the index's only writer.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod backend;
#[cfg(feature = "cluster")]
pub mod bindings;
#[cfg(feature = "cluster")]
mod cluster;
mod error;
mod index;
mod index_lock;
mod large_groups;
mod provider_annotation;
mod record;
mod records;
mod store;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod tokens;
mod watcher;

pub use backend::Backend;
#[cfg(feature = "cluster")]
pub use cluster::{ClusterBackend, connect};
pub use error::Error;
pub use index::{Change, Index, IndexedObject};
pub use index_lock::IndexGuard;
pub use provider_annotation::ProviderAnnotation;
pub use record::Entry;
pub use records::{CODE_LIFETIME, Records, assign_uid, needs_tombstone};
pub use store::Store;
pub use tokens::IndexedToken;
