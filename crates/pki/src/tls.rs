//! The TLS policy: rustls on AWS-LC, TLS 1.2 and 1.3 with AEAD ciphers only.

use crate::certificate::{self, CertifiedUser, KeyedCertificate};
use crate::trust::{check_trusted_leaf, is_for_clients};
use crate::{Error, Trust};
use jiff::Timestamp;
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{ClientConfig, DistinguishedName, ServerConfig};
use std::sync::{Arc, LazyLock};

pub(crate) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(crypto::aws_lc_rs::default_provider()));

/// The methods by which a verifier checks that its peer holds the certificate's key. Verifiers differ only in which
/// certificates they believe.
macro_rules! verify_handshake_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            leaf: &rustls::pki_types::CertificateDer<'_>,
            signature: &rustls::DigitallySignedStruct,
        ) -> Result<rustls::client::danger::HandshakeSignatureValid, rustls::Error> {
            let algorithms = &$crate::tls::PROVIDER.signature_verification_algorithms;
            rustls::crypto::verify_tls12_signature(message, leaf, signature, algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            leaf: &rustls::pki_types::CertificateDer<'_>,
            signature: &rustls::DigitallySignedStruct,
        ) -> Result<rustls::client::danger::HandshakeSignatureValid, rustls::Error> {
            let algorithms = &$crate::tls::PROVIDER.signature_verification_algorithms;
            rustls::crypto::verify_tls13_signature(message, leaf, signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
            $crate::tls::PROVIDER.signature_verification_algorithms.supported_schemes()
        }
    };
}
pub(crate) use verify_handshake_signatures;

pub fn client(trust: &Trust, identity: Option<&KeyedCertificate>) -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(trust.verifier());
    Ok(match identity {
        Some(pair) => builder.with_client_auth_cert(certificate::from_pem(&pair.certificate)?, private_key(pair)?)?,
        None => builder.with_no_client_auth(),
    })
}

/// What a listener speaks, and whether it asks for client certificates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// HTTP/1.1 only: over HTTP/2, browsers reuse a connection for any host that a wildcard certificate covers.
    Browsers,
    ApiClients,
    /// Client certificates are asked for, and mean nothing until a [`ClientAuthority`] has checked them.
    CertifiedApiClients,
}

pub fn server(pair: &KeyedCertificate, audience: Audience) -> Result<Arc<ServerConfig>, Error> {
    server_behind(pair, audience, &Trust::default())
}

/// Also asks for a certificate from one of `proxies`. Their names are sent, so that browsers ask nobody to pick one.
pub fn server_behind(pair: &KeyedCertificate, audience: Audience, proxies: &Trust) -> Result<Arc<ServerConfig>, Error> {
    let builder = ServerConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions()?;
    let builder = match audience {
        Audience::Browsers | Audience::ApiClients if proxies.0.is_empty() => builder.with_no_client_auth(),
        _ => builder.with_client_cert_verifier(Arc::new(ProofOfKeyOnly(proxies.issuer_names()))),
    };
    let mut config = builder.with_single_cert(certificate::from_pem(&pair.certificate)?, private_key(pair)?)?;
    config.alpn_protocols = match audience {
        Audience::Browsers => vec![b"http/1.1".to_vec()],
        Audience::ApiClients | Audience::CertifiedApiClients => vec![b"h2".to_vec(), b"http/1.1".to_vec()],
    };
    Ok(Arc::new(config))
}

/// Seconds since the epoch.
pub fn expires_at(pair: &KeyedCertificate) -> Result<i64, Error> {
    let chain = certificate::from_pem(&pair.certificate)?;
    Ok(certificate::parse(chain.first().ok_or(Error::MalformedCertificate)?)?.validity().not_after.timestamp())
}

pub(crate) fn private_key(pair: &KeyedCertificate) -> Result<PrivateKeyDer<'static>, Error> {
    PrivateKeyDer::from_pem_slice(certificate::tidy(&pair.key).as_bytes()).map_err(|_| Error::MalformedKey)
}

