//! Who owns which fields: `metadata.managedFields`, in a form to compute with.

use super::fields::{self, FieldSet};
use http::StatusCode;
use jiff::Timestamp;
use portcullis_api::meta::{ManagedFieldsEntry, ObjectMeta};
use portcullis_replica::Status;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Beyond this, the oldest are folded into one, as in Kubernetes.
const MAX_UPDATERS: usize = 10;
const OLDEST_UPDATERS: &str = "ancient-changes";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Manager {
    Applier(String),
    Updater(String),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Claim {
    pub fields: FieldSet,
    pub time: Option<Timestamp>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Owners(pub BTreeMap<Manager, Claim>);

impl Owners {
    /// `None` if an entry is not of a known form.
    pub fn read(entries: &[ManagedFieldsEntry]) -> Option<Self> {
        let mut owners = Self::default();
        for entry in entries {
            let manager = match (entry.operation.as_str(), entry.fields_type.as_str()) {
                ("Apply", "FieldsV1") => Manager::Applier(entry.manager.clone()),
                ("Update", "FieldsV1") => Manager::Updater(entry.manager.clone()),
                _ => return None,
            };
            let claim = owners.0.entry(manager).or_default();
            fields::from_fields_v1(&entry.fields_v1, &[], &mut claim.fields);
            claim.time = entry.time;
        }
        Some(owners)
    }

    pub fn write(mut self, meta: &mut ObjectMeta, api_version: &str) {
        self.0.retain(|_, claim| !claim.fields.is_empty());
        self.fold_oldest_updaters();
        let entry = |(manager, claim): (Manager, Claim)| {
            let (operation, manager) = match manager {
                Manager::Applier(name) => ("Apply", name),
                Manager::Updater(name) => ("Update", name),
            };
            ManagedFieldsEntry {
                manager,
                operation: operation.to_owned(),
                api_version: api_version.to_owned(),
                time: claim.time,
                fields_type: "FieldsV1".to_owned(),
                fields_v1: fields::to_fields_v1(&claim.fields),
            }
        };
        let entries: Vec<_> = self.0.into_iter().map(entry).collect();
        meta.managed_fields = (!entries.is_empty()).then(|| Arc::new(entries));
    }

    fn fold_oldest_updaters(&mut self) {
        let bucket = Manager::Updater(OLDEST_UPDATERS.to_owned());
        let updaters = self.0.iter().filter(|(manager, _)| matches!(manager, Manager::Updater(_)));
        let mut updaters: Vec<_> = updaters.map(|(manager, claim)| (claim.time, manager.clone())).collect();
        if updaters.len() <= MAX_UPDATERS {
            return;
        }
        updaters.retain(|(_, manager)| *manager != bucket);
        updaters.sort();
        for (time, manager) in updaters.iter().take(updaters.len() + 1 - MAX_UPDATERS) {
            let fields = self.0.remove(manager).unwrap_or_default().fields;
            let folded = self.0.entry(bucket.clone()).or_default();
            folded.fields.extend(fields);
            folded.time = *time;
        }
    }

    pub fn release(&mut self, taken: &FieldSet) {
        self.0.values_mut().for_each(|claim| claim.fields.retain(|path| !taken.contains(path)));
    }

    /// Refuses, in Kubernetes' words, if anyone owns one of `changed`.
    pub fn require_unowned(&self, changed: &FieldSet, api_version: &str) -> Result<(), Status> {
        let (mut causes, mut lines, mut only) = (Vec::<Value>::new(), Vec::new(), String::new());
        for (manager, claim) in &self.0 {
            let who = match manager {
                Manager::Applier(name) => format!("{name:?}"),
                Manager::Updater(name) => format!("{name:?} using {api_version}"),
            };
            for (position, field) in claim.fields.intersection(changed).map(|path| fields::display(path)).enumerate() {
                lines.extend((position == 0).then(|| format!("conflicts with {who}:")));
                lines.push(format!("- {field}"));
                only = format!("conflict with {who}: {field}");
                causes.push(json!({"reason": "FieldManagerConflict", "message": format!("conflict with {who}"), "field": field}));
            }
        }
        let message = match causes.len() {
            0 => return Ok(()),
            1 => format!("Apply failed with 1 conflict: {only}"),
            count => format!("Apply failed with {count} conflicts: {}", lines.join("\n")),
        };
        Err(Status::new(StatusCode::CONFLICT, "Conflict", message).with_details(json!({"causes": causes})))
    }
}
