//! Whether the caller may use a resource.

use crate::catalog::{ApiResource, Verb};
use portcullis_identity::cluster::UserInfo;
use portcullis_replica::authz::allows;
use portcullis_replica::{Replica, RequestAttributes, ResourceAttributes, Status};

#[derive(Clone, Copy)]
pub(crate) struct Action<'a> {
    pub verb: Verb,
    pub resource: &'a ApiResource,
    pub name: &'a str,
}

pub(crate) async fn require(replica: &Replica, caller: &UserInfo, action: Action<'_>) -> Result<(), Status> {
    let Action { verb, resource, name } = action;
    let verb = verb.name();
    let ApiResource { group, plural, .. } = *resource;
    let attributes = RequestAttributes::resource(ResourceAttributes {
        verb: verb.clone(),
        group: group.to_owned(),
        version: "v1".to_owned(),
        resource: plural.to_owned(),
        name: name.to_owned(),
        ..ResourceAttributes::default()
    });
    if allows(replica, caller, &attributes).await? {
        return Ok(());
    }
    let user = &caller.username;
    let message =
        format!("User {user:?} cannot {verb} resource {plural:?} in API group {group:?} at the cluster scope");
    Err(Status::forbidden(message).with_details(resource.details(name)))
}
