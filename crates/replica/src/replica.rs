//! The state that the listeners share.

use crate::authorities::Authorities;
use crate::certificates::Certificates;
use crate::cluster_client::ClusterClient;
use crate::config_map;
use arc_swap::ArcSwapOption;
use futures::StreamExt;
use k8s_openapi::api::rbac::v1::PolicyRule;
use moka::sync::Cache;
use portcullis_api::replica::StorageFault;
use portcullis_identity::limits::short_lived_cache;
use portcullis_identity::{Core, Outage};
use std::sync::Arc;
use tokio::sync::watch;
use tokio::time::Instant;

pub struct Replica {
    pub core: Arc<Core>,
    pub cluster: Arc<ClusterClient>,
    /// What the storage probe has found.
    pub storage_fault: watch::Sender<Option<StorageFault>>,
    /// When an operator last asked for this replica's status.
    pub last_probed: watch::Sender<Option<Instant>>,
    certificates: ArcSwapOption<Certificates>,
    pub(crate) authorities: ArcSwapOption<Authorities>,
    /// Hashes of the SubjectAccessReviews that were allowed. Refusals are not kept, so a new binding works at once.
    pub(crate) allowed_reviews: Cache<String, ()>,
    /// The rules of each ClusterRole that a scope has named. One that does not exist has none.
    pub(crate) role_rules: Cache<String, Arc<[PolicyRule]>>,
}

impl Replica {
    pub fn new(core: Arc<Core>, cluster: Arc<ClusterClient>) -> Self {
        Self {
            core,
            cluster,
            storage_fault: watch::Sender::new(None),
            last_probed: watch::Sender::new(None),
            certificates: ArcSwapOption::empty(),
            authorities: ArcSwapOption::empty(),
            allowed_reviews: short_lived_cache(),
            role_rules: short_lived_cache(),
        }
    }

    pub fn certificates(&self) -> Result<Arc<Certificates>, Outage> {
        self.certificates.load_full().ok_or(Outage::Unconfigured)
    }

    pub fn set_certificates(&self, certificates: Certificates) {
        self.certificates.store(Some(Arc::new(certificates)));
    }

    /// Keeps up with the client authorities that kube-apiserver publishes. Never returns.
    pub async fn follow_authorities(&self) {
        let versions = config_map::watch(self.cluster.kube(), "kube-system", "extension-apiserver-authentication");
        versions.for_each(async |data| self.authorities.store(Some(Arc::new(Authorities::new(&data))))).await;
    }

    pub fn has_authorities(&self) -> bool {
        self.authorities.load().is_some()
    }
}
