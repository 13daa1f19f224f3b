//! The status of OpenShift's operator resources.

use crate::defaults::is_default;
use crate::meta::Condition;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An operator's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ClusterOperatorStatus {
    pub conditions: Vec<Condition>,
    /// Versions that are fully rolled out.
    pub versions: Vec<OperandVersion>,
    /// What `oc adm inspect` collects.
    pub related_objects: Vec<RelatedObject>,
    pub extension: Option<Extension>,
}

/// The version of one component.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OperandVersion {
    pub name: String,
    pub version: String,
}

/// An object that matters to an operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RelatedObject {
    pub group: String,
    pub resource: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    pub name: String,
}

/// Further status that is particular to one operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Extension {
    /// The root cause, while there is one.
    #[serde(skip_serializing_if = "is_default")]
    pub headline: String,
    /// When login was first proven through every expected API server.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub proven_at: Option<Timestamp>,
}

impl ClusterOperatorStatus {
    pub fn version_of(&self, operand: &str) -> Option<&str> {
        self.versions.iter().find(|entry| entry.name == operand).map(|entry| entry.version.as_str())
    }

    /// Whether the condition of this type is True.
    pub fn is(&self, condition: &str) -> bool {
        self.conditions.iter().any(|found| found.r#type == condition && found.is_true())
    }
}

/// The state of each part that login depends on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OperatorStatus {
    pub conditions: Vec<Condition>,
    pub observed_generation: i64,
    pub ready_replicas: i32,
    /// The version that is fully rolled out.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
}

/// How far the cluster's operators have come towards one version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterVersionStatus {
    pub conditions: Vec<Condition>,
    pub desired: Release,
    /// Newest first.
    pub history: Vec<Update>,
    pub observed_generation: i64,
    /// Always empty: no update service is asked.
    pub available_updates: Vec<Release>,
    pub version_hash: String,
}

/// A version, and its image if it runs from one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Release {
    pub version: String,
    pub image: String,
}

/// One update of the cluster to a version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Update {
    /// `Completed` once every ClusterOperator has been Available at this version, and until then `Partial`.
    pub state: String,
    pub version: String,
    pub image: String,
    pub verified: bool,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub started_time: Option<Timestamp>,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub completion_time: Option<Timestamp>,
}
