//! `portcullis user show`.

use super::context::CommandContext;
use super::options::PersonOptions;
use crate::{people_api, rights};
use anyhow::Result;
use portcullis_api::history::LoginEntry;
use portcullis_api::people::{PEOPLE, PersonDetails};
use portcullis_client::table::Table;
use portcullis_client::wording::{describe_factor, describe_grant, local_time, time_or_never};

pub(super) async fn show(context: &CommandContext<'_>, options: &PersonOptions) -> Result<()> {
    let details: PersonDetails = people_api::get(&context.client, &[PEOPLE, &options.user()], &[]).await?;
    context.output.print(&details, to_table(&details).render()?)
}

fn to_table(details: &PersonDetails) -> Table {
    let person = &details.person;
    let mut table = Table::default();
    table.field("Name", &person.name);
    if !person.full_name.is_empty() {
        table.field("Full name", &person.full_name);
    }
    table.field("State", &person.state.to_string());
    if let Some(suspension) = &person.suspension {
        table.field("Disabled", &format!("{} by {}", local_time(suspension.at), suspension.by));
        table.field("Reason", &suspension.reason);
    }
    if let Some(end) = person.invitation_expires_at {
        table.field("Link works until", &local_time(end));
    }
    table.field("Providers", &person.providers.join(", "));
    table.fields("Identities", person.identities.iter().cloned());
    table.field("Groups", &person.groups.join(", "));
    table.fields("Grants", person.grants.iter().map(describe_grant));
    table.field("Factor required", if person.mfa_required { "yes" } else { "no" });
    table.fields("Factors", person.factors.iter().map(describe_factor));
    if !person.factors.is_empty() {
        table.field("Recovery codes", &person.recovery_codes.to_string());
    }
    match &person.bindings {
        Some(bindings) => table.fields("Roles", bindings.iter().map(rights::describe)),
        None => table.field("Roles", "unknown, because you may not list role bindings"),
    }
    table.field("Sessions", &details.sessions.to_string());
    table.field("Last login", &time_or_never(person.last_login));
    table.fields("Recent logins", details.recent_logins.iter().map(describe_login));
    table
}

fn describe_login(login: &LoginEntry) -> String {
    let source = login.source.map(|address| format!(", from {address}")).unwrap_or_default();
    format!("{} at {}, by {}{source}", local_time(login.time), login.provider, login.method)
}
