//! How an apply and an update change who owns what. Objects are given in their public form.

use super::fields::{self, FieldSet, Path};
use super::owners::{Claim, Manager, Owners};
use jiff::Timestamp;
use portcullis_api::meta::ObjectMeta;
use portcullis_replica::Status;
use serde_json::Value;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const KUBECTL: &str = "kubectl";

/// A server-side apply.
pub(crate) struct Applied {
    pub(super) manager: String,
    pub(super) force: bool,
    pub(super) object: Value,
    pub(super) fields: FieldSet,
}

fn last_applied_path() -> Path {
    vec!["f:metadata".to_owned(), "f:annotations".to_owned(), format!("f:{LAST_APPLIED}")]
}

/// What client-side apply set, and nobody has changed since.
fn applied_client_side(live: &Value) -> FieldSet {
    let live = fields::leaves(live);
    let text = live.get(&last_applied_path()).and_then(|text| text.as_str());
    let Some(last) = text.and_then(|text| serde_json::from_str::<Value>(text).ok()) else { return FieldSet::new() };
    let unchanged = fields::leaves(&last).into_iter().filter(|(path, value)| live.get(path) == Some(value));
    unchanged.map(|(path, _)| path).chain([last_applied_path()]).collect()
}

fn recorded(object: &Value) -> Option<Owners> {
    let entries: Vec<_> = serde::Deserialize::deserialize(object.pointer("/metadata/managedFields")?).ok()?;
    Owners::read(&entries)
}

/// Owners are not tracked before the first apply. kubectl takes over all fields of whoever owns its annotation, and then
/// removes those that it does not apply, so that owner must get no more than kubectl set.
fn owners_before_apply(live: &Value) -> Owners {
    recorded(live).unwrap_or_else(|| {
        let client_side = applied_client_side(live);
        let rest = fields::leaves(live).into_keys().filter(|path| !client_side.contains(path)).collect();
        let claims = [("before-first-apply", rest), ("kubectl-client-side-apply", client_side)];
        Owners(claims.map(|(name, fields)| (Manager::Updater(name.to_owned()), Claim { fields, time: None })).into())
    })
}

fn api_version(object: &Value) -> &str {
    object.get("apiVersion").and_then(Value::as_str).unwrap_or_default()
}

impl Applied {
    /// What becomes of `live`, which is null if there is no object yet. Its owners are still the old ones.
    pub fn merged_into(&self, live: &Value) -> Value {
        let mut owners = owners_before_apply(live);
        let mut dropped = owners.0.remove(&Manager::Applier(self.manager.clone())).unwrap_or_default().fields;
        for path in owners.0.values().flat_map(|claim| &claim.fields).chain(&self.fields) {
            dropped.remove(path);
        }
        let mut merged = fields::merge(Some(live), Some(&self.object), &[], &dropped);
        // Kept current, so that going back to client-side apply works.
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

    /// Records in `meta` who owns what in `new`, unless that takes a field from someone without force.
    pub fn claim(&self, live: &Value, new: &Value, meta: &mut ObjectMeta, now: Timestamp) -> Result<(), Status> {
        let mut owners = owners_before_apply(live);
        let manager = Manager::Applier(self.manager.clone());
        let previous = owners.0.remove(&manager).unwrap_or_default();
        let mut changed = fields::differences(&fields::leaves(live), &fields::leaves(new));
        let is_same = changed.is_empty() && previous.fields == self.fields;
        let mut contested = changed.clone();
        if self.manager == KUBECTL {
            contested = &contested - &applied_client_side(live);
            changed.remove(&last_applied_path());
        }
        if !self.force {
            owners.require_unowned(&contested, api_version(new))?;
        }
        owners.release(&changed);
        owners.0.insert(
            manager,
            Claim { fields: self.fields.clone(), time: if is_same { previous.time } else { Some(now) } },
        );
        owners.write(meta, api_version(new));
        Ok(())
    }
}

/// Records in `meta` that `manager` turned `live` into `new`. A client may send other owners, or `[{}]` for none.
pub(super) fn record_update(manager: &str, live: &Value, new: &Value, meta: &mut ObjectMeta, now: Timestamp) {
    let before = recorded(live);
    if before.is_none() {
        meta.forget_managers_unless_applied();
    }
    let owners = match meta.managed_fields.take().as_deref().map(Vec::as_slice) {
        Some([only]) if *only == Default::default() => None,
        Some(sent @ [_, ..]) => Owners::read(sent).or(before),
        _ => before,
    };
    let Some(mut owners) = owners else { return };
    // A restored copy keeps the owners that it came with.
    if !live.is_null() {
        let after = fields::leaves(new);
        let mut changed = fields::differences(&fields::leaves(live), &after);
        owners.release(&changed);
        changed.retain(|path| after.contains_key(path));
        if !changed.is_empty() {
            let claim = owners.0.entry(Manager::Updater(manager.to_owned())).or_default();
            claim.fields.append(&mut changed);
            claim.time = Some(now);
        }
    }
    owners.write(meta, api_version(new));
}
