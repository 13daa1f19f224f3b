//! The groups and roles that are bound to a user name, which its next holder would inherit.

use super::cluster::{Admin, AdminCluster};
use super::error::{CommandError, Rights};
use crate::accounts::user_names::carries_rights;
use portcullis_api::Object;

/// Returns `None` if the name has no rights.
pub(super) async fn rights_of<C: AdminCluster>(admin: &Admin<C>, user: &str) -> Result<Option<Rights>, CommandError> {
    let binds_user = |object: &Object| matches!(object, Object::Member(member) if member.may_bind(user));
    let found = admin.records.find(|object| is_group_of(object, user) || binds_user(object)).await?;
    let (members, groups): (Vec<_>, Vec<_>) = found.into_iter().partition(binds_user);
    let groups: Vec<String> = groups.iter().map(|group| group.name().to_owned()).collect();
    let mut bindings: Vec<String> = admin.cluster.bindings_of_user(user).await?.iter().map(C::describe).collect();
    bindings.extend(members.iter().map(|member| format!("a role binding at the member {}", member.name())));
    if !carries_rights(&groups, !bindings.is_empty()) {
        return Ok(None);
    }
    Ok(Some(Rights { user: user.to_owned(), groups, bindings }))
}

pub(super) fn is_group_of(object: &Object, user: &str) -> bool {
    matches!(object, Object::Group(group) if group.users.contains(user))
}
