//! `portcullis audit`.

use crate::cluster::{self, ClusterOptions};
use crate::{dates, people_api};
use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::{Timestamp, Zoned};
use portcullis_api::history::ChangeEntry;
use portcullis_api::people::{AUDIT_EVENTS, AuditPage};
use portcullis_client::table::Table;
use portcullis_client::terminal::{Output, note, say, say_json};
use portcullis_client::wording::{count, local_time, local_zone};
use portcullis_clock::Clock;
use portcullis_identity::accounts::admin::user_name_for;

const DEFAULT_LIMIT: usize = 100;

#[derive(Args)]
pub struct AuditOptions {
    /// Only what was done by or to this user
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Start this long ago, such as 2h or 30d, or at a date, such as 2027-01-05 or "2027-01-05 17:00"
    #[arg(long, value_name = "T|DATE")]
    since: Option<String>,
    /// Stop at this date. One without a time includes that day
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// Show each person's recent logins too
    #[arg(long)]
    logins: bool,
    /// Only events with this text in any field
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Show only this many of the newest events; 0 shows all [default: 100, or all with --since]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

pub async fn run(options: AuditOptions, clock: &Clock) -> Result<()> {
    let query = to_query(&options, &clock.now().to_zoned(local_zone()))?;
    let client = cluster::connect(&options.cluster).await?;
    let query: Vec<(&str, &str)> = query.iter().map(|(name, value)| (*name, value.as_str())).collect();
    let page: AuditPage = people_api::get(&client, &[AUDIT_EVENTS], &query).await?;
    match options.output {
        Output::Json => say_json(&page)?,
        Output::Text if page.events.is_empty() => note("The history has no such events."),
        Output::Text => say(to_table(&page.events).render()?),
    }
    if page.next.is_some() {
        note("There are older events; --limit 0 shows all.");
    }
    if page.dropped > 0 {
        let dropped = count(page.dropped.try_into()?, "change");
        note(format!("warning: the history had no room for {dropped} of this period; see the replicas' audit logs"));
    }
    Ok(())
}

fn to_query(options: &AuditOptions, now: &Zoned) -> Result<[(&'static str, String); 6]> {
    let since = options.since.as_ref().map(|typed| dates::parse_since(typed, now)).transpose().context("--since")?;
    let until = options.until.as_ref().map(|typed| dates::parse_until(typed, now)).transpose().context("--until")?;
    ensure!(since.zip(until).is_none_or(|(since, until)| since < until), "--until must be later than --since");
    // Someone who names a period must not be handed only part of it.
    let limit = options.limit.unwrap_or(if since.is_some() { 0 } else { DEFAULT_LIMIT });
    let user = match options.user.as_deref() {
        // An actor can have a name that no User could, such as `kube:admin`.
        Some(name) if name.contains(':') => name.to_owned(),
        Some(name) => {
            ensure!(!name.is_empty(), "--user must not be empty");
            user_name_for(name)
        }
        None => String::new(),
    };
    let text = |time: Option<Timestamp>| time.map(|time| time.to_string()).unwrap_or_default();
    Ok([
        ("user", user),
        ("search", options.search.clone().unwrap_or_default()),
        ("since", text(since)),
        ("before", text(until)),
        ("withLogins", options.logins.to_string()),
        ("limit", limit.to_string()),
    ])
}

fn to_table(events: &[ChangeEntry]) -> Table {
    let mut table = Table::new(&["TIME", "EVENT", "BY", "USER", "GROUP", "GRANT", "DETAIL"]);
    for ChangeEntry { time, event, actor, user, group, grant, detail } in events {
        table.row(&[&local_time(*time), event, actor, user, group, grant, detail]);
    }
    table
}
