//! The address that people log in to: the well-known document, a check of our tokens, and a proxy for the rest.
//!
//! Unless it impersonates, the gateway adds no authority. It passes the caller's credential on unchanged, so a request
//! that slips past its check is still judged by kube-apiserver, only with that server's cache delay.

mod attributes;
mod impersonation;
mod impersonator;
mod proxy;
mod readiness;
mod streams;
mod tokens;
mod upstream;
mod watch_pool;

use crate::oauth::authority;
use crate::replica::Replica;
use crate::status::Status;
use attributes::Traffic;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use futures::FutureExt;
use http::StatusCode;
use portcullis_api::installation::Attachment;
use portcullis_api::well_known::{AUTHORITY_PATH, CANARY_USER, CANARY_VIA, METADATA_PATH, oauth_metadata};
use portcullis_pki::Trust;
use portcullis_store::Claim;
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

pub(crate) struct Gateway {
    replica: Arc<Replica>,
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
            streams: Arc::default(),
            places: Arc::new(Semaphore::new(PLACES)),
            strangers_places: Arc::new(Semaphore::new(STRANGERS_PLACES)),
        })
    }

    pub fn router(self: Arc<Self>) -> Router {
        let authority =
            async |State(gateway): State<Arc<Self>>| Ok::<_, Status>(authority(&*gateway.replica.settings()?));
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
            impersonator::keep_token(&self.replica)
        );
    }

    pub async fn forward(&self, request: Request) -> Result<Response, Status> {
        let (settings, (parts, body)) = (self.replica.settings()?, request.into_parts());
        let impersonates = settings.attachment() == Attachment::Impersonate;
        let token = tokens::ours(&parts.headers, impersonates)?;
        let (mut servers, mut identity) = (settings.bundle.installation.api_servers.as_slice(), None);
        if let Some(token) = &token {
            let caller = self.replica.review(token, settings.enforcer()).await?.map_err(|_| Status::unauthorized())?;
            if let Some(via) = parts.headers.get(CANARY_VIA).filter(|_| caller.username == CANARY_USER) {
                servers = servers.iter().find(|server| *via == server.name).map_or(&[], std::slice::from_ref);
            }
            if impersonates {
                identity = Some(impersonation::identity(&self.replica, caller, &parts).await?);
            }
        }
        let places = if token.is_some() { &self.places } else { &self.strangers_places };
        let place = places.clone().try_acquire_owned();
        let place = place.map_err(|_| Status::unavailable("the gateway has too many requests in progress"))?;
        let name = token.as_deref().and_then(Claim::of).map(|claim| claim.object);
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
        self.replica.review(&token, settings.enforcer()).await?.map_err(|_| Status::unauthorized())?;
        Err(Status::unavailable(
            "the token is good, but the API server could not confirm that; if this lasts, run `portcullis doctor`",
        ))
    }
}

async fn metadata(State(gateway): State<Arc<Gateway>>) -> Result<Json<Value>, Status> {
    let bundle = &gateway.replica.settings()?.bundle;
    (!bundle.stood_down).then(|| Json(oauth_metadata(&bundle.installation.issuer))).ok_or_else(Status::no_such_path)
}
