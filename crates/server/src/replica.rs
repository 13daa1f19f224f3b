//! What the three listeners share, and whether it is ready.

use crate::apiserver::Delegation;
use crate::clients::AccountClients;
use crate::lanes::Lanes;
use crate::metrics::Metrics;
use crate::settings::{Settings, Shelf};
use crate::{login_provider, recheck, removal};
use arc_swap::ArcSwapOption;
use http::HeaderValue;
use portcullis_api::installation::Attachment;
use portcullis_api::role::Role;
use portcullis_providers::{HashPool, ProviderError};
use portcullis_store::Store;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct Replica {
    pub client: kube::Client,
    pub shelf: Shelf,
    pub role: Role,
    pub store: Store,
    pub settings: ArcSwapOption<Settings>,
    pub delegation: Delegation,
    pub hash_pool: HashPool,
    /// Signals each new bundle, and holds whether it is still the one that the pointer names.
    pub swaps: watch::Sender<bool>,
    pub account_clients: AccountClients,
    pub group_lanes: Lanes,
    pub streaming_sessions: recheck::StreamingSessions,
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
        use portcullis_store::Error::{LookupsExhausted, Overloaded, Stale, TooManyTokens};
        match self {
            // Not logged: these come in floods, and their start is logged where it is noticed.
            Self::Unconfigured
            | Self::Provider(_)
            | Self::ProviderDown(_)
            | Self::Crowded
            | Self::Store(Stale | LookupsExhausted | Overloaded | TooManyTokens) => {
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
    pub fn new(client: kube::Client, shelf: Shelf, role: Role, metrics: Metrics) -> Self {
        Self {
            store: Store::new(client.clone()),
            settings: ArcSwapOption::empty(),
            delegation: Delegation::default(),
            hash_pool: HashPool::for_this_machine(),
            swaps: watch::Sender::new(false),
            account_clients: AccountClients::default(),
            group_lanes: Lanes::default(),
            streaming_sessions: recheck::StreamingSessions::default(),
            impersonator: ArcSwapOption::empty(),
            metrics,
            client,
            shelf,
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

    /// `None` while this replica is behind the bundle that is published.
    pub fn newest_settings(&self) -> Option<Arc<Settings>> {
        let is_newest = *self.swaps.borrow();
        self.settings.load_full().filter(|_| is_newest)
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
