//! Hosted control planes, from their management cluster: kubeconfigs, login, and the rotation of authorities.
//!
//! Each control plane has two loops of its own, so none waits for another, and its kubeconfigs never wait for its guest.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod access;
mod changes;
mod fleet;
mod inbox;
mod kubeconfigs;
mod login;
mod remote;
mod rotation;

pub use fleet::{Settings, run};
pub use kubeconfigs::{Issuance, Issued, issue_kubeconfigs};
pub use rotation::{Ca, Progress, Rotation, Step, rotate};
