//! `portcullis provider remove`.

use super::references;
use super::settings::{self, Installation, WaitOptions};
use crate::{cluster, people_api};
use anyhow::{Context, Result, ensure};
use clap::Args;
use portcullis_api::bundle::Bundle;
use portcullis_api::login_settings::remove_provider;
use portcullis_api::names::shell_word;
use portcullis_api::people::{PEOPLE, PeoplePage, ReportedEvent};
use portcullis_client::terminal::{Output, note, plain};
use portcullis_clock::Clock;
use portcullis_pki::explain;
use serde::Serialize;
use serde_json::json;

const MAX_NAMES_SHOWN: usize = 20;

#[derive(Args)]
pub(super) struct RemoveOptions {
    /// The provider's name
    name: String,
    /// Say who is affected, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove it even if you log in through it, or if it is not known who does
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    wait: WaitOptions,
}

/// The people who have an account at the provider.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Affected {
    /// They have no account at any other provider.
    locked_out: Vec<String>,
    with_another_provider: Vec<String>,
}

pub(super) async fn remove(
    client: &kube::Client,
    options: &RemoveOptions,
    output: Output,
    clock: &Clock,
) -> Result<()> {
    let name = options.name.as_str();
    let mut removed = settings::edit(client, true, |spec| remove_provider(spec, name)).await?;
    let affected = match find_affected(client, name).await {
        Ok(affected) => Some(affected),
        Err(error) if options.force => {
            note(format!("warning: it is not known who logs in through it: {}", explain(error.as_ref())));
            None
        }
        Err(error) => return Err(error).context("cannot tell who logs in through it; --force removes it anyway"),
    };
    let has_options = Installation::read(client).await?.options_of(name).is_some();
    let mut is_in_force = false;
    if !options.dry_run {
        if let Some(affected) = affected.as_ref().filter(|_| !options.force) {
            let own_name = cluster::caller(client).await?.username.unwrap_or_default();
            let is_locked_out = affected.locked_out.contains(&own_name);
            ensure!(
                !is_locked_out,
                "you log in through this provider, and would be locked out; --force removes it anyway"
            );
        }
        removed = settings::edit(client, false, |spec| remove_provider(spec, name)).await?;
        people_api::report_change(client, ReportedEvent::ProviderRemoved, "", name).await;
        let has_change = |bundle: &Bundle| bundle.providers.iter().all(|published| published.name != name);
        is_in_force = options.wait.await_in_force(client, has_change, clock).await;
    }

    let mut kept = references::named_by(&removed);
    if has_options {
        kept.push("its options in spec.providers.byName of Portcullis/cluster".to_owned());
    }
    let verb = if options.dry_run { "This would remove" } else { "Removed" };
    let mut lines = vec![format!("{verb} provider {}, and so the tokens that came from it.", shell_word(name))];
    lines.extend(affected.iter().flat_map(Affected::lines));
    kept.iter().for_each(|object| lines.push(format!("Left in place: {object}")));
    let result = json!({
        "name": name,
        "dryRun": options.dry_run,
        "provider": removed,
        "affected": affected,
        "kept": kept,
        "inForce": is_in_force,
    });
    output.print(&result, lines.join("\n"))
}

async fn find_affected(client: &kube::Client, provider: &str) -> Result<Affected> {
    let page: PeoplePage = people_api::get(client, &[PEOPLE], &[]).await?;
    let mut affected = Affected::default();
    for person in page.people.into_iter().filter(|person| person.providers.iter().any(|name| name == provider)) {
        if person.providers.iter().all(|name| name == provider) {
            affected.locked_out.push(person.name);
        } else {
            affected.with_another_provider.push(person.name);
        }
    }
    Ok(affected)
}

impl Affected {
    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (label, names) in
            [("No other way to log in", &self.locked_out), ("Another provider too", &self.with_another_provider)]
        {
            let mut shown: Vec<String> = names.iter().take(MAX_NAMES_SHOWN).map(|name| plain(name)).collect();
            if names.len() > MAX_NAMES_SHOWN {
                shown.push("and more, whom -o json lists".to_owned());
            }
            if !names.is_empty() {
                lines.push(format!("{label} ({}): {}", names.len(), shown.join(", ")));
            }
        }
        lines.push(if lines.is_empty() {
            "Nobody has logged in through it.".to_owned()
        } else {
            "Their Users and roles stay. `portcullis user remove` removes those.".to_owned()
        });
        lines
    }
}
