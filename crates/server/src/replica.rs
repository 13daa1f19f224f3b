//! What the three listeners share, and whether it is ready.

use crate::apiserver::Delegation;
use crate::settings::Settings;
use arc_swap::ArcSwapOption;
use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use futures::{Stream, StreamExt};
use http::StatusCode;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher;
use portcullis_api::replica::{ReplicaStatus, STATUS_PATH};
use portcullis_api::role::Role;
use portcullis_providers::{HashPool, ProviderError};
use portcullis_store::Store;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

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
            Self::Unconfigured | Self::Provider(_) | Self::Store(Stale | LookupsExhausted | TooManyTokens) => {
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
    pub fn new(client: kube::Client, role: Role) -> Self {
        Self {
            store: Store::new(client.clone()),
            settings: ArcSwapOption::empty(),
            delegation: Delegation::default(),
            hash_pool: HashPool::for_this_machine(),
            client,
            role,
        }
    }

    pub async fn run(self: Arc<Self>) {
        tokio::select! {
            () = self.store.run() => {}
            () = self.delegation.follow(&self.client) => {}
        }
    }

    pub fn settings(&self) -> Result<Arc<Settings>, Outage> {
        self.settings.load_full().ok_or(Outage::Unconfigured)
    }

    fn status(&self) -> ReplicaStatus {
        let bundle = self.settings().map(|settings| settings.name.clone());
        let needs = [
            (bundle.is_ok(), "its configuration bundle"),
            (self.store.index().is_ok(), "a current copy of users and tokens"),
            (self.delegation.is_ready(), "ConfigMap kube-system/extension-apiserver-authentication"),
        ];
        let waiting_for = needs.iter().filter(|(met, _)| !met).map(|(_, need)| (*need).to_owned()).collect();
        ReplicaStatus { version: self.role.release.clone(), bundle: bundle.unwrap_or_default(), waiting_for }
    }
}

/// Open to anyone, as probes need.
pub(crate) fn health_routes(replica: Arc<Replica>) -> Router {
    let ready = async |State(replica): State<Arc<Replica>>| match replica.status().waiting_for.join(", ") {
        missing if missing.is_empty() => (StatusCode::OK, "ok".to_owned()),
        missing => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {missing}")),
    };
    Router::new()
        .route("/livez", get("ok"))
        .route("/healthz", get(ready))
        .route("/readyz", get(ready))
        .route(STATUS_PATH, get(async |State(replica): State<Arc<Replica>>| Json(replica.status())))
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
