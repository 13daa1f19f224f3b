//! The address that people log in to: the well-known document, a check of our tokens, and a proxy for the rest.
//!
//! kube-apiserver may be private, so only requests with a token of ours reach it, unless the admin has opted in to more.
//!
//! Unless it impersonates, the gateway adds no authority. It passes the caller's credential on unchanged, so a request
//! that slips past its check is still judged by kube-apiserver, only with that server's cache delay.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod attributes;
mod impersonation;
mod impersonator;
mod proxy;
mod readiness;
mod streams;
mod tokens;
mod upstream;
mod watch_pool;

use arc_swap::ArcSwapOption;
use attributes::Traffic;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use futures::FutureExt;
use http::{HeaderValue, Method, StatusCode, Uri};
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::Attachment;
use portcullis_api::well_known::{AUTHORITY_PATH, CANARY_USER, CANARY_VIA, METADATA_PATH, oauth_metadata};
use portcullis_identity::Outage;
use portcullis_identity::review::{PresentedToken, ScopeEnforcer, review};
use portcullis_pki::Trust;
use portcullis_replica::Replica;
use portcullis_replica::Status;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;

/// Each request in progress holds a connection to an API server, and over HTTP/2 one client can have many.
const PLACES: usize = 16_384;
/// Apart from those, for requests that carry no token of ours, which anyone can send.
const STRANGERS_PLACES: usize = 1024;
/// Within this, a replica that is in touch with the cluster hears of a revocation.
const REVOCATION_BOUND: Duration = Duration::from_secs(1);
/// kube-apiserver adds this header once it has authenticated a request.
const FLOW_SCHEMA: &str = "x-kubernetes-pf-flowschema-uid";
/// `oc login` asks for this before it has a token.
const VERSION_PATH: &str = "/version";

pub struct Gateway {
    replica: Arc<Replica>,
    /// The `Authorization` header of the account that impersonates.
    impersonator: ArcSwapOption<HeaderValue>,
    upstream: upstream::Upstream,
    streams: Arc<streams::OpenStreams>,
    places: Arc<Semaphore>,
    strangers_places: Arc<Semaphore>,
}

impl Gateway {
    pub fn new(replica: Arc<Replica>, cluster_trust: &Trust) -> Result<Self, portcullis_pki::Error> {
        Ok(Self {
            upstream: upstream::Upstream::new(replica.clone(), cluster_trust)?,
            replica,
            impersonator: ArcSwapOption::empty(),
            streams: Arc::default(),
            places: Arc::new(Semaphore::new(PLACES)),
            strangers_places: Arc::new(Semaphore::new(STRANGERS_PLACES)),
        })
    }

    pub fn router(self: Arc<Self>) -> Router {
        let authority = async |State(gateway): State<Arc<Self>>| {
            Ok::<_, Status>(gateway.replica.certificates()?.public_authority_response())
        };
        let forward = async |State(gateway): State<Arc<Self>>, request: Request| gateway.forward(request).await;
        Router::new()
            .route(METADATA_PATH, get(metadata))
            .route(AUTHORITY_PATH, get(authority))
            .fallback(forward)
            .with_state(self)
    }

    pub async fn run(self: Arc<Self>) {
        tokio::join!(
            self.upstream.check_health(&self.replica),
            self.streams.close_revoked(&self.replica),
            impersonator::keep_token(&self.replica, &self.impersonator)
        );
    }

    /// Whether it must impersonate, and has no token to do so with yet.
    pub fn awaits_impersonation_token(&self) -> bool {
        let settings = self.replica.core.settings();
        settings.is_ok_and(|settings| settings.attachment() == Attachment::Impersonate)
            && self.impersonator.load().is_none()
    }

