//! The groups and roles that are bound to a user name, which its next holder would inherit.

use super::bindings;
use super::records::UserRecords;
use super::rules::removal::is_group_of;
use anyhow::{Result, ensure};

/// Fails if `user` has any rights. The error lists them, and ends with `remedy`.
pub(super) async fn require_none(client: &kube::Client, records: &UserRecords, user: &str, remedy: &str) -> Result<()> {
    let groups = records.find(|object| is_group_of(object, user)).await?;
    let mut rights: Vec<String> = groups.iter().map(|group| format!("membership of Group {}", group.name())).collect();
    rights.extend(bindings::of_user(client, user).await?.iter().map(bindings::describe));
    ensure!(
        rights.is_empty(),
        "the name {user} still has its last holder's rights:\n  {}\n{remedy}",
        rights.join("\n  ")
    );
    Ok(())
}
