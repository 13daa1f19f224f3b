//! What a replica says about itself.

use serde::{Deserialize, Serialize};

pub const STATUS_PATH: &str = "/statusz";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReplicaStatus {
    pub version: String,
    /// The name of the bundle in force.
    pub bundle: String,
    /// Empty when the replica is ready.
    pub waiting_for: Vec<String>,
}
