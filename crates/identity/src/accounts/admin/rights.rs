//! The groups and roles that are bound to a user name, which its next holder would inherit.

use super::cluster::{Admin, AdminCluster};
use super::error::{CommandError, Rights};
use crate::accounts::user_names::carries_rights;
use portcullis_api::Object;

/// Returns `None` if the name has no rights.
pub(super) async fn rights_of<C: AdminCluster>(admin: &Admin<C>, user: &str) -> Result<Option<Rights>, CommandError> {
    let groups = admin.records.find(|object| is_group_of(object, user)).await?;
    let groups: Vec<String> = groups.iter().map(|group| group.name().to_owned()).collect();
    let bindings: Vec<String> = admin.cluster.bindings_of_user(user).await?.iter().map(C::describe).collect();
    if !carries_rights(&groups, !bindings.is_empty()) {
        return Ok(None);
    }
    Ok(Some(Rights { user: user.to_owned(), groups, bindings }))
}

pub(super) fn is_group_of(object: &Object, user: &str) -> bool {
    matches!(object, Object::Group(group) if group.users.iter().any(|member| member == user))
}
