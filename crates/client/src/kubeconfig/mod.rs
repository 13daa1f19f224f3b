//! Reads and edits a person's kubeconfig, which may be several files that are merged as kubectl merges them.
//!
//! An edit changes only the bytes that it must, so that comments, order, style and encoding stay as they were.

mod authorities;
mod credentials;
mod document;
mod entry;
mod file;
mod merged;
mod outline;
mod record;
mod selection;
mod splice;
mod storage;
#[cfg(test)]
mod tests;

pub(crate) use authorities::TrustedAuthority;
pub(crate) use credentials::Credentials;
pub(crate) use merged::Kubeconfig;
pub(crate) use record::{Contexts, EXEC_API_VERSION, Login};
pub use selection::select_context;
