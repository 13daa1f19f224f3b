//! What the issuer's handlers share.

use crate::custom_pages::CustomPages;
use arc_swap::ArcSwap;
use axum::extract::Request;
use axum::response::Response;
use futures::future::BoxFuture;
use portcullis_api::bundle::Templates;
use portcullis_replica::{Replica, Status};
use std::sync::Arc;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// Sends one of the console's requests to the cluster. An error is the gateway's own answer, not the cluster's.
pub type ClusterApi = Box<dyn Fn(Request) -> BoxFuture<'static, Result<Response, Status>> + Send + Sync>;

pub struct Issuer {
    pub(crate) replica: Arc<Replica>,
    pub(crate) cluster_api: ClusterApi,
    pub(crate) custom_pages: ArcSwap<CustomPages>,
    /// When the console last read the operator's status, and the outage that it reported, if any.
    pub(crate) reported_outage: Mutex<Option<(Instant, Option<String>)>>,
}

impl Issuer {
    pub fn new(replica: Arc<Replica>, cluster_api: ClusterApi) -> Self {
        let custom_pages = ArcSwap::from_pointee(CustomPages::new(&Templates::default()));
        Self { replica, cluster_api, custom_pages, reported_outage: Mutex::default() }
    }

    pub fn set_custom_pages(&self, templates: &Templates) {
        self.custom_pages.store(Arc::new(CustomPages::new(templates)));
    }
}
