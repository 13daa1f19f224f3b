//! Certificates, tokens, sealed values, kubeconfigs, and the settings that all TLS connections and HTTP clients share.
//!
//! The default feature `outbound` adds the HTTP clients. Without it, this crate depends on no network client.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

pub mod certificate;
mod client_auth;
mod crypto_provider;
pub mod embedded;
mod error;
pub mod inspect;
pub mod kubeconfig;
#[cfg(feature = "outbound")]
pub mod outbound;
#[cfg(feature = "outbound")]
pub mod proxy;
pub mod seal;
pub mod signing;
#[cfg(test)]
mod test_certificates;
pub mod tls;
pub mod token;
mod trust;
#[cfg(feature = "outbound")]
pub mod trust_on_first_use;

pub use error::{Error, explain};
pub use trust::Trust;
