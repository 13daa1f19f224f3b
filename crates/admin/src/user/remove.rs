//! `portcullis user remove`.
//!
//! Its first write reserves the name, which by itself ends the person's tokens and logins at every replica. The rest
//! takes away what the name is bound to, and a second run finishes whatever the first did not.

use super::bindings;
use super::context::CommandContext;
use super::options::AccountOptions;
use super::provider::{self, HtpasswdProvider};
use super::records::UserRecords;
use super::rules::removal::{self as rules, DELETION_ORDER, Person};
use anyhow::{Context, Result, bail};
use clap::Args;
use portcullis_api::names::{encode_account, shell_word};
use portcullis_api::private::{RemovedUser, RetiredPasswords};
use portcullis_api::user::{Group, Identity, User};
use portcullis_api::{Kind, Object};
use portcullis_client::terminal::note;
use portcullis_store::bindings::Binding;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// Replicas get this long to delete the tokens before we do, because only they can write that to the audit log.
const REPLICA_HEAD_START: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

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
    let person = identify(context, name, &providers).await?;
    let accounts = find_accounts(&person, &providers).await?;
    warn_of_missing_providers(&context.client, name, &person).await?;

    let mut removal = Removal { person, accounts, objects: Vec::new(), bindings: Vec::new() };
    let found = removal.find_objects_and_bindings(context).await;
    let mut is_in_force = false;
    if options.dry_run {
        found?;
    } else {
        let unfinished = || format!("the removal of {name} is not finished; run it again");
        // The person is locked out even if their rights could not be listed.
        removal.lock_out(&context.records).await.with_context(unfinished)?;
        found.with_context(unfinished)?;
        removal.delete_everything(context).await.with_context(unfinished)?;
        is_in_force = true;
        for (provider, account) in &removal.accounts {
            is_in_force &= context.await_in_force(&options.account, provider, account, None).await;
        }
    }
    context.report(&removal.to_json(options, is_in_force), &removal.to_text(options));
    Ok(())
}

/// Reads `name` as an account in a password file if there is one, and otherwise as a User of any provider.
async fn identify(context: &CommandContext<'_>, name: &str, providers: &[HtpasswdProvider]) -> Result<Person> {
    let is_chosen = |provider: &&HtpasswdProvider| context.chosen_provider.is_none_or(|chosen| provider.name == chosen);
    let mut with_account = Vec::new();
    for provider in providers.iter().filter(is_chosen) {
        if provider.has_line(name).await? {
            with_account.push(provider);
        }
    }
    if with_account.is_empty() {
        for provider in providers.iter().filter(is_chosen) {
            if has_leftovers(context, &provider.identity_name(name)).await? {
                with_account.push(provider);
            }
        }
    }
    match with_account.as_slice() {
        [provider] => owner_of_account(context, provider, name).await,
        [] => user_named(context, name).await,
        several => {
            let choices = provider::list_names(several.iter().copied());
            bail!("several providers have an account {name}; choose with --provider: {choices}")
        }
    }
}

/// Returns whether anything is left of an account whose line is gone. Without this check, a second run could mistake
/// the name for another provider's User.
async fn has_leftovers(context: &CommandContext<'_>, identity: &str) -> Result<bool> {
    Ok(context.records.get::<Identity>(identity).await?.is_some()
        || context.records.get::<RetiredPasswords>(identity).await?.is_some()
        || !bindings::created_for_account(&context.client, identity).await?.is_empty())
}

async fn owner_of_account(context: &CommandContext<'_>, provider: &HtpasswdProvider, account: &str) -> Result<Person> {
    let identity = provider.identity_name(account);
    let stored = context.records.get::<Identity>(&identity).await?;
    let user = rules::mapped_user(stored.as_ref()).map_or_else(|| encode_account(account), str::to_owned);
    let holder = holder_of_name(&context.records, &user).await?;
    let is_claimed = holder.identities.is_empty() && context.pending_identity_for(&user, provider).await?.is_some();
    Ok(Person::owning(identity, holder, is_claimed))
}

async fn user_named(context: &CommandContext<'_>, name: &str) -> Result<Person> {
    let records = &context.records;
    let user = rules::user_name_for(name);
    let exists = records.get::<User>(&user).await?.is_some() || records.get::<RemovedUser>(&user).await?.is_some();
    let person = holder_of_name(records, &user).await?;
    if let Some(chosen) = context.chosen_provider {
        let prefix = format!("{chosen}:");
        if !person.identities.iter().any(|identity| identity.starts_with(&prefix)) {
            bail!(provider::no_such_account(chosen, name));
        }
    } else if !exists {
        bail!("the cluster has no account {name}, and no User; `portcullis user list` shows accounts");
    }
    Ok(person)
}

/// Returns the holder of a user name, or else its last holder.
async fn holder_of_name(records: &UserRecords, user: &str) -> Result<Person> {
    let listed = match records.get::<User>(user).await? {
        Some(user) => user.identities,
        None => records.get::<RemovedUser>(user).await?.unwrap_or_default().identities,
    };
    let mut identities = Vec::new();
    for name in listed {
        if rules::still_belongs_to(records.get::<Identity>(&name).await?.as_ref(), user) {
            identities.push(name);
        }
    }
    Ok(Person { user: Some(user.to_owned()), identities })
}

