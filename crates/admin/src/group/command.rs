//! The subcommands of `portcullis group`.

use super::members::{self, parse_group, synced_by};
use crate::cluster::{self, ClusterOptions};
use crate::people_api::{self, status_of};
use crate::rights;
use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use portcullis_api::members::Members;
use portcullis_api::names;
use portcullis_api::people::PEOPLE;
use portcullis_client::table::Table;
use portcullis_client::terminal::{Output, note, say, say_json};
use portcullis_client::wording::count;
use portcullis_identity::accounts::admin::user_name_for;
use serde::de::IgnoredAny;
use serde_json::json;
use std::collections::BTreeSet;

#[derive(Args)]
#[command(mut_args(|argument| argument.global(true)))]
pub struct GroupOptions {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Subcommand)]
enum Action {
    /// Create an empty Group
    Create {
        /// The Group's name
        #[arg(value_parser = parse_group)]
        group: String,
    },
    /// Delete a Group. Role bindings that name it stay
    Delete {
        /// The Group's name
        #[arg(value_parser = parse_group)]
        group: String,
    },
    /// List the Groups and their members
    List,
    /// Add people to a Group
    Add {
        #[command(flatten)]
        members: MemberOptions,
        /// Accept a name that nobody has yet. Whoever first logs in with it is a member
        #[arg(long)]
        allow_unknown: bool,
    },
    /// Take people out of a Group
    Remove(MemberOptions),
}

#[derive(Args)]
struct MemberOptions {
    /// The Group's name
    #[arg(value_parser = parse_group)]
    group: String,
    /// The user names
    #[arg(required = true, value_name = "USER", value_parser = parse_member)]
    users: Vec<String>,
}

/// A Group may list Kubernetes' own users too, so a name with a colon is taken as it is.
fn parse_member(text: &str) -> Result<String, &'static str> {
    let name = if text.contains(['/', '%']) { user_name_for(text) } else { text.to_owned() };
    names::path_segment(&name)?;
    Ok(name)
}

pub async fn run(options: GroupOptions) -> Result<()> {
    let client = cluster::connect(&options.cluster).await?;
    let output = options.output;
    match &options.action {
        Action::Create { group } => create(&client, group, output).await,
        Action::Delete { group } => delete(&client, group, output).await,
        Action::List => list(&client, output).await,
        Action::Add { members, allow_unknown } => add(&client, members, *allow_unknown, output).await,
        Action::Remove(members) => remove(&client, members, output).await,
    }
}

async fn create(client: &kube::Client, name: &str, output: Output) -> Result<()> {
    let is_created = members::create(client, name).await?;
    let text = if is_created { format!("Made Group {name}.") } else { format!("Group {name} exists already.") };
    output.print(&json!({"name": name, "changed": is_created}), text)
}

async fn delete(client: &kube::Client, name: &str, output: Output) -> Result<()> {
    let deleted = members::delete(client, name).await?;
    let text = match &deleted {
        Some(group) => format!("Deleted Group {name}, which had {}.", count(group.users.len(), "member")),
        None => format!("There is no Group {name}."),
    };
    if deleted.is_some() && rights::is_bound(client, name).await == Some(true) {
        note(format!(
            "warning: role bindings still name {name}, so a grant or a new Group of that name has their roles"
        ));
    }
    let removed = deleted.as_ref().map(|group| group.users.clone()).unwrap_or_default();
    output.print(&json!({"name": name, "changed": deleted.is_some(), "removed": removed}), text)
}

async fn list(client: &kube::Client, output: Output) -> Result<()> {
    let groups = members::list(client).await?;
    let mut table = Table::new(&["NAME", "SYNCED BY", "MEMBERS"]);
    let mut items = Vec::new();
    for group in &groups {
        let owner = synced_by(group);
        let members: Vec<&str> = group.users.iter().map(String::as_str).collect();
        table.row(&[&group.metadata.name, owner.as_deref().unwrap_or_default(), &members.join(", ")]);
        items.push(json!({"name": group.metadata.name, "syncedBy": owner, "users": group.users}));
    }
    match output {
        Output::Json => say_json(&json!({"groups": items}))?,
        Output::Text if groups.is_empty() => note("There are no Groups; `portcullis group create NAME` makes one."),
        Output::Text => say(table.render()?),
    }
    Ok(())
}

async fn add(client: &kube::Client, options: &MemberOptions, allow_unknown: bool, output: Output) -> Result<()> {
    let name = &options.group;
    let users: BTreeSet<&str> = options.users.iter().map(String::as_str).collect();
    if !allow_unknown {
        require_known(client, &users).await?;
    }
    let before = members::change(client, name, |list| users.iter().for_each(|user| list.add(user))).await?;
    let (present, added) = split_by_membership(&users, &before);
    let mut sentences = Vec::new();
    if !added.is_empty() {
        sentences.push(format!("Added {} to Group {name}.", added.join(", ")));
    }
    if !present.is_empty() {
        sentences.push(format!("Group {name} already has {}.", present.join(", ")));
    }
    output.print(&json!({"name": name, "changed": !added.is_empty(), "added": added}), sentences.join(" "))
}

/// A mistyped name would give the Group's rights to whoever gets that name later.
async fn require_known(client: &kube::Client, users: &BTreeSet<&str>) -> Result<()> {
    let mut unknown = Vec::new();
    for &user in users {
        match people_api::find::<IgnoredAny>(client, &[PEOPLE, user]).await {
            Ok(Some(_)) => {}
            Ok(None) => unknown.push(user),
            Err(error) if status_of(&error) == Some(403) => {
                note(format!("warning: you may not look up {user}, so check the spelling yourself"));
            }
            Err(error) => return Err(error),
        }
    }
    ensure!(
        unknown.is_empty(),
        "nobody is called {}, so nothing was changed; for someone who has yet to log in, add --allow-unknown",
        unknown.join(" or ")
    );
    Ok(())
}

async fn remove(client: &kube::Client, options: &MemberOptions, output: Output) -> Result<()> {
    let name = &options.group;
    let users: BTreeSet<&str> = options.users.iter().map(String::as_str).collect();
    let before = members::change(client, name, |list| list.retain(|member| !users.contains(member.as_str()))).await?;
    let (removed, absent) = split_by_membership(&users, &before);
    if !absent.is_empty() {
        note(format!("warning: Group {name} does not list {}", absent.join(" or ")));
    }
    let text = if removed.is_empty() {
        "Nothing was changed.".to_owned()
    } else {
        format!("Took {} out of Group {name}.", removed.join(", "))
    };
    output.print(&json!({"name": name, "changed": !removed.is_empty(), "removed": removed}), text)
}

/// Returns the `users` that are among `members`, and the rest.
fn split_by_membership<'a>(users: &BTreeSet<&'a str>, members: &Members) -> (Vec<&'a str>, Vec<&'a str>) {
    users.iter().partition(|user| members.contains(user))
}
