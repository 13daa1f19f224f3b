//! What a listener knows of a connection. It puts these in the extensions of each request.

use crate::authorities::{Authorities, CertificateHolder};
use crate::certificates::Certificates;
use axum::extract::ConnectInfo;
use http::Extensions;
use jiff::Timestamp;
use portcullis_api::well_known::WEBHOOK_CALLER;
use portcullis_identity::limits::Place;
use rustls::pki_types::CertificateDer;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;
use tokio::time::Instant;

/// The result of verifying a connection's certificate is reused for this long, unless the authorities change first.
const VERIFICATION_LIFETIME: Duration = Duration::from_secs(60);

pub fn source_address(extensions: &Extensions) -> Option<IpAddr> {
    extensions.get::<ConnectInfo<SocketAddr>>().map(|address| address.ip().to_canonical())
}

/// Counts a connection against its listener's limit. An upgraded connection must hold this until it closes, and must
/// close when it is evicted.
#[derive(Clone)]
pub struct ConnectionPermit(pub Arc<Place>);

impl ConnectionPermit {
    /// Holds the permit until the connection has to make room for someone else's. Without one, it never completes.
    pub async fn hold(permit: Option<Self>) {
        match permit {
            Some(Self(place)) => place.evicted().await,
            None => std::future::pending().await,
        }
    }
}

/// The client at the far end of one TLS connection.
pub struct Peer {
    chain: Vec<CertificateDer<'static>>,
    holder: CachedVerification<Authorities, CertificateHolder>,
    is_webhook_caller: CachedVerification<Certificates, bool>,
}

impl Peer {
    /// `chain` has not been verified against any authority.
    pub fn new(chain: Vec<CertificateDer<'static>>) -> Self {
        Self {
            chain,
            holder: CachedVerification(Mutex::default()),
            is_webhook_caller: CachedVerification(Mutex::default()),
        }
    }

    pub fn chain(&self) -> &[CertificateDer<'static>] {
        &self.chain
    }

    pub(crate) fn holder(&self, authorities: &Arc<Authorities>, now: Timestamp) -> CertificateHolder {
        self.holder.get_or_verify(authorities, || authorities.holder_of(&self.chain, now))
    }

    /// Whether the client holds the certificate that the operator issued for kube-apiserver.
    pub(crate) fn is_webhook_caller(&self, certificates: &Arc<Certificates>, now: Timestamp) -> bool {
        let is_caller = self.is_webhook_caller.get_or_verify(certificates, || {
            let user =
                certificates.webhook_authority.as_ref().and_then(|authority| authority.identify(&self.chain, now));
            user.is_some_and(|user| user.name == WEBHOOK_CALLER)
        });
        // A certificate that was not valid yet may be so at the next request, and all of login waits for it.
        if !is_caller {
            self.is_webhook_caller.forget();
        }
        is_caller
    }
}

/// Remembers the last verification of a certificate against authorities of type `A`.
struct CachedVerification<A, T>(Mutex<Option<Verification<A, T>>>);

struct Verification<A, T> {
    authorities: Weak<A>,
    at: Instant,
    outcome: T,
}

impl<A, T: Clone> CachedVerification<A, T> {
    fn get_or_verify(&self, authorities: &Arc<A>, verify: impl FnOnce() -> T) -> T {
        let mut cached = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(last) = &*cached
            && last.authorities.as_ptr() == Arc::as_ptr(authorities)
            && last.at.elapsed() <= VERIFICATION_LIFETIME
        {
            return last.outcome.clone();
        }
        let at = Instant::now();
        let outcome = verify();
        *cached = Some(Verification { authorities: Arc::downgrade(authorities), at, outcome: outcome.clone() });
        outcome
    }

    fn forget(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}
