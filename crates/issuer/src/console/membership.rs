//! Reads and changes Groups through their API, as the visitor.

use super::error::ConsoleError;
use super::visitor::{ATTEMPTS, Visitor, path_of};
use http::Method;
use portcullis_api::names;
use portcullis_api::user::Group;
use portcullis_api::well_known::USER_API;
use portcullis_identity::cluster::Action;
use portcullis_store::ProviderAnnotation;
use serde_json::{Value, json};

pub(super) const GROUPS: &str = "/apis/user.openshift.io/v1/groups";

/// An empty `name` asks about all Groups.
pub(super) async fn may(visitor: &Visitor<'_>, verb: &str, name: &str) -> Result<bool, ConsoleError> {
    visitor.may(Action { verb, group: USER_API, resource: "groups", name }).await
}

pub(super) fn check_name(name: &str) -> Result<(), ConsoleError> {
    names::colon_free(name).map_err(|rule| ConsoleError::Invalid(format!("a group's name {rule}")))
}

pub(super) async fn find(visitor: &Visitor<'_>, name: &str) -> Result<Option<Group>, ConsoleError> {
    check_name(name)?;
    visitor.get(&path_of(GROUPS, name)).await
}

pub(super) async fn require(visitor: &Visitor<'_>, name: &str) -> Result<Group, ConsoleError> {
    find(visitor, name).await?.ok_or_else(|| ConsoleError::Invalid(format!("there is no Group {name}")))
}

/// The providers that set the Group's members when people log in.
pub(super) fn providers_of(visitor: &Visitor<'_>, group: &Group) -> Vec<String> {
    let names = visitor.request.settings().providers.iter().map(|provider| &provider.name);
    names.filter(|name| ProviderAnnotation::of(name).is_on(group)).cloned().collect()
}

/// Returns a sentence that says what was done.
pub(super) async fn create(visitor: &Visitor<'_>, name: &str, users: &[&str]) -> Result<String, ConsoleError> {
    check_name(name)?;
    visitor.send::<Value>(Method::POST, GROUPS, Some(json!({"metadata": {"name": name}, "users": users}))).await?;
    Ok(if users.is_empty() {
        format!("Created {name}.")
    } else {
        format!("Created {name}, with {}.", users.join(", "))
    })
}

/// Returns a sentence that says what was done.
pub(super) async fn add(visitor: &Visitor<'_>, group: &str, user: &str) -> Result<String, ConsoleError> {
    names::user(user).map_err(|rule| ConsoleError::Invalid(format!("a user name {rule}")))?;
    let is_added = set_member(visitor, group, user, true).await?;
    Ok(if is_added { format!("Added {user} to {group}.") } else { format!("{group} already has {user}.") })
}

/// Returns a sentence that says what was done.
pub(super) async fn remove(visitor: &Visitor<'_>, group: &str, user: &str) -> Result<String, ConsoleError> {
    let is_removed = set_member(visitor, group, user, false).await?;
    Ok(if is_removed { format!("Removed {user} from {group}.") } else { format!("{group} does not have {user}.") })
}

/// Returns false if there was nothing to change.
async fn set_member(visitor: &Visitor<'_>, name: &str, user: &str, is_member: bool) -> Result<bool, ConsoleError> {
    for _ in 0..ATTEMPTS {
        let mut group = require(visitor, name).await?;
        match (group.users.contains(user), is_member) {
            (false, true) => group.users.add(user),
            (true, false) => group.users.remove(user),
            _ => return Ok(false),
        }
        match visitor.send::<Value>(Method::PUT, &path_of(GROUPS, name), Some(json!(group))).await {
            Err(ConsoleError::Conflict(_)) => {}
            // The Group was deleted meanwhile, which the next read reports.
            Ok(Value::Null) => {}
            outcome => return outcome.map(|_| true),
        }
    }
    Err(ConsoleError::Conflict(format!("Group {name} keeps changing; try again")))
}

/// Reads the names of groups, one on each line.
///
/// A comma may part two names, or be part of one. A wrong guess could leave people without a required factor, so such a
/// line must be a directory's name, one of `known`, or a Group's.
pub(super) async fn names_in(
    visitor: &Visitor<'_>,
    typed: &str,
    known: &[String],
) -> Result<Vec<String>, ConsoleError> {
    let mut groups: Vec<String> = Vec::new();
    for line in typed.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let is_one_name = !line.contains(',')
            || line.contains('=')
            || known.iter().any(|name| name == line)
            || (check_name(line).is_ok() && find(visitor, line).await?.is_some());
        if !is_one_name {
            let advice =
                "put each group on a line of its own, or create the Group first if the comma is part of its name";
            return Err(ConsoleError::Invalid(format!("{line:?} has a comma; {advice}")));
        }
        if !groups.iter().any(|group| group == line) {
            groups.push(line.to_owned());
        }
    }
    Ok(groups)
}