async fn find_accounts<'a>(
    person: &Person,
    providers: &'a [HtpasswdProvider],
) -> Result<Vec<(&'a HtpasswdProvider, String)>> {
    let mut accounts = Vec::new();
    for (provider_name, account) in rules::accounts_of(&person.identities) {
        if let Some(provider) = providers.iter().find(|provider| provider.name == provider_name)
            && provider.has_line(&account).await?
        {
            accounts.push((provider, account));
        }
    }
    Ok(accounts)
}

async fn warn_of_missing_providers(client: &kube::Client, name: &str, person: &Person) -> Result<()> {
    let configured = provider::identity_providers(client).await?;
    for (provider, _) in rules::accounts_of(&person.identities) {
        if !configured.iter().any(|config| config.name == provider) {
            note(format!(
                "warning: provider {provider} is not configured; if it comes back with a line for {name}, run this again"
            ));
        }
    }
    Ok(())
}

/// What is taken away from a person, or would be in a dry run.
struct Removal<'a> {
    person: Person,
    accounts: Vec<(&'a HtpasswdProvider, String)>,
    objects: Vec<Object>,
    bindings: Vec<Binding>,
}

impl Removal<'_> {
    async fn find_objects_and_bindings(&mut self, context: &CommandContext<'_>) -> Result<()> {
        self.objects = context.records.find(|object| self.person.is_affected(object)).await?;
        if let Some(user) = &self.person.user {
            self.bindings = bindings::of_user(&context.client, user).await?;
        } else {
            // The user name is someone else's, so only what `user add` granted to this account is taken away.
            for identity in &self.person.identities {
                self.bindings.extend(bindings::created_for_account(&context.client, identity).await?);
            }
        }
        Ok(())
    }

    /// Reserves the name, and retires the passwords.
    async fn lock_out(&self, records: &UserRecords) -> Result<()> {
        if let Some(user) = &self.person.user {
            let uid = records.get::<User>(user).await?.map(|user| user.metadata.uid);
            let reserve = |earlier| Some(rules::reservation(user, uid.as_deref(), &self.person.identities, earlier));
            records.edit(user, reserve).await?;
        }
        for (provider, account) in &self.accounts {
            records.retire_passwords(&provider.identity_name(account), &provider.fingerprints(account).await?).await?;
        }
        Ok(())
    }

    async fn delete_everything(&self, context: &CommandContext<'_>) -> Result<()> {
        let CommandContext { client, records, .. } = context;
        for (provider, account) in &self.accounts {
            provider.remove_line(account).await?;
        }
        for binding in &self.bindings {
            bindings::remove_subject(client, binding, self.person.user.as_deref()).await?;
        }
        for group in self.objects_of(Kind::Group) {
            records.edit(group.name(), |stored: Option<Group>| Some(self.person.leave(stored?))).await?;
        }
        let started = Instant::now();
        for token in self.objects_of(Kind::OAuthAccessToken) {
            while started.elapsed() < REPLICA_HEAD_START && records.may_exist(token).await {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        for kind in DELETION_ORDER {
            for object in self.objects_of(kind) {
                records.delete(object).await?;
            }
        }
        Ok(())
    }

    fn objects_of(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.kind() == kind)
    }

    fn to_json(&self, options: &RemoveOptions, is_in_force: bool) -> Value {
        let names = |kind| Vec::from_iter(self.objects_of(kind).map(Object::name));
        let first_identity = self.person.identities.first().and_then(|identity| identity.split_once(':'));
        json!({
            "name": options.account.name,
            "provider": first_identity.map(|(provider, _)| provider),
            "inForce": is_in_force,
            "login": null,
            "dryRun": options.dry_run,
            "user": self.person.user,
            "identities": names(Kind::Identity),
            "groups": names(Kind::Group),
            "bindings": Vec::from_iter(self.bindings.iter().map(bindings::to_json)),
            "tokens": self.objects_of(Kind::OAuthAccessToken).count(),
            "consents": self.objects_of(Kind::OAuthClientAuthorization).count(),
        })
    }

    fn to_text(&self, options: &RemoveOptions) -> String {
        let mut items = Vec::new();
        for (provider, account) in &self.accounts {
            items.push(format!("account {account} in {}", provider.location()));
        }
        for (kind, noun) in [(Kind::OAuthAccessToken, "token"), (Kind::OAuthClientAuthorization, "consent")] {
            match self.objects_of(kind).count() {
                0 => {}
                1 => items.push(format!("1 {noun}")),
                count => items.push(format!("{count} {noun}s")),
            }
        }
        for (kind, label) in [(Kind::User, "User"), (Kind::Identity, "Identity"), (Kind::Group, "membership of Group")]
        {
            items.extend(self.objects_of(kind).map(|object| format!("{label} {}", object.name())));
        }
        items.extend(self.bindings.iter().map(bindings::describe));

        let name = &options.account.name;
        let summary = if items.is_empty() {
            format!("Nothing is left of {name}.")
        } else {
            let verb = if options.dry_run { "Would remove" } else { "Removed" };
            format!("{verb} {name}:\n  {}", items.join("\n  "))
        };
        let closing = if options.dry_run {
            "This was a dry run: nothing was changed.".to_owned()
        } else if let Some(user) = &self.person.user {
            let release = format!("portcullis user release {}", shell_word(user));
            format!("No login takes the name until you add the account again, or run: {release}")
        } else {
            "The User of that name is someone else's, and stays; --provider chooses that person.".to_owned()
        };
        format!("{summary}\n{closing}")
    }
}
