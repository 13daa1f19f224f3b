//! Checks serving certificates that someone else has issued.

use super::pass::Pass;
use crate::object::{key_pair, secret_text};
use crate::snapshot::Key;
use portcullis_api::bundle::PublicCertificate;
use portcullis_pki::Trust;
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::inspect::{self, Expectation, Fault};
use serde_json::Value;

/// A certificate and its key, with what a peer needs in order to verify it.
pub(super) struct IssuedCertificate {
    pub pair: KeyedCertificate,
    /// The issuing authority's certificates, as PEM.
    pub authority: String,
}

pub(super) struct CertificateError {
    pub message: String,
    pub is_expired: bool,
}

impl CertificateError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_expired: false }
    }
}

pub(super) fn to_pair(certificate: &PublicCertificate) -> KeyedCertificate {
    KeyedCertificate { certificate: certificate.chain.clone(), key: certificate.key.expose().to_owned() }
}

/// Checks that `pair` can serve all of `hosts` now. If `roots` is given, the chain must lead to one of them.
pub(super) fn check(
    pass: &Pass<'_>,
    pair: &KeyedCertificate,
    hosts: &[&str],
    roots: Option<&Trust>,
) -> Result<PublicCertificate, Fault> {
    let expected = Expectation { hosts, published: roots, system: &pass.environment().system_trust, now: pass.now };
    let checked = inspect::serving(pair, &expected)?;
    Ok(PublicCertificate { chain: checked.certificate, key: checked.key.into() })
}

/// Checks a TLS Secret. If it has `ca.crt`, the chain must lead there.
pub(super) fn check_secret(
    pass: &Pass<'_>,
    key: &Key,
    secret: &Value,
    hosts: &[&str],
) -> Result<PublicCertificate, CertificateError> {
    for entry in ["tls.crt", "tls.key"] {
        if secret_text(secret, entry).is_none() {
            return Err(CertificateError::new(format!("{key} has no key {entry}")));
        }
    }
    let error_in = |entry: &str, fault: Fault| CertificateError {
        message: format!("{key}, key {entry}: {fault}"),
        is_expired: matches!(fault, Fault::Expired(..)),
    };
    let roots = match secret_text(secret, "ca.crt") {
        Some(pem) if !pem.trim().is_empty() => {
            Some(Trust::from_pem(&pem).map_err(|_| error_in("ca.crt", Fault::MalformedCertificate))?)
        }
        _ => None,
    };
    check(pass, &key_pair(secret), hosts, roots.as_ref()).map_err(|fault| match fault {
        Fault::MalformedKey | Fault::KeyMismatch => error_in("tls.key", fault),
        _ => error_in("tls.crt", fault),
    })
}
