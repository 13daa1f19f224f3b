//! The errors of this crate, and a way to show any error on one line.

/// No message quotes the input, because the input may be a private key.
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

/// Joins an error and its causes into one line. Some libraries repeat a cause in their own message, so a cause that is
/// already in the line is skipped.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut line = String::new();
    for cause in std::iter::successors(Some(error), |error| error.source()) {
        let message = cause.to_string();
        if line.contains(&message) {
            continue;
        }
        if !line.is_empty() {
            line.push_str(": ");
        }
        line.push_str(&message);
    }
    line
}
