//! The status that a replica reports about itself.

use crate::clusters::HubStatus;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const STATUS_PATH: &str = "/statusz";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReplicaStatus {
    pub version: String,
    /// The name of the bundle in force.
    pub bundle: String,
    /// The newest format of bundle that the replica reads. Release 0.1.0 does not say, so for it this is 0.
    pub bundle_format: u32,
    /// What the replica still needs before it is ready. This is empty once it is ready.
    pub waiting_for: Vec<String>,
    /// The fault of each provider that is down. It names internal hosts, so it is shown only to the operator's canary
    /// token.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub providers_down: BTreeMap<String, String>,
    /// A sentence for each group claim that was ignored. It names Groups, so it is shown only to the canary token.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_claims: Vec<String>,
    /// At a hub, whether this replica hears from each member. It is shown only to the canary token, as is the next.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub members: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hub: Option<HubStatus>,
    /// Why a login's requests to the cluster would fail. Anyone may see its kind, but only the canary token its detail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_fault: Option<StorageFault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StorageFault {
    pub kind: StorageFaultKind,
    /// The cluster's own error message, which can name policies and internal hosts.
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
    /// The cluster did not answer, or gave an error that may be temporary.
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

    /// Describes the fault without naming any host or object, so that anyone may see it.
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
