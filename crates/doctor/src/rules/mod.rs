//! Finds the signs of each cause in a message.
//!
//! `messages` and `network` hold the rules as tables, and `matching` applies them. `reasons` explains the
//! conditions that Portcullis itself writes.

mod matching;
mod messages;
mod network;
mod reasons;
mod table;

pub(crate) use matching::{apply, has_sign, may_match};
pub(crate) use network::{cause_at_api_server, cause_at_issuer};
pub(crate) use reasons::{cause_of_reason, meaning_of_kubeconfig_reason};
