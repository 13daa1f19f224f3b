//! The TLS settings of every client and listener: rustls on AWS-LC, with TLS 1.2 and 1.3 and only AEAD ciphers.

pub use crate::client_auth::{ClientAuthority, ProxyAuthority};

use crate::certificate::{KeyedCertificate, from_pem, x509};
use crate::client_auth::DeferredVerifier;
use crate::crypto_provider::PROVIDER;
use crate::error::Error;
use crate::trust::Trust;
use rustls::{ClientConfig, ServerConfig};
use std::sync::Arc;

/// `identity` is the client certificate to present, if any.
pub fn client(trust: &Trust, identity: Option<&KeyedCertificate>) -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(trust.verifier());
    match identity {
        Some(pair) => Ok(builder.with_client_auth_cert(from_pem(&pair.certificate)?, pair.private_key()?)?),
        None => Ok(builder.with_no_client_auth()),
    }
}

/// Who connects to a listener. This decides its HTTP versions, and whether it asks for client certificates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListenerKind {
    /// Only HTTP/1.1 is offered. Over HTTP/2, a browser reuses a connection for any host that a wildcard certificate
    /// covers, and would send us other sites' requests.
    Browsers,
    ApiClients,
    /// Clients are asked for a certificate. It proves nothing until a [`ClientAuthority`] has checked it.
    CertifiedApiClients,
}

pub fn server(pair: &KeyedCertificate, kind: ListenerKind) -> Result<Arc<ServerConfig>, Error> {
    server_for_proxies(pair, kind, &Trust::default())
}

/// Like [`server`], for a listener that authenticating proxies may connect to. It asks for a client certificate from
/// one of `proxies`. Their names are sent along, so that a browser does not ask its user to pick a certificate.
pub fn server_for_proxies(
    pair: &KeyedCertificate,
    kind: ListenerKind,
    proxies: &Trust,
) -> Result<Arc<ServerConfig>, Error> {
    let builder = ServerConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions()?;
    let asks_for_certificate = kind == ListenerKind::CertifiedApiClients || !proxies.0.is_empty();
    let builder = if asks_for_certificate {
        builder.with_client_cert_verifier(Arc::new(DeferredVerifier { issuer_names: proxies.issuer_names() }))
    } else {
        builder.with_no_client_auth()
    };
    let mut config = builder.with_single_cert(from_pem(&pair.certificate)?, pair.private_key()?)?;
    config.alpn_protocols = match kind {
        ListenerKind::Browsers => vec![b"http/1.1".to_vec()],
        ListenerKind::ApiClients | ListenerKind::CertifiedApiClients => vec![b"h2".to_vec(), b"http/1.1".to_vec()],
    };
    Ok(Arc::new(config))
}

/// Returns when the first certificate expires, in seconds since the epoch.
pub fn expires_at(pair: &KeyedCertificate) -> Result<i64, Error> {
    let chain = from_pem(&pair.certificate)?;
    let leaf = chain.first().ok_or(Error::MalformedCertificate)?;
    Ok(x509::parse(leaf)?.validity().not_after.timestamp())
}
