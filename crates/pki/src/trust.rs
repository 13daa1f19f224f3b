//! A bundle of trusted certificates, and the verification of a server against it.
//!
//! As in Go, a bundle may hold a server's own certificate instead of its root. OpenShift publishes such bundles.

use crate::certificate::{self, x509};
use crate::crypto_provider::{PROVIDER, verify_handshake_signatures};
use crate::error::Error;
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DistinguishedName, RootCertStore};
use std::sync::Arc;
use x509_parser::prelude::X509Certificate;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trust(pub(crate) Vec<Arc<CertificateDer<'static>>>);

impl Trust {
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        Ok(Self::from_certificates(certificate::from_pem(pem)?))
    }

    /// Trusts the authorities in a kubeconfig, given in DER. If it has none, this trusts the system's, as kubectl does.
    pub fn of_cluster(certificates: Option<Vec<Vec<u8>>>) -> Self {
        match certificates {
            Some(certificates) => Self::from_certificates(certificates.into_iter().map(CertificateDer::from)),
            None => Self::system(),
        }
    }

    pub fn system() -> Self {
        Self::from_certificates(rustls_native_certs::load_native_certs().certs)
    }

    pub(crate) fn from_certificates(certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> Self {
        Self(certificates.into_iter().map(Arc::new).collect())
    }

    /// Returns a bundle with the certificates of both.
    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    pub(crate) fn contains(&self, certificate: &CertificateDer<'_>) -> bool {
        self.0.iter().any(|trusted| **trusted == *certificate)
    }

    /// Returns the CA certificates alone. If a server's own certificate became a root, its key could sign for any name.
    pub(crate) fn roots(&self) -> RootCertStore {
        let authorities = self.0.iter().filter(|der| x509::parse(der).is_ok_and(|parsed| x509::may_sign(&parsed)));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.map(|der| CertificateDer::clone(der)));
        roots
    }

    /// Returns the issuers of the certificates that this bundle accepts. A client picks its certificate by these names.
    pub(crate) fn issuer_names(&self) -> Vec<DistinguishedName> {
        let mut names = Vec::new();
        for der in &self.0 {
            let Ok(parsed) = x509::parse(der) else { continue };
            let name = if x509::may_sign(&parsed) { parsed.subject() } else { parsed.issuer() };
            names.push(name.as_raw().to_vec().into());
        }
        names
    }

    /// Whether a server with this chain, in PEM, is signed by one of the bundle's authorities. Its names are not
    /// checked.
    pub fn signs(&self, chain: &str, now: jiff::Timestamp) -> bool {
        let chain = certificate::from_pem(chain).unwrap_or_default();
        let Some((leaf, intermediates)) = chain.split_first() else { return false };
        let now = x509::unix_time(now);
        let algorithms = PROVIDER.signature_verification_algorithms.all;
        ParsedCertificate::try_from(leaf).is_ok_and(|leaf| {
            verify_server_cert_signed_by_trust_anchor(&leaf, &self.roots(), intermediates, now, algorithms).is_ok()
        })
    }

    pub(crate) fn verifier(&self) -> Arc<dyn ServerCertVerifier> {
        Arc::new(Verifier { roots: self.roots(), trust: self.clone() })
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    roots: RootCertStore,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        if self.trust.contains(leaf) {
            check_directly_trusted(leaf, now, x509::allows_server_auth)?;
        } else {
            let algorithms = PROVIDER.signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, algorithms)?;
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    verify_handshake_signatures!();
}

/// Checks a certificate that is itself in the bundle. Its signature does not matter, but its dates and purpose do.
pub(crate) fn check_directly_trusted(
    leaf: &CertificateDer<'_>,
    now: UnixTime,
    has_purpose: fn(&X509Certificate<'_>) -> bool,
) -> Result<(), CertificateError> {
    let leaf = x509::parse(leaf).map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < leaf.validity().not_before.timestamp() {
        Err(CertificateError::NotValidYet)
    } else if now > leaf.validity().not_after.timestamp() {
        Err(CertificateError::Expired)
    } else if !has_purpose(&leaf) {
        Err(CertificateError::InvalidPurpose)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_certificates::{TestCertificate, days};

    fn accepts(bundle: &[&TestCertificate], server: &TestCertificate, name: &str, day: i64) -> bool {
        let trust =
            Trust::from_pem(&bundle.iter().map(|certificate| certificate.pem.as_str()).collect::<String>()).unwrap();
        let now = x509::unix_time(days(day));
        let leaf = certificate::from_pem(&server.pem).unwrap();
        let name = ServerName::try_from(name).unwrap();
        trust.verifier().verify_server_cert(&leaf[0], &[], &name, &[], now).is_ok()
    }

    #[test]
    fn only_a_current_chain_from_a_trusted_root_counts_as_signed() {
        let (root, other) = (TestCertificate::authority("root", None), TestCertificate::authority("other", None));
        let trust = Trust::from_pem(&root.pem).unwrap();
        let signs = |chain: &str, day| {
            trust
                .signs(chain, jiff::Timestamp::from_second(x509::unix_time(days(day)).as_secs().cast_signed()).unwrap())
        };
        let leaf = root.server(&["a.example"]);
        assert!(signs(&leaf.pem, 0));
        assert!(!signs(&leaf.pem, 31) && !signs(&other.server(&["a.example"]).pem, 0) && !signs("no PEM", 0));
    }

    #[test]
    fn a_leaf_in_a_bundle_vouches_for_itself_within_its_names_and_dates_and_for_nothing_else() {
        let root = TestCertificate::authority("root", None);
        let leaf = root.server(&["*.apps.example"]);
        let sibling = root.server(&["*.apps.example"]);
        assert!(accepts(&[&root], &leaf, "a.apps.example", 0) && accepts(&[&leaf], &leaf, "a.apps.example", 0));
        assert!(!accepts(&[&leaf], &leaf, "other.example", 0));
        assert!(!accepts(&[&leaf], &leaf, "a.apps.example", 31) && !accepts(&[&leaf], &leaf, "a.apps.example", -2));
        assert!(!accepts(&[&leaf], &sibling, "a.apps.example", 0));
        assert!(!accepts(&[&leaf], &leaf.server(&["forged.example"]), "forged.example", 0));
        let client = root.client(&["a.apps.example"]);
        assert!(!accepts(&[&client], &client, "a.apps.example", 0));
    }
}
