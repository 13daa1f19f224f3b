//! Serves HyperShift's hosted control planes from their management cluster: the kubeconfigs of their DNS and Ingress
//! operators, login to their guest clusters, and the rotation of their certificate authorities.
//!
//! A hosted control plane runs as pods in one namespace of the management cluster. The cluster that it controls is the
//! guest. The hosting provider is whoever runs the management cluster.
//!
//! Each control plane has two reconcile loops of its own, `kubeconfigs` and `login`. So no control plane waits for
//! another, and its kubeconfigs never wait for its guest.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod api_client;
mod context;
mod controller;
mod kubeconfigs;
mod leader;
mod login;
mod metadata_watch;
mod rotation;
mod secrets;
mod shared;

pub use kubeconfigs::{IssueOptions, IssueResult, issue_kubeconfigs};
pub use leader::{Settings, run};
pub use rotation::{Ca, Progress, RotationOptions, Step, rotate};
