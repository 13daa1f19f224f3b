//! Folders, archives and compressed files.
//!
//! A dump is what `oc adm must-gather`, `oc adm inspect` or the Insights operator collects from a cluster.

mod dump_layout;
mod streams;
mod walk;

pub use walk::{read_path, read_stream};
