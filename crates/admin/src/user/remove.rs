//! `portcullis user remove`.

use super::cluster::KubernetesCluster;
use super::context::CommandContext;
use super::options::AccountOptions;
use super::wording::explain;
use super::{bindings, provider};
use anyhow::{Context, Result};
use clap::Args;
use portcullis_api::names::shell_word;
use portcullis_api::people::ReportedEvent;
use portcullis_api::{Kind, Object};
use portcullis_client::terminal::note;
use portcullis_client::wording::count;
use portcullis_identity::accounts::admin::{AccountFile, Person, Removal};
use portcullis_store::bindings::Binding;
use serde_json::{Value, json};

#[derive(Args)]
pub(super) struct RemoveOptions {
    #[command(flatten)]
    account: AccountOptions,
    /// List what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn remove(context: &CommandContext<'_>, options: &RemoveOptions) -> Result<()> {
    let name = &options.account.name;
    let providers = provider::all_configured(&context.client).await?;
    let mut removal = Removal::of(&context.admin, &providers, name, context.chosen_provider).await.map_err(explain)?;
    warn_of_missing_providers(&context.client, name, &removal.person).await?;

    let mut is_in_force = false;
    if options.dry_run {
        removal.dry_run().await.map_err(explain)?;
    } else {
        let unfinished = || format!("the removal of {name} is not finished; run it again");
        removal.run().await.map_err(explain).with_context(unfinished)?;
        let providers: Vec<String> = removal.person.providers().map(|name| format!("provider {name}")).collect();
        context
            .audit(ReportedEvent::UserRemoved, removal.person.user.as_ref().unwrap_or(name), &providers.join(", "))
            .await;
        is_in_force = true;
        for (provider, account) in &removal.accounts {
            is_in_force &= context.await_in_force(&options.account, provider, account, None).await;
        }
    }
    context.output.print(&to_json(&removal, options, is_in_force), to_text(&removal, options))
}

async fn warn_of_missing_providers(client: &kube::Client, name: &str, person: &Person) -> Result<()> {
    let configured = provider::identity_providers(client).await?;
    for provider in person.providers() {
        if !configured.iter().any(|config| config.name == provider) {
            note(format!(
                "warning: provider {provider} is not configured; if it comes back with a line for {name}, run this again"
            ));
        }
    }
    Ok(())
}

fn to_json(removal: &Removal<'_, KubernetesCluster>, options: &RemoveOptions, is_in_force: bool) -> Value {
    let names = |kind| Vec::from_iter(removal.objects_of(kind).map(Object::name));
    json!({
        "name": options.account.name,
        "provider": removal.person.providers().next(),
        "inForce": is_in_force,
        "login": null,
        "dryRun": options.dry_run,
        "user": removal.person.user,
        "identities": names(Kind::Identity),
        "groups": names(Kind::Group),
        "bindings": Vec::from_iter(removal.bindings.iter().map(bindings::to_json)),
        "tokens": removal.objects_of(Kind::OAuthAccessToken).count(),
        "consents": removal.objects_of(Kind::OAuthClientAuthorization).count(),
    })
}

fn to_text(removal: &Removal<'_, KubernetesCluster>, options: &RemoveOptions) -> String {
    let mut items = Vec::new();
    for (provider, account) in &removal.accounts {
        items.push(format!("account {account} in {}", provider.location()));
    }
    for (kind, noun) in [(Kind::OAuthAccessToken, "token"), (Kind::OAuthClientAuthorization, "consent")] {
        match removal.objects_of(kind).count() {
            0 => {}
            number => items.push(count(number, noun)),
        }
    }
    for (kind, label) in [(Kind::User, "User"), (Kind::Identity, "Identity"), (Kind::Group, "membership of Group")] {
        items.extend(removal.objects_of(kind).map(|object| format!("{label} {}", object.name())));
    }
    items.extend(removal.bindings.iter().map(Binding::describe));

    let name = &options.account.name;
    let summary = if items.is_empty() {
        format!("Nothing is left of {name}.")
    } else {
        let verb = if options.dry_run { "Would remove" } else { "Removed" };
        format!("{verb} {name}:\n  {}", items.join("\n  "))
    };
    let closing = if options.dry_run {
        "This was a dry run: nothing was changed.".to_owned()
    } else if let Some(user) = &removal.person.user {
        let release = format!("portcullis user release {}", shell_word(user));
        format!("No login takes the name until you add the account again, or run: {release}")
    } else {
        "The User of that name is someone else's, and stays; --provider chooses that person.".to_owned()
    };
    format!("{summary}\n{closing}")
}
