//! Whether the caller may use a resource.

use super::catalog::{ApiResource, Verb};
use portcullis_identity::cluster::UserInfo;
use portcullis_replica::authz::allows;
use portcullis_replica::{Replica, Status};
use serde_json::json;

#[derive(Clone, Copy)]
pub(super) struct Action<'a> {
    pub verb: Verb,
    pub resource: &'a ApiResource,
    pub name: &'a str,
}

pub(super) async fn require(replica: &Replica, caller: &UserInfo, action: Action<'_>) -> Result<(), Status> {
    let Action { verb, resource, name } = action;
    let attributes = json!({"verb": verb.name(), "group": resource.group, "version": "v1", "resource": resource.plural, "name": name});
    if allows(replica, caller, json!({"resourceAttributes": attributes})).await? {
        return Ok(());
    }
    let (user, verb, plural, group) = (&caller.username, verb.name(), resource.plural, resource.group);
    let message =
        format!("User {user:?} cannot {verb} resource {plural:?} in API group {group:?} at the cluster scope");
    Err(Status::forbidden(message).with_details(resource.details(name)))
}
