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
}
