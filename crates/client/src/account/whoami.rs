//! `portcullis whoami`.

use super::connection::Connection;
use super::options::AccountOptions;
use crate::table::Table;
use crate::wording::{describe_factor, describe_grant, local_time, time_or_never};
use anyhow::Result;
use portcullis_clock::Clock;

pub async fn whoami(options: AccountOptions, clock: &Clock) -> Result<()> {
    let account = Connection::open(&options, clock).await?.account;
    let mut table = Table::default();
    table.field("User", &account.user);
    table.field("Identity", &account.identity);
    table.field("Groups", &account.groups.join(", "));
    table.fields("Grants", account.grants.iter().map(describe_grant));
    table.fields("Factors", account.factors.iter().map(describe_factor));
    table.field("Methods", &account.methods.join(", "));
    table.field("Logged in", &account.auth_time.map(local_time).unwrap_or_default());
    table.field("Session ends", &time_or_never(account.session_ends_at));
    options.output.print(&account, table.render()?)
}
