//! Reads an apply patch and the field manager from a request, and keeps `managedFields` up to date on every write.

use super::ownership::{self, ApplyPatch};
use super::{fields, yaml};
use crate::authz::{self, Action};
use crate::catalog::Verb;
use crate::patch;
use crate::request::ResourceRequest;
use portcullis_api::Object;
use portcullis_api::meta::whole_seconds;
use portcullis_replica::Status;
use serde::de::DeserializeSeed;
use serde_json::{Value, json};

const MAX_MANAGER_BYTES: usize = 128;

impl ResourceRequest {
    pub(crate) fn is_apply(&self) -> bool {
        self.verb == Verb::Patch && self.media_type == patch::APPLY
    }

    /// The patch is validated before it is merged, because merging would hide a misspelt or mistyped field.
    pub(crate) fn decode_apply_patch<S: DeserializeSeed<'static>>(&self, seed: S) -> Result<ApplyPatch, Status> {
        if self.query.get("fieldManager").is_none() {
            return Err(self.resource.invalid_field(&self.name, "fieldManager", "is required for apply patch"));
        }
        let mut object = yaml::parse(&self.body)?;
        self.decode_strictly(object.clone(), seed)?;
        crate::ignored_fields::remove_from(&mut object);
        let is_given = |pointer| object.pointer(pointer).is_some_and(|value| !value.is_null() && value != "");
        if !is_given("/apiVersion") || !is_given("/kind") {
            return Err(Status::bad_request("an applied object needs apiVersion and kind"));
        }
        if is_given("/metadata/managedFields") {
            return Err(Status::bad_request("metadata.managedFields must be nil"));
        }
        if is_given("/metadata/name") && object.pointer("/metadata/name").is_some_and(|name| *name != self.name) {
            return Err(Status::bad_request("metadata.name differs from the name in the URL"));
        }
        json_patch::merge(&mut object, &json!({"metadata": {"name": self.name, "managedFields": null}}));
        let fields = fields::mentioned_in(&object).map_err(|path| {
            let list = fields::display(path.split_last().map_or(&[], |(_, list)| list));
            Status::bad_request(format!("{list}: duplicate entries"))
        })?;
        Ok(ApplyPatch { manager: self.field_manager()?, force: self.query.is_true("force"), object, fields })
    }

    /// Applying what does not exist creates it, which the right to patch does not cover.
    pub(crate) async fn authorize_create_by_apply(&self, applied: &ApplyPatch) -> Result<(), Status> {
        let action = Action { verb: Verb::Create, resource: self.resource, name: &self.name };
        authz::require(&self.replica, &self.caller, action).await?;
        // A patch with a UID is meant for an object that has since been deleted.
        match applied.object.pointer("/metadata/uid").and_then(Value::as_str) {
            None | Some("") => Ok(()),
            Some(_) => Err(self.resource.conflict(&self.name)),
        }
    }

    /// Brings `new`'s managedFields up to date. `applied` is given for an apply, and `old` unless the object is new.
    pub(crate) fn update_managed_fields(
        &self,
        applied: Option<&ApplyPatch>,
        old: Option<&Object>,
        new: &mut Object,
    ) -> Result<(), Status> {
        let manager = self.field_manager()?;
        let now = whole_seconds(self.replica.core.clock.now());
        let has_managed_fields = |object: &Object| object.meta().managed_fields.is_some();
        if applied.is_none() && !has_managed_fields(new) && !old.is_some_and(has_managed_fields) {
            return Ok(());
        }
        let live = self.public_json(old);
        let result = self.public_json(Some(new));
        match applied {
            Some(applied) => applied.record_ownership(&live, &result, new.meta_mut(), now)?,
            None => ownership::record_update(&manager, &live, &result, new.meta_mut(), now),
        }
        Ok(())
    }

    /// The `fieldManager` parameter, or else the name of the client's program.
    fn field_manager(&self) -> Result<String, Status> {
        match self.query.get("fieldManager") {
            Some(name) if name.len() > MAX_MANAGER_BYTES || name.contains(char::is_control) => {
                Err(self.resource.invalid_field(&self.name, "fieldManager", "must be at most 128 printable bytes"))
            }
            Some(name) => Ok(name.to_owned()),
            None if self.default_field_manager.is_empty() => Ok("unknown".to_owned()),
            None => Ok(self.default_field_manager.clone()),
        }
    }
}

/// Returns the name of the client's program, which is the part of `User-Agent` before the first slash.
pub(crate) fn default_field_manager(headers: &http::HeaderMap) -> String {
    let agent = headers.get(http::header::USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    let program = agent.split('/').next().unwrap_or_default();
    program.chars().filter(|character| !character.is_control()).take(MAX_MANAGER_BYTES).collect()
}
