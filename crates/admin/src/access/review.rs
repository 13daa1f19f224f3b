//! `portcullis access review`.

use crate::{people_api, rights};
use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use portcullis_api::clusters::HUB_GROUP_MEMBERS;
use portcullis_api::duration::{format_seconds, parse_seconds};
use portcullis_api::people::{AccessReview, PEOPLE, ReviewedPerson};
use portcullis_client::table::Table;
use portcullis_client::terminal::{plain, say, say_json};
use portcullis_client::wording::{count, local_time};
use portcullis_identity::people::to_csv;
use std::io::{IsTerminal, Write, stdout};

#[derive(Args)]
pub(super) struct ReviewOptions {
    /// Flag people who have not logged in for this long
    #[arg(long, value_name = "T", default_value = "90d", value_parser = parse_seconds)]
    dormant_after: i64,
    /// At a hub, include only this member [default: all of them]
    #[arg(long, value_name = "NAME")]
    member: Option<String>,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: ReviewOutput,
}

#[derive(Clone, Copy, ValueEnum)]
enum ReviewOutput {
    Text,
    Json,
    Csv,
}

pub(super) async fn review(client: &kube::Client, options: &ReviewOptions) -> Result<()> {
    let query = [
        ("review", "true"),
        ("dormantAfterSeconds", &options.dormant_after.to_string()),
        ("member", options.member.as_deref().unwrap_or_default()),
    ];
    let review: AccessReview = people_api::get(client, &[PEOPLE], &query).await?;
    match options.output {
        ReviewOutput::Text => say(to_text(&review)?),
        ReviewOutput::Json => say_json(&review)?,
        ReviewOutput::Csv => print_csv(&to_csv(&review))?,
    }
    Ok(())
}

/// A file gets the exact bytes, and an auditor must not be handed half of it because the disk was full.
fn print_csv(csv: &str) -> Result<()> {
    if stdout().is_terminal() {
        say(csv.trim_end());
        return Ok(());
    }
    stdout().write_all(csv.as_bytes()).and_then(|()| stdout().flush()).context("cannot write the review")
}

fn to_text(review: &AccessReview) -> Result<String> {
    let mut table = Table::new(&[&["NAME", "FLAGS", "PROVIDERS"][..], &rights::SUMMARY_HEADINGS].concat());
    for ReviewedPerson { person, dormant, orphaned, cluster } in &review.people {
        let flags = [dormant.then_some("dormant"), orphaned.then_some("orphaned")];
        let flags = flags.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let [state, groups, factors, last_login, roles] = rights::summary(person);
        let name = if cluster.is_empty() { person.name.clone() } else { format!("{} on {cluster}", person.name) };
        table.row(&[&name, &flags, &person.providers.join(", "), &state, &groups, &factors, &last_login, &roles]);
    }
    let mut text = table.render()?;
    if !review.everyone.is_empty() {
        text.push_str("\n\nEveryone who logs in also has:");
        text.extend(review.everyone.iter().map(|binding| format!("\n  {}", plain(&rights::describe(binding)))));
    }
    if review.people.iter().any(|reviewed| reviewed.person.name == HUB_GROUP_MEMBERS && reviewed.cluster.is_empty()) {
        text.push_str(&format!(
            "\n\n{HUB_GROUP_MEMBERS} is whoever has those groups at the hub. The review at the hub names them."
        ));
    }
    if !review.members.is_empty() {
        text.push_str(&format!("\n\nThis includes {}.", count(review.members.len(), "member")));
        for member in review.members.iter().filter(|member| !member.gap.is_empty()) {
            text.push_str(&format!("\n  {} is incomplete: {}", plain(&member.name), plain(&member.gap)));
        }
    }
    Ok(format!(
        "{text}\n\nAs of {}. Dormant means no login for {}. Orphaned means that no account logs in with the name.",
        local_time(review.time),
        format_seconds(review.dormant_after_seconds)
    ))
}
