//! Server-side apply. An object has `managedFields` only from its first apply on, so that the others cost nothing more.

mod fields;
mod owners;
mod ownership;
#[cfg(test)]
mod tests;

pub(super) use ownership::Applied;

use super::authz::{self, Action};
use super::catalog::Verb;
use super::{Call, is_set, render};
use portcullis_api::Object;
use portcullis_api::meta::whole_seconds;
use portcullis_replica::Status;
use serde::de::DeserializeSeed;
use serde_json::{Value, json};

pub(super) const MEDIA_TYPE: &str = "application/apply-patch+yaml";
const MAX_MANAGER_BYTES: usize = 128;
const MAX_YAML_DEPTH: usize = 16;
/// These two count what aliases expand to.
const MAX_YAML_NODES: usize = 200_000;
const MAX_YAML_TEXT_BYTES: usize = 3 * 1024 * 1024;

/// The parser's message is left out, because it quotes the body.
fn parse(body: &[u8]) -> Result<Value, Status> {
    if let Ok(value) = serde_json::from_slice(body) {
        return Ok(value);
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_YAML_DEPTH,
            max_nodes: MAX_YAML_NODES,
            max_total_scalar_bytes: MAX_YAML_TEXT_BYTES,
        },
        with_snippet: false,
    };
    serde_saphyr::from_reader_with_options(body, options).map_err(|error| {
        let place = error.location().map(|place| format!(" (line {})", place.line())).unwrap_or_default();
        Status::bad_request(format!(
            "the body is not one YAML or JSON document without repeated keys{place}; it may nest {MAX_YAML_DEPTH} \
             levels deep, and expand to {MAX_YAML_NODES} values and 3 MiB"
        ))
    })
}

impl Call {
    pub(super) fn is_apply(&self, verb: Verb) -> bool {
        verb == Verb::Patch && self.media_type == MEDIA_TYPE
    }

    /// The request, checked by itself: merging would hide a misspelt or mistyped field.
    pub(super) fn applied<S: DeserializeSeed<'static>>(&self, seed: S) -> Result<Applied, Status> {
        if self.query.get("fieldManager").is_none() {
            return Err(self.resource.invalid_field(&self.name, "fieldManager", "is required for apply patch"));
        }
        let mut object = parse(&self.body)?;
        self.decode_strictly(object.clone(), seed)?;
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
        let fields = fields::mentioned(&object).map_err(|path| {
            let list = fields::display(path.split_last().map_or(&[], |(_, list)| list));
            Status::bad_request(format!("{list}: duplicate entries"))
        })?;
        Ok(Applied { manager: self.manager()?, force: is_set(&self.query, "force"), object, fields })
    }

    /// Applying what does not exist creates it, which the right to patch does not cover.
    pub(super) async fn may_create_by(&self, applied: &Applied) -> Result<(), Status> {
        let action = Action { verb: Verb::Create, resource: self.resource, name: &self.name };
        authz::require(&self.replica, &self.caller, action).await?;
        match applied.object.pointer("/metadata/uid").and_then(Value::as_str) {
            None | Some("") => Ok(()),
            Some(_) => Err(self.resource.modified(&self.name)),
        }
    }

    /// Brings `new`'s managedFields up to date. `old` is absent for a new object.
    pub(super) fn track(
        &self,
        applied: Option<&Applied>,
        old: Option<&Object>,
        new: &mut Object,
    ) -> Result<(), Status> {
        let (manager, now) = (self.manager()?, whole_seconds(self.replica.core.clock.now()));
        let is_tracked = |object: &Object| object.meta().managed_fields.is_some();
        if applied.is_none() && !is_tracked(new) && !old.is_some_and(is_tracked) {
            return Ok(());
        }
        let (live, result) = (self.public(old), self.public(Some(new)));
        match applied {
            Some(applied) => applied.claim(&live, &result, new.meta_mut(), now)?,
            None => ownership::record_update(&manager, &live, &result, new.meta_mut(), now),
        }
        Ok(())
    }

    pub(super) fn public(&self, object: Option<&impl serde::Serialize>) -> Value {
        object.map(|object| render::whole(self.resource, object)).unwrap_or_default()
    }

    /// The `fieldManager` parameter, or else the client's program.
    fn manager(&self) -> Result<String, Status> {
        match self.query.get("fieldManager") {
            Some(name) if name.len() > MAX_MANAGER_BYTES || name.contains(char::is_control) => {
                Err(self.resource.invalid_field(&self.name, "fieldManager", "must be at most 128 printable bytes"))
            }
            Some(name) => Ok(name.to_owned()),
            None if self.program.is_empty() => Ok("unknown".to_owned()),
            None => Ok(self.program.clone()),
        }
    }
}

/// The first part of a `User-Agent`.
pub(super) fn program(headers: &http::HeaderMap) -> String {
    let agent = headers.get(http::header::USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    agent.chars().take_while(|&next| next != '/').filter(|next| !next.is_control()).take(MAX_MANAGER_BYTES).collect()
}
