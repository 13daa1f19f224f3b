//! Certificates, sealed values, kubeconfigs, and the one TLS and outbound HTTP policy.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

pub mod certificate;
pub mod embedded;
pub mod inspect;
pub mod kubeconfig;
#[cfg(feature = "outbound")]
pub mod outbound;
#[cfg(feature = "outbound")]
pub mod proxy;
pub mod seal;
pub mod signing;
#[cfg(test)]
mod specimens;
pub mod tls;
pub mod token;
mod trust;
#[cfg(feature = "outbound")]
pub mod trust_on_first_use;

pub use trust::Trust;

/// Messages never quote their input, which may be a private key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no valid PEM certificate was found")]
    MalformedCertificate,
    #[error("no valid PEM private key was found")]
    MalformedKey,
    #[error("the private key does not belong to the certificate")]
    KeyMismatch,
    #[error("the certificate is not a certificate authority")]
    NotAnAuthority,
    #[error("the authority's name repeats an attribute, which is not supported")]
    UnusableAuthorityName,
    #[error("the certificate has three of one attribute in its subject, or a name or purpose that TLS does not use")]
    NotReissuable,
    #[error("the sealing key is not 32 bytes in base64url")]
    MalformedSealingKey,
    #[error("it is not an http or https URL")]
    MalformedProxy,
    #[error("the token could not be signed")]
    Sign,
    #[error("the value could not be sealed")]
    Seal,
    #[error("the system's random number generator failed")]
    Random,
    #[error("the certificate could not be issued")]
    Issue(#[from] rcgen::Error),
    #[error("TLS could not be set up")]
    Tls(#[from] rustls::Error),
    #[cfg(feature = "outbound")]
    #[error("the HTTP client could not be set up")]
    Client(#[from] reqwest::Error),
}

/// An error and its causes on one line, without the repeats that some libraries add.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = if text.is_empty() { cause } else { format!("{text}: {cause}") };
        }
    }
    text
}
