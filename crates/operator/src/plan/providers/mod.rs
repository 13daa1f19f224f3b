//! Turns the providers, the objects that they name, and kubeadmin's Secret into the bundle's login settings.

mod chat_webhook;
mod egress;
mod external;
mod faults;
mod first_accounts;
mod htpasswd;
mod inputs;
mod kubeadmin;
#[cfg(test)]
mod limits;
mod list;
mod oauth;
mod settings;
mod tokens;
mod workloads;

pub(super) use faults::label;
pub(super) use oauth::name_the_source;
pub(super) use settings::{configure, may_have_accounts};
