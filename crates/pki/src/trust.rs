//! Whom a client believes. As in Go, a server's own certificate may stand in a bundle in place of its root: OpenShift
//! publishes such bundles.

use crate::Error;
use crate::certificate::{self, parse};
use crate::tls::{PROVIDER, verify_handshake_signatures};
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DistinguishedName, RootCertStore};
use std::sync::Arc;
use x509_parser::prelude::{X509Certificate, X509Version};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trust(pub(crate) Vec<Arc<CertificateDer<'static>>>);

impl Trust {
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        Ok(Self(certificate::from_pem(pem)?.into_iter().map(Arc::new).collect()))
    }

    /// A kubeconfig's authorities, or the system's if it names none, as kubectl does.
    pub fn of_cluster(certificates: Option<Vec<Vec<u8>>>) -> Self {
        certificates.map_or_else(Self::system, |all| Self(all.into_iter().map(|der| Arc::new(der.into())).collect()))
    }

    pub fn system() -> Self {
        Self(rustls_native_certs::load_native_certs().certs.into_iter().map(Arc::new).collect())
    }

    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    pub(crate) fn holds(&self, certificate: &CertificateDer<'_>) -> bool {
        self.0.iter().any(|held| **held == *certificate)
    }

    /// Only authorities vouch for others. Were a leaf a root, its key could sign for any name.
    pub(crate) fn roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        let authorities = self.0.iter().filter(|der| parse(der).is_ok_and(|parsed| may_sign(&parsed)));
        roots.add_parsable_certificates(authorities.map(|der| CertificateDer::clone(der)));
        roots
    }

    /// By which a client picks a certificate that this bundle vouches for.
    pub(crate) fn issuer_names(&self) -> Vec<DistinguishedName> {
        let name = |it: X509Certificate<'_>| if may_sign(&it) { it.subject() } else { it.issuer() }.as_raw().to_vec();
        self.0.iter().filter_map(|der| parse(der).ok()).map(|parsed| name(parsed).into()).collect()
    }

    pub(crate) fn verifier(&self) -> Arc<dyn ServerCertVerifier> {
        Arc::new(Verifier { roots: self.roots(), trust: self.clone() })
    }
}

/// Version 1 certificates cannot say whether they are authorities, and old roots are such.
pub(crate) fn may_sign(certificate: &X509Certificate<'_>) -> bool {
    certificate.is_ca() || (certificate.version() == X509Version::V1 && certificate.subject() == certificate.issuer())
}

pub(crate) fn is_for_servers(certificate: &X509Certificate<'_>) -> bool {
    certificate
        .extended_key_usage()
        .is_ok_and(|usage| usage.is_none_or(|usage| usage.value.server_auth || usage.value.any))
}

pub(crate) fn is_for_clients(certificate: &X509Certificate<'_>) -> bool {
    certificate
        .extended_key_usage()
        .is_ok_and(|usage| usage.is_none_or(|usage| usage.value.client_auth || usage.value.any))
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
        if self.trust.holds(leaf) {
            check_trusted_leaf(leaf, now, is_for_servers)?;
        } else {
            let algorithms = PROVIDER.signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, algorithms)?;
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    verify_handshake_signatures!();
}

pub(crate) fn check_trusted_leaf(
    leaf: &CertificateDer<'_>,
    now: UnixTime,
    has_purpose: fn(&X509Certificate<'_>) -> bool,
) -> Result<(), CertificateError> {
    let leaf = parse(leaf).map_err(|_| CertificateError::BadEncoding)?;
    match i64::try_from(now.as_secs()).unwrap_or(i64::MAX) {
        now if now < leaf.validity().not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > leaf.validity().not_after.timestamp() => Err(CertificateError::Expired),
        _ if !has_purpose(&leaf) => Err(CertificateError::InvalidPurpose),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimens::{Specimen, days};

    fn accepts(bundle: &[&Specimen], server: &Specimen, name: &str, day: i64) -> bool {
        let trust = Trust::from_pem(&bundle.iter().map(|specimen| specimen.pem.as_str()).collect::<String>()).unwrap();
        let now = UnixTime::since_unix_epoch(days(day).as_duration().unsigned_abs());
        let (leaf, name) = (certificate::from_pem(&server.pem).unwrap(), ServerName::try_from(name).unwrap());
        trust.verifier().verify_server_cert(&leaf[0], &[], &name, &[], now).is_ok()
    }

    #[test]
    fn a_leaf_in_a_bundle_vouches_for_itself_within_its_names_and_dates_and_for_nothing_else() {
        let root = Specimen::authority("root", None);
        let (leaf, sibling) = (root.server(&["*.apps.example"]), root.server(&["*.apps.example"]));
        assert!(accepts(&[&root], &leaf, "a.apps.example", 0) && accepts(&[&leaf], &leaf, "a.apps.example", 0));
        assert!(!accepts(&[&leaf], &leaf, "other.example", 0));
        assert!(!accepts(&[&leaf], &leaf, "a.apps.example", 31) && !accepts(&[&leaf], &leaf, "a.apps.example", -2));
        assert!(!accepts(&[&leaf], &sibling, "a.apps.example", 0));
        assert!(!accepts(&[&leaf], &leaf.server(&["forged.example"]), "forged.example", 0));
        let client = root.client(&["a.apps.example"]);
        assert!(!accepts(&[&client], &client, "a.apps.example", 0));
    }
}
