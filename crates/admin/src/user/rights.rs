//! What a user name is bound to, which is what its next holder would inherit.

use super::bindings;
use super::people::People;
use anyhow::{Result, ensure};
use portcullis_api::Object;

/// Fails, naming the rights of `user`, if it has any. `remedy` says how to go on.
pub(super) async fn require_none(client: &kube::Client, people: &People, user: &str, remedy: &str) -> Result<()> {
    let groups = people.find(|object| is_member(object, user)).await?;
    let mut rights: Vec<String> = groups.iter().map(|group| format!("membership of Group {}", group.name())).collect();
    rights.extend(bindings::naming(client, user).await?.iter().map(bindings::describe_whole));
    ensure!(
        rights.is_empty(),
        "the name {user} still has its last holder's rights:\n  {}\n{remedy}",
        rights.join("\n  ")
    );
    Ok(())
}

pub(super) fn is_member(object: &Object, user: &str) -> bool {
    matches!(object, Object::Group(group) if group.users.iter().any(|member| member == user))
}
