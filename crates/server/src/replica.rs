//! What the three listeners share, and whether it is ready.

use crate::apiserver::Delegation;
use crate::clients::AccountClients;
use crate::metrics::{self, Metrics};
use crate::net::credentials;
use crate::settings::Settings;
use crate::{login_provider, removal};
use arc_swap::ArcSwapOption;
use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use futures::{Stream, StreamExt};
use http::{HeaderMap, HeaderValue, StatusCode};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher;
use portcullis_api::installation::Attachment;
use portcullis_api::replica::{ReplicaStatus, STATUS_PATH};
use portcullis_api::role::Role;
use portcullis_providers::{HashPool, ProviderError};
use portcullis_store::Store;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// Short, so that a watch on an API server that has hung is soon replaced.
const WATCH_SECONDS: u32 = 10;

pub(crate) struct Replica {
    pub client: kube::Client,
    pub role: Role,
    pub store: Store,
    pub settings: ArcSwapOption<Settings>,
    pub delegation: Delegation,
    pub hash_pool: HashPool,
    /// Signals each new bundle, and holds whether it is still the one that the pointer names.
    pub swaps: watch::Sender<bool>,
    pub account_clients: AccountClients,
    /// The `Authorization` header of the account that impersonates.
    pub impersonator: ArcSwapOption<HeaderValue>,
    pub metrics: Metrics,
}

/// There is no answer right now. Every listener turns this into a retryable 503, never into a refusal.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Outage {
    #[error("this replica has no configuration yet")]
    Unconfigured,
    #[error(transparent)]
    Store(#[from] portcullis_store::Error),
    #[error(transparent)]
    Provider(#[from] ProviderError),
    #[error("identity provider {0:?} cannot be used just now")]
    ProviderDown(String),
    #[error("too many requests of this kind are being made")]
    Crowded,
    #[error(transparent)]
    Pki(#[from] portcullis_pki::Error),
    #[error("kube-apiserver could not be asked: {0}")]
    Cluster(String),
}

impl Outage {
    pub fn cluster(error: impl std::error::Error + 'static) -> Self {
        Self::Cluster(portcullis_pki::explain(&error))
    }

    /// What an unknown caller may be told. The cause, which can name hosts and records, goes to the log.
    pub fn report(&self) -> String {
        use portcullis_store::Error::{LookupsExhausted, Stale, TooManyTokens};
        match self {
            // Not logged: these come in floods, and their start is logged where it is noticed.
            Self::Unconfigured
            | Self::Provider(_)
            | Self::ProviderDown(_)
            | Self::Crowded
            | Self::Store(Stale | LookupsExhausted | TooManyTokens) => {
                format!("{self}; try again")
            }
            _ => {
                tracing::warn!(error = ?self.to_string(), "a request could not be answered");
                "the cluster's API could not be used; try again".to_owned()
            }
        }
    }
}

impl Replica {
    pub fn new(client: kube::Client, role: Role, metrics: Metrics) -> Self {
        Self {
            store: Store::new(client.clone()),
            settings: ArcSwapOption::empty(),
            delegation: Delegation::default(),
            hash_pool: HashPool::for_this_machine(),
            swaps: watch::Sender::new(false),
            account_clients: AccountClients::default(),
            impersonator: ArcSwapOption::empty(),
            metrics,
            client,
            role,
        }
    }

    pub async fn run(self: Arc<Self>) {
        tokio::select! {
            () = self.store.run() => {}
            () = login_provider::probe_all(&self) => {}
            () = removal::sweep(&self) => {}
            () = self.delegation.follow(&self.client) => {}
        }
    }

    pub fn settings(&self) -> Result<Arc<Settings>, Outage> {
        self.settings.load_full().ok_or(Outage::Unconfigured)
    }

    /// One object, with the replica's own rights. `None` also if the cluster has no such kind.
    pub async fn read(&self, path: &str, deadline: Duration) -> Result<Option<Value>, Outage> {
        let request = http::Request::get(path).body(Vec::new()).map_err(Outage::cluster)?;
        match tokio::time::timeout(deadline, self.client.request(request)).await.map_err(Outage::cluster)? {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            other => other.map(Some).map_err(Outage::cluster),
        }
    }

    /// Empty once the replica is ready.
    pub fn awaited(&self) -> Vec<String> {
        let settings = self.settings();
        let impersonates = settings.as_ref().is_ok_and(|settings| settings.attachment() == Attachment::Impersonate);
        let needs = [
            (settings.is_ok(), "its configuration bundle"),
            (self.store.index().is_ok(), "a current copy of users and tokens"),
            (self.delegation.is_ready(), "ConfigMap kube-system/extension-apiserver-authentication"),
            (!impersonates || self.impersonator.load().is_some(), "a token of service account portcullis-gateway"),
        ];
        needs.iter().filter(|(met, _)| !met).map(|(_, need)| (*need).to_owned()).collect()
    }
}

async fn status(State(replica): State<Arc<Replica>>, headers: HeaderMap) -> Json<ReplicaStatus> {
    let mut status = ReplicaStatus {
        version: replica.role.release.clone(),
        waiting_for: replica.awaited(),
        ..ReplicaStatus::default()
    };
    if let Ok(settings) = replica.settings() {
        status.bundle.clone_from(&settings.name);
        if credentials(&headers, "Bearer").is_some_and(|token| settings.is_canary(token)) {
            status.providers_down =
                settings.providers.iter().filter_map(|it| Some((it.name.clone(), it.fault()?))).collect();
        }
    }
    Json(status)
}

/// Open to anyone, as probes need, except for the metrics.
pub(crate) fn health_routes(replica: Arc<Replica>) -> Router {
    let ready = async |State(replica): State<Arc<Replica>>| match replica.awaited().join(", ") {
        missing if missing.is_empty() => (StatusCode::OK, "ok".to_owned()),
        missing => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {missing}")),
    };
    Router::new()
        .route("/livez", get("ok"))
        .route("/healthz", get(ready))
        .route("/readyz", get(ready))
        .route(STATUS_PATH, get(status))
        .route("/metrics", get(metrics::serve))
        .with_state(replica)
}

/// A ConfigMap's data, each time it is written. Deleting it yields nothing, so the last good value stays in force.
pub(crate) fn config_map_data(
    client: &kube::Client,
    namespace: &str,
    name: &'static str,
) -> impl Stream<Item = BTreeMap<String, String>> + use<> {
    let api = kube::Api::<ConfigMap>::namespaced(client.clone(), namespace);
    let config = watcher::Config::default().fields(&format!("metadata.name={name}")).timeout(WATCH_SECONDS);
    watcher(api, config).filter_map(move |event| async move {
        match event {
            Ok(watcher::Event::Apply(found) | watcher::Event::InitApply(found)) => found.data,
            Ok(_) => None,
            Err(error) => {
                tracing::debug!(%error, name, "a ConfigMap cannot be watched");
                tokio::time::sleep(RETRY_PAUSE).await;
                None
            }
        }
    })
}
