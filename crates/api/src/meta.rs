//! Metadata and conditions, as Kubernetes spells them.

use crate::defaults::is_default;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Standard object metadata.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ObjectMeta {
    /// Unique among objects of this kind.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// A prefix from which the server makes a name when none is given.
    #[serde(skip_serializing_if = "is_default")]
    pub generate_name: Box<str>,
    /// Set by the server; never reused.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
    /// Changes with every write. Send it back to make an update conditional.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_version: String,
    /// When the object was created.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub creation_timestamp: Option<Timestamp>,
    /// When deletion was requested. The object remains until its finalizers are removed.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub deletion_timestamp: Option<Timestamp>,
    /// Pairs that selectors can match.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Free-form pairs for tools.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
    /// Objects that this one depends on.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-patch-strategy" = "merge", "x-kubernetes-patch-merge-key" = "uid"))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["uid"]))]
    pub owner_references: Vec<OwnerReference>,
    /// Must be empty before the object goes away.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-patch-strategy" = "merge", "x-kubernetes-list-type" = "set"))]
    pub finalizers: Vec<String>,
    /// Which manager set which fields. This is recorded once server-side apply has been used on the object.
    #[serde(skip_serializing_if = "is_default")]
    pub managed_fields: Option<Arc<Vec<ManagedFieldsEntry>>>,
}

impl ObjectMeta {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Returns the creation time in seconds since the epoch. It is 0 if the object has none, so that a token without
    /// one has expired.
    pub fn created_second(&self) -> i64 {
        self.creation_timestamp.map_or(0, Timestamp::as_second)
    }

    /// Returns false once the object has been deleted. It then grants nothing, even while finalizers keep it listed.
    pub fn is_live(&self) -> bool {
        self.deletion_timestamp.is_none()
    }

    /// Drops `managedFields` unless server-side apply has been used on the object. OpenShift records them for every
    /// object, and they would double the size of an imported token.
    pub fn forget_managers_unless_applied(&mut self) {
        let was_applied =
            self.managed_fields.as_ref().is_some_and(|entries| entries.iter().any(|entry| entry.operation == "Apply"));
        if !was_applied {
            self.managed_fields = None;
        }
    }
}

/// The fields that one manager owns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ManagedFieldsEntry {
    pub manager: String,
    /// `Apply` or `Update`.
    pub operation: String,
    pub api_version: String,
    /// When the manager last changed something.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub time: Option<Timestamp>,
    /// Always `FieldsV1`.
    pub fields_type: String,
    #[schemars(schema_with = "any_object")]
    pub fields_v1: Map<String, Value>,
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object"})
}

/// An object that owns another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub block_owner_deletion: Option<bool>,
}

/// Names one object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct ObjectReference {
    #[serde(skip_serializing_if = "is_default")]
    pub api_version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
}

impl ObjectReference {
    pub fn to(meta: &ObjectMeta) -> Self {
        Self { name: meta.name.clone(), uid: meta.uid.clone(), ..Self::default() }
    }
}

/// One aspect of an operator's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    pub reason: String,
    pub message: String,
    /// When the status last changed.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub last_transition_time: Option<Timestamp>,
}

impl Condition {
    pub fn new(kind: &str, status: &str, reason: &str, message: impl Into<String>) -> Self {
        Self {
            r#type: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.into(),
            last_transition_time: None,
        }
    }

    /// Sets the transition time. It is copied from `previous` if the status is unchanged, and is `now` otherwise.
    #[must_use]
    pub fn with_transition_time(self, previous: &[Self], now: Timestamp) -> Self {
        let unchanged = previous.iter().find(|earlier| earlier.r#type == self.r#type && earlier.status == self.status);
        let since = unchanged.and_then(|earlier| earlier.last_transition_time);
        Self { last_transition_time: since.or(Some(whole_seconds(now))), ..self }
    }

    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

/// Drops the fraction of a second, as Kubernetes does when it stores a time.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_stays_small_because_every_token_in_memory_has_one() {
        assert!(size_of::<ObjectMeta>() <= 240, "{}", size_of::<ObjectMeta>());
    }
}
