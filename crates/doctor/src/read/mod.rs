//! Turns files, archives, pasted text and a live cluster into evidence. Nothing is unpacked, and nothing is held whole.

mod cluster;
mod conditions;
mod container;
mod fields;
mod layout;
mod lines;
mod members;
mod objects;
mod outline;
mod own_status;
mod probes;
mod prose;
mod tables;
mod text;

pub use cluster::{ask_for_storage_fault, read_cluster};
pub use container::{read_path, read_stream};

/// Why an input gave nothing at all.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it is neither text nor a tar, gzip, xz or zip archive")]
    Binary,
    #[error("it is nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("a zip archive can be read only from a file of its own")]
    ZipInStream,
    #[error("it is neither YAML nor JSON")]
    NoObjects,
    #[error("it holds nothing that concerns login")]
    NothingOfUse,
}
