//! How an apply and an update change who owns what. Objects are given in their public form.

use super::fields::{self, FieldSet, Path};
use super::managed_fields::{ManagedFields, Manager, OwnedFields};
use jiff::Timestamp;
use portcullis_api::meta::ObjectMeta;
use portcullis_replica::Status;
use serde_json::Value;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const KUBECTL: &str = "kubectl";

/// What a server-side apply asks for.
pub(crate) struct ApplyPatch {
    pub(super) manager: String,
    pub(super) force: bool,
    pub(super) object: Value,
    /// The fields that `object` mentions, which the manager will own.
    pub(super) fields: FieldSet,
}

fn last_applied_path() -> Path {
    vec!["f:metadata".to_owned(), "f:annotations".to_owned(), format!("f:{LAST_APPLIED}")]
}

/// Returns the fields that client-side apply set, and that nobody has changed since.
fn applied_client_side(live: &Value) -> FieldSet {
    let live = fields::leaves(live);
    let text = live.get(&last_applied_path()).and_then(|text| text.as_str());
    let Some(last) = text.and_then(|text| serde_json::from_str::<Value>(text).ok()) else { return FieldSet::new() };
    let unchanged = fields::leaves(&last).into_iter().filter(|(path, value)| live.get(path) == Some(value));
    unchanged.map(|(path, _)| path).chain([last_applied_path()]).collect()
}

fn recorded_owners(object: &Value) -> Option<ManagedFields> {
    let entries: Vec<_> = serde::Deserialize::deserialize(object.pointer("/metadata/managedFields")?).ok()?;
    ManagedFields::read(&entries)
}

/// Returns the recorded owners. Before the first apply there are none, so the fields are divided between two made-up
/// managers.
///
/// kubectl takes over all fields of the manager that owns its annotation, and then removes those that it does not
/// apply. So that manager must get only the fields that kubectl set.
fn owners_before_apply(live: &Value) -> ManagedFields {
    if let Some(owners) = recorded_owners(live) {
        return owners;
    }
    let client_side = applied_client_side(live);
    let rest = fields::leaves(live).into_keys().filter(|path| !client_side.contains(path)).collect();
    let mut owners = ManagedFields::default();
    for (name, fields) in [("before-first-apply", rest), ("kubectl-client-side-apply", client_side)] {
        owners.0.insert(Manager::Updater(name.to_owned()), OwnedFields { fields, time: None });
    }
    owners
}

fn api_version(object: &Value) -> &str {
    object.get("apiVersion").and_then(Value::as_str).unwrap_or_default()
}

impl ApplyPatch {
    /// Returns `live` with this patch applied, but with its old `managedFields`. `live` is null if there is no object
    /// yet.
    pub fn merged_into(&self, live: &Value) -> Value {
        let mut owners = owners_before_apply(live);
        // A field is removed if this manager applied it before, no longer does, and shares it with nobody.
        let mut dropped = owners.0.remove(&Manager::Applier(self.manager.clone())).unwrap_or_default().fields;
        for path in owners.0.values().flat_map(|owned| &owned.fields).chain(&self.fields) {
            dropped.remove(path);
        }
        let mut merged = fields::merge(Some(live), Some(&self.object), &[], &dropped);
        // kubectl's annotation is kept up to date, so that going back to client-side apply works.
        let annotations = merged.pointer_mut("/metadata/annotations");
        if let Some(Value::String(last)) = annotations.and_then(|annotations| annotations.get_mut(LAST_APPLIED))
            && self.manager == KUBECTL
        {
            let mut object = self.object.clone();
            if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
                annotations.remove(LAST_APPLIED);
            }
            *last = format!("{object}\n");
        }
        merged
    }

    /// Records in `meta` who owns what in `new`. Without `force`, it fails if another manager's field has changed.
    pub fn record_ownership(
        &self,
        live: &Value,
        new: &Value,
        meta: &mut ObjectMeta,
        now: Timestamp,
    ) -> Result<(), Status> {
        let mut owners = owners_before_apply(live);
        let manager = Manager::Applier(self.manager.clone());
        let previous = owners.0.remove(&manager).unwrap_or_default();
        let mut changed = fields::differences(&fields::leaves(live), &fields::leaves(new));
        let is_unchanged = changed.is_empty() && previous.fields == self.fields;
        let mut may_conflict = changed.clone();
        if self.manager == KUBECTL {
            may_conflict = &may_conflict - &applied_client_side(live);
            changed.remove(&last_applied_path());
        }
        if !self.force {
            owners.require_unowned(&may_conflict, api_version(new))?;
        }
        owners.release(&changed);
        let time = if is_unchanged { previous.time } else { Some(now) };
        owners.0.insert(manager, OwnedFields { fields: self.fields.clone(), time });
        owners.write(meta, api_version(new));
        Ok(())
    }
}

/// Records in `meta` that `manager` turned `live` into `new`.
///
/// A client may send `managedFields` of its own to replace the recorded ones, or `[{}]` to clear them.
pub(super) fn record_update(manager: &str, live: &Value, new: &Value, meta: &mut ObjectMeta, now: Timestamp) {
    let before = recorded_owners(live);
    if before.is_none() {
        meta.forget_managers_unless_applied();
    }
    let owners = match meta.managed_fields.take().as_deref().map(Vec::as_slice) {
        Some([only]) if *only == Default::default() => None,
        Some(from_client @ [_, ..]) => ManagedFields::read(from_client).or(before),
        _ => before,
    };
    let Some(mut owners) = owners else { return };
    // A new object that already has owners is a restored copy, and keeps them.
    if !live.is_null() {
        let after = fields::leaves(new);
        let mut changed = fields::differences(&fields::leaves(live), &after);
        owners.release(&changed);
        changed.retain(|path| after.contains_key(path));
        if !changed.is_empty() {
            let owned = owners.0.entry(Manager::Updater(manager.to_owned())).or_default();
            owned.fields.append(&mut changed);
            owned.time = Some(now);
        }
    }
    owners.write(meta, api_version(new));
}
