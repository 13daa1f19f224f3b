//! The certificates of one bundle, made ready for use.

use axum::response::{IntoResponse, Response};
use http::header;
use portcullis_identity::Settings;
use portcullis_pki::certificate::{KeyedCertificate, from_pem, to_pem};
use portcullis_pki::tls::{self, ClientAuthority, ListenerKind};
use portcullis_pki::{Error, Trust};
use rustls::ServerConfig;
use std::sync::Arc;

pub struct Certificates {
    /// What a client must trust in order to reach the issuer and the gateway, in PEM.
    pub public_authority: String,
    /// When the certificate of the issuer and the gateway expires, in seconds since the epoch.
    pub expires_at: i64,
    /// This signs the certificate with which kube-apiserver calls the webhooks.
    pub(crate) webhook_authority: Option<ClientAuthority>,
    issuer_tls: Arc<ServerConfig>,
    api_tls: Arc<ServerConfig>,
    gateway_tls: Arc<ServerConfig>,
}

impl Certificates {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let bundle = &settings.bundle;
        let serving = KeyedCertificate {
            certificate: bundle.serving_certificate.clone(),
            key: bundle.serving_key.expose().to_owned(),
        };
        let (public, public_authority) = match &bundle.public_certificate {
            Some(public) => (
                KeyedCertificate { certificate: public.chain.clone(), key: public.key.expose().to_owned() },
                to_pem(from_pem(&public.chain)?.pop().as_slice()),
            ),
            None => (serving.clone(), bundle.authority.clone()),
        };
        let front_proxies = settings
            .providers
            .iter()
            .filter_map(|provider| Trust::from_pem(provider.upstream.front_proxy()?.authority()).ok())
            .fold(Trust::default(), |all, one| all.and(&one));
        Ok(Self {
            public_authority,
            expires_at: tls::expires_at(&public)?,
            webhook_authority: ClientAuthority::from_pem(&bundle.webhook_authority).ok(),
            issuer_tls: tls::server_for_proxies(&public, ListenerKind::Browsers, &front_proxies)?,
            api_tls: tls::server(&serving, ListenerKind::CertifiedApiClients)?,
            gateway_tls: tls::server(&public, ListenerKind::ApiClients)?,
        })
    }

    pub fn tls(&self, kind: ListenerKind) -> Arc<ServerConfig> {
        match kind {
            ListenerKind::Browsers => self.issuer_tls.clone(),
            ListenerKind::CertifiedApiClients => self.api_tls.clone(),
            ListenerKind::ApiClients => self.gateway_tls.clone(),
        }
    }

    /// Both the issuer and the gateway serve this to anyone.
    pub fn public_authority_response(&self) -> Response {
        ([(header::CONTENT_TYPE, "application/x-pem-file")], self.public_authority.clone()).into_response()
    }
}
