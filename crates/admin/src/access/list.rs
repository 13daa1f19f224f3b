//! `portcullis access list`.

use crate::people_api;
use anyhow::Result;
use clap::Args;
use portcullis_api::access_grant::GrantPhase;
use portcullis_api::duration::format_seconds;
use portcullis_api::people::{GRANTS, Grant, GrantList, Requestable};
use portcullis_client::table::Table;
use portcullis_client::terminal::Output;
use portcullis_client::wording::local_time;

#[derive(Args)]
pub(super) struct ListOptions {
    /// Also list those that were denied, or have ended or expired
    #[arg(long)]
    all: bool,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

pub(super) async fn list(client: &kube::Client, options: &ListOptions) -> Result<()> {
    let mut list: GrantList = people_api::get(client, &[GRANTS], &[]).await?;
    list.grants.retain(|grant| options.all || matches!(grant.state, GrantPhase::Pending | GrantPhase::Active));
    let mut paragraphs = vec![match (list.grants.is_empty(), options.all) {
        (true, true) => "You can see no requests or grants.".to_owned(),
        (true, false) => "You can see no pending requests or active grants; --all shows past ones.".to_owned(),
        (false, _) => grant_table(&list.grants).render()?,
    }];
    let decidable: Vec<&str> = list.grants.iter().filter(|grant| grant.may_decide).map(|grant| &*grant.id).collect();
    if !decidable.is_empty() {
        paragraphs.push(format!("You may approve or deny: {}", decidable.join(", ")));
    }
    if !list.requestable.is_empty() {
        paragraphs.push(format!("You may ask for:\n{}", requestable_table(&list.requestable).render()?));
    }
    options.output.print(&list, paragraphs.join("\n\n"))
}

fn grant_table(grants: &[Grant]) -> Table {
    let mut table = Table::new(&["ID", "USER", "GROUP", "STATE", "FOR", "ENDS", "DECIDED BY", "REASON"]);
    for grant in grants {
        table.row(&[
            &grant.id,
            &grant.user,
            &grant.group,
            &grant.state.to_string(),
            &format_seconds(grant.seconds),
            &grant.ends_at.map(local_time).unwrap_or_default(),
            &grant.decided_by,
            &grant.reason,
        ]);
    }
    table
}

fn requestable_table(groups: &[Requestable]) -> Table {
    let mut table = Table::new(&["GROUP", "AT MOST", "APPROVERS"]);
    for Requestable { group, max_seconds, approvers } in groups {
        table.row(&[group, &format_seconds(*max_seconds), &approvers.join(", ")]);
    }
    table
}
