//! `portcullis user disable`, `enable`, `revoke` and `reset-mfa`.

use super::context::CommandContext;
use super::invite;
use super::options::PersonOptions;
use crate::people_api;
use anyhow::Result;
use clap::Args;
use portcullis_api::people::{Comment, PEOPLE, Person, PersonChanged};
use serde::Serialize;

#[derive(Args)]
pub(super) struct DisableOptions {
    #[command(flatten)]
    person: PersonOptions,
    /// Why, for the audit history and for `user show`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub(super) async fn disable(context: &CommandContext<'_>, options: &DisableOptions) -> Result<()> {
    let user = options.person.user();
    let result = ask(context, &user, "disable", options.reason.as_deref().unwrap_or_default()).await?;
    let text = if result.changed {
        format!("Disabled {user}. Their sessions have ended, and their logins are refused until you enable them.")
    } else {
        format!("{user} is disabled already.")
    };
    report(context, &result, text)
}

pub(super) async fn enable(context: &CommandContext<'_>, options: &PersonOptions) -> Result<()> {
    let user = options.user();
    let result = ask(context, &user, "enable", "").await?;
    let text = if result.changed {
        format!("Enabled {user}. Their old sessions stay ended, so they must log in again.")
    } else {
        format!("{user} is not disabled.")
    };
    report(context, &result, text)
}

pub(super) async fn revoke(context: &CommandContext<'_>, options: &PersonOptions) -> Result<()> {
    let user = options.user();
    let result = ask(context, &user, "revoke", "").await?;
    report(context, &result, format!("Ended all sessions of {user}."))
}

pub(super) async fn reset_mfa(context: &CommandContext<'_>, options: &PersonOptions) -> Result<()> {
    let user = options.user();
    let result = ask(context, &user, "reset-mfa", "").await?;
    let mut text = if result.changed {
        format!("Removed the second factors and recovery codes of {user}, and ended their sessions.")
    } else {
        format!("{user} has no second factor.")
    };
    if let Some(link) = &result.link {
        text = format!("{text}\n{}", invite::describe(&user, link));
    }
    report(context, &result, text)
}

async fn ask(context: &CommandContext<'_>, user: &str, action: &str, reason: &str) -> Result<PersonChanged> {
    people_api::post(&context.client, &[PEOPLE, user, action], &Comment { reason: reason.to_owned() }).await
}

fn report(context: &CommandContext<'_>, result: &PersonChanged, text: String) -> Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        person: &'a Person,
        changed: bool,
        invitation: Option<&'a str>,
    }
    let invitation = result.link.as_ref().map(|link| link.invitation.as_str());
    context.output.print(&Report { person: &result.person, changed: result.changed, invitation }, text)
}
