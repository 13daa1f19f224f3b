//! Every object has one writer.

use crate::object::{items, text};
use portcullis_api::hosted::ControlPlane;
use portcullis_api::well_known::{OWNER, OWNER_LABEL};
use serde_json::Value;

/// Who else has claimed the object, if anyone has.
pub fn other_owner(object: &Value) -> Option<String> {
    rival_besides(object, None)
}

/// The same for the provider's tools. Under the annotation, HyperShift no longer writes what it once claimed.
pub fn other_owner_for_provider(object: &Value, control_plane: Option<&ControlPlane>) -> Option<String> {
    rival_besides(object, control_plane.filter(|it| it.provider_owns_pki).map(|it| it.uid.as_str()))
}

fn rival_besides(object: &Value, retired: Option<&str>) -> Option<String> {
    let mut owners = items(object, "/metadata/ownerReferences").iter();
    let controller = owners.find(|owner| owner["controller"] == true && Some(text(owner, "/uid")) != retired);
    let manager = || object.pointer("/metadata/labels")?.get(OWNER_LABEL)?.as_str().filter(|name| *name != OWNER);
    controller
        .map(|owner| format!("the controller of {} {}", text(owner, "/kind"), text(owner, "/name")))
        .or_else(|| manager().map(str::to_owned))
}
