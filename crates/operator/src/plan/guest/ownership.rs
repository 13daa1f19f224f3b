//! Finds out whether someone else owns an object. Every object has one writer, so we then leave it alone.

use crate::object::{items, text};
use portcullis_api::hosted::ControlPlane;
use portcullis_api::well_known::{OWNER, OWNER_LABEL};
use serde_json::Value;

/// Describes who else has claimed the object, if anyone has.
pub fn other_owner(object: &Value) -> Option<String> {
    owner_other_than(object, None)
}

/// The same for the hosting provider's tools. Once the provider manages the PKI, HyperShift no longer writes the
/// objects that the HostedControlPlane still controls, so that claim is ignored.
pub fn other_owner_for_provider(object: &Value, control_plane: Option<&ControlPlane>) -> Option<String> {
    let ignored = control_plane.filter(|control_plane| control_plane.provider_owns_pki);
    owner_other_than(object, ignored.map(|control_plane| control_plane.uid.as_str()))
}

fn owner_other_than(object: &Value, ignored_uid: Option<&str>) -> Option<String> {
    for owner in items(object, "/metadata/ownerReferences") {
        if owner["controller"] == true && Some(text(owner, "/uid")) != ignored_uid {
            return Some(format!("the controller of {} {}", text(owner, "/kind"), text(owner, "/name")));
        }
    }
    let manager = object.pointer("/metadata/labels")?.get(OWNER_LABEL)?.as_str()?;
    (manager != OWNER).then(|| manager.to_owned())
}
