//! `portcullis whoami`.

use super::connection::Connection;
use super::options::AccountOptions;
use crate::table::Table;
use crate::wording::{describe_factor, describe_grant, local_time, time_or_never};
use anyhow::Result;
use portcullis_api::clusters::HUB_USER_PREFIX;
use portcullis_clock::Clock;

pub async fn whoami(options: AccountOptions, clock: &Clock) -> Result<()> {
    let connection = Connection::open(&options, clock).await?;
    let account = &connection.account;
    let mut table = Table::default();
    table.field("User", &account.user);
    if let Some(member) = connection.member() {
        table.field("Member", &format!("{member}, where you are {HUB_USER_PREFIX}{}", account.user));
    }
    table.field("Identity", &account.identity);
    table.field("Groups", &account.groups.join(", "));
    table.fields("Grants", account.grants.iter().map(describe_grant));
    table.fields("Factors", account.factors.iter().map(describe_factor));
    table.field("Methods", &account.methods.join(", "));
    table.field("Logged in", &account.auth_time.map(local_time).unwrap_or_default());
    table.field("Session ends", &time_or_never(account.session_ends_at));
    options.output.print(account, table.render()?)
}