pub(crate) fn unix_time(time: Timestamp) -> UnixTime {
    UnixTime::since_unix_epoch(time.as_duration().try_into().unwrap_or_default())
}

/// Authorities that vouch for clients.
#[derive(Clone, Debug)]
pub struct ClientAuthority(Arc<dyn ClientCertVerifier>);

impl ClientAuthority {
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        let builder =
            WebPkiClientVerifier::builder_with_provider(Arc::new(Trust::from_pem(pem)?.roots()), PROVIDER.clone());
        builder.build().map(Self).map_err(|_| Error::MalformedCertificate)
    }

    /// The user that a chain from a finished handshake names, if it is valid now and was issued here.
    pub fn identify(&self, chain: &[CertificateDer<'static>], now: Timestamp) -> Option<CertifiedUser> {
        let (leaf, intermediates) = chain.split_first()?;
        self.0.verify_client_cert(leaf, intermediates, unix_time(now)).ok()?;
        certificate::certified_user(leaf)
    }
}

/// Vouches for front proxies. As in Go, a proxy's own certificate may stand in the bundle, and needs no common name.
#[derive(Clone, Debug)]
pub struct ProxyAuthority {
    bundle: Trust,
    /// `None` if the bundle holds no authority.
    signers: Option<ClientAuthority>,
}

impl ProxyAuthority {
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        Ok(Self { bundle: Trust::from_pem(pem)?, signers: ClientAuthority::from_pem(pem).ok() })
    }

    /// `chain` is from a finished handshake. Unless `names` is empty, its common name must be one of them.
    pub fn accepts(&self, chain: &[CertificateDer<'static>], names: &[String], now: Timestamp) -> bool {
        let now = unix_time(now);
        let Some((leaf, intermediates)) = chain.split_first() else { return false };
        let is_valid = match &self.signers {
            _ if self.bundle.holds(leaf) => check_trusted_leaf(leaf, now, is_for_clients).is_ok(),
            Some(signers) => signers.0.verify_client_cert(leaf, intermediates, now).is_ok(),
            None => false,
        };
        is_valid && (names.is_empty() || certificate::certified_user(leaf).is_some_and(|it| names.contains(&it.name)))
    }
}

/// Checks that the client holds its certificate's key, and leaves the issuer to be checked later: two authorities with
/// different powers share the listener, and either may change while a connection lives.
#[derive(Debug)]
struct ProofOfKeyOnly(Vec<DistinguishedName>);

impl ClientCertVerifier for ProofOfKeyOnly {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.0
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
    use crate::certificate::{Authority, Subject};
    use crate::specimens::{Specimen, days};
    use jiff::SignedDuration;

    #[test]
    fn a_proxys_own_certificate_accepts_itself_within_its_dates_and_for_nothing_else() {
        let vouches = |bundle: &str, proxy: &str, day| {
            let now = days(day);
            ProxyAuthority::from_pem(bundle).unwrap().accepts(&certificate::from_pem(proxy).unwrap(), &[], now)
        };
        let root = Specimen::authority("root", None);
        let proxy = root.client(&[]);
        assert!(vouches(&proxy.pem, &proxy.pem, 0) && vouches(&root.pem, &proxy.pem, 0));
        assert!(!vouches(&proxy.pem, &proxy.pem, 31) && !vouches(&proxy.pem, &proxy.pem, -2));
        assert!(!vouches(&proxy.pem, &root.client(&[]).pem, 0) && !vouches(&proxy.pem, &proxy.client(&[]).pem, 0));
        let authority = Authority::load(&Authority::generate("ca", days(0)).unwrap()).unwrap();
        let server = authority.issue(Subject::Server(&["host".to_owned()].into()), days(0)).unwrap().certificate;
        assert!(!vouches(&server, &server, 0));
    }

    #[test]
    fn only_a_current_client_certificate_from_the_authority_names_a_user() {
        let now = days(0);
        let (ours, other) = (Authority::generate("ca", now).unwrap(), Authority::generate("ca", now).unwrap());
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