    pub async fn forward(&self, request: Request) -> Result<Response, Status> {
        let settings = self.replica.core.settings()?;
        let impersonates = settings.attachment() == Attachment::Impersonate;
        let enforcer = ScopeEnforcer::at_gateway(&settings);
        let is_open = forwards_all_requests(&settings.bundle);
        let token = tokens::ours(request.headers(), impersonates || !is_open)?;
        let request = if is_open { request } else { screen(request, token.as_deref())? };
        let (parts, body) = request.into_parts();
        let (mut servers, mut identity) = (settings.bundle.installation.api_servers.as_slice(), None);
        if let Some(token) = &token {
            let caller = review(&self.replica.core, token, enforcer).await?.map_err(|_| Status::unauthorized())?;
            if let Some(via) = parts.headers.get(CANARY_VIA).filter(|_| caller.username == CANARY_USER) {
                servers = servers.iter().find(|server| *via == server.name).map_or(&[], std::slice::from_ref);
            }
            if impersonates {
                let credential = self.impersonator.load_full().ok_or(Outage::Unconfigured)?;
                identity = Some(impersonation::identity(&self.replica, &credential, caller, &parts).await?);
            }
        }
        let places = if token.is_some() { &self.places } else { &self.strangers_places };
        let place = places.clone().try_acquire_owned();
        let place = place.map_err(|_| Status::unavailable("the gateway has too many requests in progress"))?;
        let name = token.as_deref().and_then(PresentedToken::parse).map(|presented| presented.object_name);
        let revoked = || self.streams.clone().revocation_of(name.clone()).boxed();
        let traffic = if name.is_some() { Traffic::of(&parts.method, &parts.uri) } else { Traffic::Opaque };
        let (request, admission) = (Request::from_parts(parts, body), proxy::Admission { traffic, identity, place });
        let response = proxy::forward(&self.upstream, servers, request, admission, &revoked).await?;

        // kube-apiserver also says 401 when its webhook does not answer, and clients take that for the end of a token.
        let is_own_refusal =
            response.status() == StatusCode::UNAUTHORIZED && !response.headers().contains_key(FLOW_SCHEMA);
        let Some(token) = token.filter(|_| is_own_refusal && traffic != Traffic::Opaque) else {
            return Ok(response);
        };
        tokio::time::timeout(REVOCATION_BOUND, revoked()).await.ok();
        review(&self.replica.core, &token, enforcer).await?.map_err(|_| Status::unauthorized())?;
        Err(Status::unavailable(
            "the token is good, but the API server could not confirm that; if this lasts, run `portcullis doctor`",
        ))
    }
}

/// By what the admin wrote, since `installation` can be held back while it waits for a certificate.
fn forwards_all_requests(bundle: &Bundle) -> bool {
    bundle.configured.as_ref().is_some_and(|spec| spec.gateway_forwards_all_requests == Some(true))
}

/// What may go on to kube-apiserver. `token` is ours, and has yet to be reviewed.
fn screen(request: Request, token: Option<&str>) -> Result<Request, Status> {
    if token.is_some_and(|token| tokens::is_only_credential(request.headers(), token)) {
        return Ok(request);
    }
    if token.is_none() && request.method() == Method::GET && request.uri().path() == VERSION_PATH {
        // Nothing of the caller's goes with it, so it cannot be used to try a credential.
        let mut bare = Request::new(Body::empty());
        *bare.uri_mut() = Uri::from_static(VERSION_PATH);
        *bare.extensions_mut() = request.into_parts().0.extensions;
        return Ok(bare);
    }
    let message = "this gateway forwards only requests with a token from the cluster's login; log in, or send other \
                   credentials to kube-apiserver's own address";
    Err(Status::new(StatusCode::UNAUTHORIZED, "Unauthorized", message))
}

async fn metadata(State(gateway): State<Arc<Gateway>>) -> Result<Json<Value>, Status> {
    let bundle = &gateway.replica.core.settings()?.bundle;
    (!bundle.stood_down).then(|| Json(oauth_metadata(&bundle.installation.issuer))).ok_or_else(Status::no_such_path)
}
