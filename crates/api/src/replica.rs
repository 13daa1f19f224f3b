//! What a replica says about itself.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const STATUS_PATH: &str = "/statusz";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReplicaStatus {
    pub version: String,
    /// The name of the bundle in force.
    pub bundle: String,
    /// Empty when the replica is ready.
    pub waiting_for: Vec<String>,
    /// Why each provider that is down is down. It names inner hosts, so only the operator's canary is told.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub providers_down: BTreeMap<String, String>,
    /// A whole sentence for each group claim that changed nothing. It names Groups, so only the canary is told.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_claims: Vec<String>,
    /// Why a login's requests to the cluster would fail. Anyone is told its kind, and only the canary its detail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_fault: Option<StorageFault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StorageFault {
    pub kind: StorageFaultKind,
    /// The cluster's own words, which can name policies and inner hosts.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StorageFaultKind {
    EtcdFull,
    AccessDenied,
    AdmissionDenied,
    /// People can log in, but no token can be revoked.
    DeleteDenied,
    /// No answer, or an error that may pass.
    #[serde(other)]
    Failing,
}

impl StorageFault {
    pub fn new(kind: StorageFaultKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into() }
    }

    pub fn blocks_login(&self) -> bool {
        self.kind != StorageFaultKind::DeleteDenied
    }

    /// It names no host and no object.
    pub fn summary(&self) -> &'static str {
        match self.kind {
            StorageFaultKind::EtcdFull => "logins cannot be stored, because etcd is full",
            StorageFaultKind::AccessDenied => "the replicas' access rules lack a right that logins need",
            StorageFaultKind::AdmissionDenied => "logins cannot be stored, because admission control refuses them",
            StorageFaultKind::DeleteDenied => {
                "tokens cannot be revoked, because the replicas' access rules lack a right"
            }
            StorageFaultKind::Failing => "logins cannot be stored, because the cluster's API fails to write",
        }
    }
}
