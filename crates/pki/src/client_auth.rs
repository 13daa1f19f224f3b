//! Verifies client certificates after the TLS handshake.
//!
//! Clients of two authorities with different powers share one listener, and either authority may change while a
//! connection is open. So the handshake checks only that the client holds its key, and the issuer is checked later.

use crate::certificate::x509::{self, CertifiedUser};
use crate::crypto_provider::{PROVIDER, verify_handshake_signatures};
use crate::error::Error;
use crate::trust::{Trust, check_directly_trusted};
use jiff::Timestamp;
use rustls::DistinguishedName;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use std::sync::Arc;

/// The certificate authorities whose client certificates name users.
#[derive(Clone, Debug)]
pub struct ClientAuthority(Arc<dyn ClientCertVerifier>);

impl ClientAuthority {
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        let roots = Arc::new(Trust::from_pem(pem)?.roots());
        let verifier = WebPkiClientVerifier::builder_with_provider(roots, PROVIDER.clone()).build();
        verifier.map(Self).map_err(|_| Error::MalformedCertificate)
    }

    /// Returns the user that the chain names, if one of these authorities issued it and it is valid at `now`. The chain
    /// must come from a finished handshake.
    pub fn identify(&self, chain: &[CertificateDer<'static>], now: Timestamp) -> Option<CertifiedUser> {
        let (leaf, intermediates) = chain.split_first()?;
        self.0.verify_client_cert(leaf, intermediates, x509::unix_time(now)).ok()?;
        x509::certified_user(leaf)
    }
}

/// The CA bundle of an authenticating proxy. As in Go, the bundle may hold the proxy's own certificate instead of its
/// CA, and that certificate needs no common name.
#[derive(Clone, Debug)]
pub struct ProxyAuthority {
    bundle: Trust,
    /// `None` if the bundle holds no CA certificate.
    authorities: Option<ClientAuthority>,
}

impl ProxyAuthority {
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        Ok(Self { bundle: Trust::from_pem(pem)?, authorities: ClientAuthority::from_pem(pem).ok() })
    }

    /// Whether the chain is the proxy's. It must come from a finished handshake. If `common_names` is not empty, the
    /// certificate must have one of them.
    pub fn accepts(&self, chain: &[CertificateDer<'static>], common_names: &[String], now: Timestamp) -> bool {
        let Some((leaf, intermediates)) = chain.split_first() else { return false };
        let now = x509::unix_time(now);
        let is_valid = if self.bundle.contains(leaf) {
            check_directly_trusted(leaf, now, x509::allows_client_auth).is_ok()
        } else if let Some(ClientAuthority(verifier)) = &self.authorities {
            verifier.verify_client_cert(leaf, intermediates, now).is_ok()
        } else {
            false
        };
        if !is_valid {
            return false;
        }
        common_names.is_empty() || x509::certified_user(leaf).is_some_and(|user| common_names.contains(&user.name))
    }
}

/// The verifier for the handshake. It accepts any certificate whose key the client holds, and also no certificate.
#[derive(Debug)]
pub(crate) struct DeferredVerifier {
    /// These are sent to the client, to help it choose a certificate.
    pub issuer_names: Vec<DistinguishedName>,
}

impl ClientCertVerifier for DeferredVerifier {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.issuer_names
    }

    fn verify_client_cert(
        &self,
        _leaf: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    verify_handshake_signatures!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::certificate::{self, Authority, KeyedCertificate, Subject};
    use crate::test_certificates::{TestCertificate, days};
    use jiff::SignedDuration;

    #[test]
    fn a_proxys_own_certificate_accepts_itself_within_its_dates_and_for_nothing_else() {
        let accepts = |bundle: &str, proxy: &str, day| {
            let now = days(day);
            ProxyAuthority::from_pem(bundle).unwrap().accepts(&certificate::from_pem(proxy).unwrap(), &[], now)
        };
        let root = TestCertificate::authority("root", None);
        let proxy = root.client(&[]);
        assert!(accepts(&proxy.pem, &proxy.pem, 0) && accepts(&root.pem, &proxy.pem, 0));
        assert!(!accepts(&proxy.pem, &proxy.pem, 31) && !accepts(&proxy.pem, &proxy.pem, -2));
        assert!(!accepts(&proxy.pem, &root.client(&[]).pem, 0) && !accepts(&proxy.pem, &proxy.client(&[]).pem, 0));
        let authority = Authority::load(&Authority::generate("ca", days(0)).unwrap()).unwrap();
        let server = authority.issue(Subject::Server(&["host".to_owned()].into()), days(0)).unwrap().certificate;
        assert!(!accepts(&server, &server, 0));
    }

    #[test]
    fn only_a_current_client_certificate_from_the_authority_names_a_user() {
        let now = days(0);
        let ours = Authority::generate("ca", now).unwrap();
        let other = Authority::generate("ca", now).unwrap();
        let authority = ClientAuthority::from_pem(&ours.certificate).unwrap();
        let identify = |signer: &KeyedCertificate, subject, issued| {
            let leaf = Authority::load(signer).unwrap().issue(subject, issued).unwrap();
            authority.identify(&certificate::from_pem(&leaf.certificate).unwrap(), now)
        };
        let alice = Subject::Client { user: "alice", group: Some("devs") };
        assert_eq!(
            identify(&ours, alice, now),
            Some(CertifiedUser { name: "alice".into(), groups: vec!["devs".into()] })
        );
        assert_eq!(identify(&other, alice, now), None);
        assert_eq!(identify(&ours, alice, now - SignedDuration::from_hours(24 * 366)), None);
        assert_eq!(identify(&ours, Subject::Server(&["host".to_owned()].into()), now), None);
    }
}
