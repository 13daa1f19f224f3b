//! The kubeconfigs with which a control plane's DNS and Ingress operators reach their guest.
//!
//! `reconcile` keeps them valid for as long as the hosted operator runs. `issue` writes them once, for a hosting
//! provider that owns the PKI.

mod fault;
mod issue;
mod plan;
mod reconcile;
mod secret;
mod storage;

pub use issue::{IssueOptions, IssueResult, issue_kubeconfigs};
pub(crate) use reconcile::reconcile_forever;
pub(crate) use secret::KubeconfigSecret;
