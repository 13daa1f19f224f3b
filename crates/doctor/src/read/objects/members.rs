//! Reads the state of a hub's members from `Portcullis/cluster`.

use super::fields::{items, text};
use crate::evidence::Evidence;
use portcullis_api::clusters::check_name;
use serde_json::Value;

/// No hub has more, and the evidence must not grow with the input.
const MAX_MEMBERS: usize = 1000;

pub(crate) fn read_members(installation: &Value, evidence: &mut Evidence) {
    let members = &mut evidence.member_is_disconnected;
    for member in items(installation, "/status/members") {
        let name = text(member, "/name");
        if check_name(name).is_ok() {
            // A pasted object has strings for all its scalars.
            let is_connected = member.get("connected").is_some_and(|flag| flag == true || flag == "true");
            *members.entry(name.to_owned()).or_default() |= !is_connected;
        }
        if members.len() > MAX_MEMBERS {
            members.pop_last();
        }
    }
}
