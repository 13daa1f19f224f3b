//! Who owns which fields: `metadata.managedFields`, in a form to compute with.

use super::fields::{self, FieldSet};
use http::StatusCode;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{StatusCause, StatusDetails};
use portcullis_api::meta::{ManagedFieldsEntry, ObjectMeta};
use portcullis_replica::Status;
use std::collections::BTreeMap;
use std::sync::Arc;

/// If more managers than this have made updates, the oldest are merged into one entry, as in Kubernetes.
const MAX_UPDATERS: usize = 10;
const OLDEST_UPDATERS: &str = "ancient-changes";

/// A field manager. One name counts as two managers if it both applies and updates.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Manager {
    Applier(String),
    Updater(String),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct OwnedFields {
    pub fields: FieldSet,
    pub time: Option<Timestamp>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct ManagedFields(pub BTreeMap<Manager, OwnedFields>);

impl ManagedFields {
    /// Returns `None` if an entry is not of a known form.
    pub fn read(entries: &[ManagedFieldsEntry]) -> Option<Self> {
        let mut owners = Self::default();
        for entry in entries {
            let manager = match (entry.operation.as_str(), entry.fields_type.as_str()) {
                ("Apply", "FieldsV1") => Manager::Applier(entry.manager.clone()),
                ("Update", "FieldsV1") => Manager::Updater(entry.manager.clone()),
                _ => return None,
            };
            let owned = owners.0.entry(manager).or_default();
            fields::from_fields_v1(&entry.fields_v1, &[], &mut owned.fields);
            owned.time = entry.time;
        }
        Some(owners)
    }

    pub fn write(mut self, meta: &mut ObjectMeta, api_version: &str) {
        self.0.retain(|_, owned| !owned.fields.is_empty());
        self.merge_oldest_updaters();
        let entry = |(manager, owned): (Manager, OwnedFields)| {
            let (operation, manager) = match manager {
                Manager::Applier(name) => ("Apply", name),
                Manager::Updater(name) => ("Update", name),
            };
            ManagedFieldsEntry {
                manager,
                operation: operation.to_owned(),
                api_version: api_version.to_owned(),
                time: owned.time,
                fields_type: "FieldsV1".to_owned(),
                fields_v1: fields::to_fields_v1(&owned.fields),
            }
        };
        let entries: Vec<_> = self.0.into_iter().map(entry).collect();
        meta.managed_fields = if entries.is_empty() { None } else { Some(Arc::new(entries)) };
    }

    fn merge_oldest_updaters(&mut self) {
        let merged_manager = Manager::Updater(OLDEST_UPDATERS.to_owned());
        let updaters = self.0.iter().filter(|(manager, _)| matches!(manager, Manager::Updater(_)));
        let mut updaters: Vec<_> = updaters.map(|(manager, owned)| (owned.time, manager.clone())).collect();
        if updaters.len() <= MAX_UPDATERS {
            return;
        }
        updaters.retain(|(_, manager)| *manager != merged_manager);
        updaters.sort();
        for (time, manager) in updaters.iter().take(updaters.len() + 1 - MAX_UPDATERS) {
            let fields = self.0.remove(manager).unwrap_or_default().fields;
            let merged = self.0.entry(merged_manager.clone()).or_default();
            merged.fields.extend(fields);
            merged.time = *time;
        }
    }

    /// Takes `fields` away from every manager that owns them.
    pub fn release(&mut self, fields: &FieldSet) {
        for owned in self.0.values_mut() {
            owned.fields.retain(|path| !fields.contains(path));
        }
    }

    /// Fails with a conflict, in Kubernetes' words, if anyone owns one of the `changed` fields.
    pub fn require_unowned(&self, changed: &FieldSet, api_version: &str) -> Result<(), Status> {
        let mut causes = Vec::new();
        // Kubernetes has one form of message for a single conflict, and another for several.
        let mut single_conflict = String::new();
        let mut lines = Vec::new();
        for (manager, owned) in &self.0 {
            let owner = match manager {
                Manager::Applier(name) => format!("{name:?}"),
                Manager::Updater(name) => format!("{name:?} using {api_version}"),
            };
            let conflicts: Vec<String> = owned.fields.intersection(changed).map(|path| fields::display(path)).collect();
            if !conflicts.is_empty() {
                lines.push(format!("conflicts with {owner}:"));
            }
            for field in conflicts {
                lines.push(format!("- {field}"));
                single_conflict = format!("conflict with {owner}: {field}");
                causes.push(StatusCause {
                    reason: Some("FieldManagerConflict".to_owned()),
                    message: Some(format!("conflict with {owner}")),
                    field: Some(field),
                });
            }
        }
        let message = match causes.len() {
            0 => return Ok(()),
            1 => format!("Apply failed with 1 conflict: {single_conflict}"),
            count => format!("Apply failed with {count} conflicts: {}", lines.join("\n")),
        };
        let details = StatusDetails { causes: Some(causes), ..StatusDetails::default() };
        Err(Status::new(StatusCode::CONFLICT, "Conflict", message).with_details(details))
    }
}
