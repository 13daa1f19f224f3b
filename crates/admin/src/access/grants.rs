//! `portcullis access grant`, `request`, `approve`, `deny` and `end`.

use crate::group::members::parse_group;
use crate::{dates, people_api, rights};
use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use portcullis_api::duration::{format_seconds, parse_seconds};
use portcullis_api::names::shell_word;
use portcullis_api::people::{Comment, GRANTS, Grant, NewGrant};
use portcullis_client::terminal::{Output, note};
use portcullis_client::wording::{local_time, local_zone, time_or_never};
use portcullis_clock::Clock;
use portcullis_identity::accounts::admin::user_name_for;

#[derive(Args)]
#[command(group(ArgGroup::new("end").required(true).args(["length", "until"])))]
pub(super) struct GrantOptions {
    /// The user name
    user: String,
    /// For how long, such as 30m, 2h or 7d
    #[arg(long = "for", value_name = "T", value_parser = parse_seconds)]
    length: Option<i64>,
    /// Until when, such as "2027-01-05 17:00". A date without a time includes that day
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    #[command(flatten)]
    purpose: PurposeOptions,
}

#[derive(Args)]
pub(super) struct RequestOptions {
    /// For how long from the approval, such as 30m, 2h or 7d
    #[arg(long = "for", value_name = "T", value_parser = parse_seconds)]
    length: i64,
    #[command(flatten)]
    purpose: PurposeOptions,
}

#[derive(Args)]
struct PurposeOptions {
    /// The group, whose role bindings give the rights
    #[arg(long, value_parser = parse_group)]
    group: String,
    /// Why, for approvers and for the audit history
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Args)]
pub(super) struct IdOptions {
    /// The ID, as `access list` shows it
    id: String,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Args)]
pub(super) struct ReasonOptions {
    #[command(flatten)]
    target: IdOptions,
    /// Why, for the audit history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub(super) async fn grant(client: &kube::Client, options: &GrantOptions, clock: &Clock) -> Result<()> {
    // The API reads a grant to nobody as a request of the caller's own.
    ensure!(!options.user.is_empty(), "the user name must not be empty");
    let seconds = match &options.until {
        Some(typed) => {
            let now = clock.now();
            let end = dates::parse_until(typed, &now.to_zoned(local_zone())).context("--until")?;
            ensure!(end.as_second() > now.as_second(), "--until: {} has passed", local_time(end));
            end.as_second() - now.as_second()
        }
        None => options.length.unwrap_or_default(),
    };
    let grant = create(client, user_name_for(&options.user), seconds, &options.purpose).await?;
    let text = format!("Granted {}. {}", describe_active(&grant), how_to_end(&grant));
    options.purpose.output.print(&grant, text)
}

pub(super) async fn request(client: &kube::Client, options: &RequestOptions) -> Result<()> {
    let grant = create(client, String::new(), options.length, &options.purpose).await?;
    let text = format!(
        "Asked for group {} for {}. Within a day, an approver must run:\n\n  portcullis access approve {}",
        grant.group,
        format_seconds(grant.seconds),
        shell_word(&grant.id)
    );
    options.purpose.output.print(&grant, text)
}

pub(super) async fn approve(client: &kube::Client, options: &IdOptions) -> Result<()> {
    let grant = act(client, &options.id, "approve", None).await?;
    print_warnings(client, &grant).await;
    options.output.print(&grant, format!("Approved {}. {}", describe_active(&grant), how_to_end(&grant)))
}

pub(super) async fn deny(client: &kube::Client, options: &ReasonOptions) -> Result<()> {
    let grant = act(client, &options.target.id, "deny", options.reason.as_deref()).await?;
    options.target.output.print(&grant, format!("Denied the request of {} for group {}.", grant.user, grant.group))
}

pub(super) async fn end(client: &kube::Client, options: &ReasonOptions) -> Result<()> {
    let grant = act(client, &options.target.id, "end", options.reason.as_deref()).await?;
    let text = if grant.decided_by.is_empty() {
        format!("Withdrew the request of {} for group {}.", grant.user, grant.group)
    } else {
        format!("Ended the grant of group {} to {}.", grant.group, grant.user)
    };
    options.target.output.print(&grant, text)
}

async fn create(client: &kube::Client, user: String, seconds: i64, purpose: &PurposeOptions) -> Result<Grant> {
    let new = NewGrant { user, group: purpose.group.clone(), seconds, reason: purpose.reason.clone() };
    let grant = people_api::post(client, &[GRANTS], &new).await?;
    print_warnings(client, &grant).await;
    Ok(grant)
}

async fn act(client: &kube::Client, id: &str, action: &str, reason: Option<&str>) -> Result<Grant> {
    let comment = Comment { reason: reason.unwrap_or_default().to_owned() };
    people_api::post(client, &[GRANTS, id.trim(), action], &comment).await
}

async fn print_warnings(client: &kube::Client, grant: &Grant) {
    let Grant { user, group, .. } = grant;
    if grant.needs_factor {
        note(format!(
            "warning: {user} has no second factor, and cannot log in while they have group {group}; for a link that \
             enrols one, an admin runs: portcullis user invite {}",
            shell_word(user)
        ));
    }
    if rights::is_bound(client, group).await == Some(false) {
        note(format!("warning: no role binding names group {group}, so it gives no rights in the cluster"));
    }
}

fn describe_active(grant: &Grant) -> String {
    format!("group {} for {}, until {}", grant.group, grant.user, time_or_never(grant.ends_at))
}

fn how_to_end(grant: &Grant) -> String {
    format!("To end it sooner:\n\n  portcullis access end {}", shell_word(&grant.id))
}
