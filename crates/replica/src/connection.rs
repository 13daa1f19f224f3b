//! What a listener knows of a connection. It puts these in the extensions of each request.

use crate::authorities::{Authorities, CertificateHolder};
use crate::certificates::Certificates;
use axum::extract::ConnectInfo;
use http::Extensions;
use jiff::Timestamp;
use portcullis_api::well_known::WEBHOOK_CALLER;
use rustls::pki_types::CertificateDer;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

/// One verification of a connection's certificate stands for this long, unless the authorities change first.
const VERIFICATION_LIFETIME: Duration = Duration::from_secs(60);

pub fn source_address(extensions: &Extensions) -> Option<IpAddr> {
    extensions.get::<ConnectInfo<SocketAddr>>().map(|address| address.ip().to_canonical())
}

/// A connection's share of its listener's limit. An upgraded connection must keep hold of it.
#[derive(Clone)]
pub struct ConnectionPermit(pub Arc<OwnedSemaphorePermit>);

/// The client at the far end of one TLS connection.
pub struct Peer {
    chain: Vec<CertificateDer<'static>>,
    holder: Verification<Authorities, CertificateHolder>,
    is_webhook_caller: Verification<Certificates, bool>,
}

impl Peer {
    /// `chain` has not been verified against any authority.
    pub fn new(chain: Vec<CertificateDer<'static>>) -> Self {
        Self { chain, holder: Verification(Mutex::default()), is_webhook_caller: Verification(Mutex::default()) }
    }

    pub fn chain(&self) -> &[CertificateDer<'static>] {
        &self.chain
    }

    pub(crate) fn holder(&self, authorities: &Arc<Authorities>, now: Timestamp) -> CertificateHolder {
        self.holder.get_or_verify(authorities, || authorities.holder_of(&self.chain, now))
    }

    /// Whether it holds the certificate that the operator issued for kube-apiserver.
    pub(crate) fn is_webhook_caller(&self, certificates: &Arc<Certificates>, now: Timestamp) -> bool {
        self.is_webhook_caller.get_or_verify(certificates, || {
            let user = certificates.webhook_authority.as_ref().and_then(|it| it.identify(&self.chain, now));
            user.is_some_and(|user| user.name == WEBHOOK_CALLER)
        })
    }
}

/// The outcome of the last verification, with the authorities that it was made against, and its time.
struct Verification<A, T>(Mutex<Option<(Weak<A>, Instant, T)>>);

impl<A, T: Clone> Verification<A, T> {
    fn get_or_verify(&self, authorities: &Arc<A>, verify: impl FnOnce() -> T) -> T {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(used, at, _)| used.as_ptr() != Arc::as_ptr(authorities) || at.elapsed() > VERIFICATION_LIFETIME);
        let (_, _, outcome) = last.get_or_insert_with(|| (Arc::downgrade(authorities), Instant::now(), verify()));
        outcome.clone()
    }
}
