//! The address that people log in to: the well-known document, a check of our tokens, and a proxy for the rest.
//!
//! The gateway adds no authority. It presents no credential of its own upstream and passes the caller's on unchanged,
//! so a request that slips past its check is still judged by kube-apiserver, only with that server's cache delay.

mod proxy;
mod streams;
mod tokens;
mod upstream;

use crate::replica::Replica;
use crate::status::Status;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use portcullis_api::well_known::{METADATA_PATH, oauth_metadata};
use portcullis_pki::Trust;
use portcullis_pki::token::object_name;
use serde_json::Value;
use std::sync::Arc;

pub(crate) struct Gateway {
    replica: Arc<Replica>,
    upstream: upstream::Upstream,
    streams: Arc<streams::OpenStreams>,
}

impl Gateway {
    pub fn new(replica: Arc<Replica>, cluster_trust: &Trust) -> Result<Self, portcullis_pki::Error> {
        Ok(Self {
            upstream: upstream::Upstream::new(replica.clone(), cluster_trust)?,
            replica,
            streams: Arc::default(),
        })
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new().route(METADATA_PATH, get(metadata)).fallback(forward).with_state(self)
    }

    pub async fn run(self: Arc<Self>) {
        tokio::join!(self.upstream.check_health(&self.replica), self.streams.close_revoked(&self.replica));
    }
}

async fn metadata(State(gateway): State<Arc<Gateway>>) -> Result<Json<Value>, Status> {
    let bundle = &gateway.replica.settings()?.bundle;
    (!bundle.stood_down).then(|| Json(oauth_metadata(&bundle.installation.issuer))).ok_or_else(Status::no_such_path)
}

async fn forward(State(gateway): State<Arc<Gateway>>, request: Request) -> Result<Response, Status> {
    let token = tokens::ours(request.headers())?;
    if let Some(token) = &token {
        gateway.replica.review(token).await?.map_err(|_| Status::unauthorized())?;
    }
    let revoked = gateway.streams.clone().revocation_of(token.as_deref().and_then(object_name));
    let settings = gateway.replica.settings()?;
    proxy::forward(&gateway.upstream, &settings.bundle.installation.api_servers, request, revoked).await
}
