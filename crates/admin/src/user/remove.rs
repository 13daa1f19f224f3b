//! `portcullis user remove`.
//!
//! Its first write reserves the name, which by itself ends the person's tokens and logins at every replica. The rest
//! takes away what the name is bound to, and a second run finishes whatever the first did not.

use super::options::RemoveOptions;
use super::provider::{self, Provider};
use super::{Call, bindings, rights, unknown};
use anyhow::{Context, Result, bail};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{self, decode_account, encode_account, shell_word};
use portcullis_api::private::{RemovalCause, RemovedUser, RetiredPasswords};
use portcullis_api::user::{Group, Identity, User};
use portcullis_api::{Kind, Object};
use portcullis_client::terminal::note;
use portcullis_store::bindings::Binding;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// Replicas delete the tokens too, and only they can write that to the audit log.
const AUDIT_PATIENCE: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Whom a name on the command line means.
#[derive(Default)]
struct Person {
    /// `None` for an account whose user name is someone else's.
    user: Option<String>,
    identities: Vec<String>,
}

/// What is, or would be, taken away.
#[derive(Default)]
struct Removal<'a> {
    accounts: Vec<(&'a Provider, String)>,
    objects: Vec<Object>,
    bindings: Vec<Binding>,
}

impl Call<'_> {
    pub(super) async fn remove(&self, options: &RemoveOptions) -> Result<()> {
        let name = &options.account.name;
        let files = Provider::listed(&self.client).await?;
        let person = self.identify(name, &files).await?;
        let mut removal = Removal::default();
        for (provider, account) in person.identities.iter().filter_map(|identity| identity.split_once(':')) {
            let account = decode_account(account).into_owned();
            if let Some(file) = files.iter().find(|file| file.name == provider)
                && file.has_line(&account).await?
            {
                removal.accounts.push((file, account));
            }
        }
        let configured = provider::configured(&self.client).await?;
        for (at, _) in person.identities.iter().filter_map(|identity| identity.split_once(':')) {
            if !configured.iter().any(|provider| provider.name == at) {
                note(format!(
                    "warning: provider {at} is not configured; if it comes back with a line for {name}, run this again"
                ));
            }
        }
        let halfway = || format!("the removal of {name} is not finished; run it again");
        let gathered = self.gather(&person, &mut removal).await;
        let mut is_in_force = !options.dry_run;
        if options.dry_run {
            gathered?;
        } else {
            // The person is locked out even if their rights could not be listed.
            self.lock_out(&person, &removal).await.and(gathered).with_context(halfway)?;
            self.take_away(&person, &removal).await.with_context(halfway)?;
            for (provider, account) in &removal.accounts {
                is_in_force &= self.settle(&options.account, provider, account, None).await;
            }
        }
        let report = removal.json(options, &person, is_in_force);
        self.report(&report, &removal.text(name, &person, options.dry_run));
        Ok(())
    }

    /// An account in a password file comes first, and then a User of any provider.
    async fn identify(&self, name: &str, files: &[Provider]) -> Result<Person> {
        let chosen: Vec<_> = files.iter().filter(|file| self.provider.is_none_or(|it| file.name == it)).collect();
        let mut listing = Vec::new();
        for &file in &chosen {
            listing.extend(file.has_line(name).await?.then_some(file));
        }
        if listing.is_empty() {
            for &file in &chosen {
                listing.extend(self.has_trace(&file.identity(name)).await?.then_some(file));
            }
        }
        match listing.as_slice() {
            [file] => self.owner_of(file, name).await,
            [] => self.user_called(name).await,
            several => {
                let choices = Vec::from_iter(several.iter().map(|file| file.name.as_str())).join(", ");
                bail!("several providers have an account {name}; choose with --provider: {choices}")
            }
        }
    }

    /// Whether something is left of an account whose line has gone. Without this, a second run could take the name
    /// for another provider's User.
    async fn has_trace(&self, identity: &str) -> Result<bool> {
        Ok(self.people.get::<Identity>(identity).await?.is_some()
            || self.people.get::<RetiredPasswords>(identity).await?.is_some()
            || !bindings::made_for(&self.client, identity).await?.is_empty())
    }

    async fn owner_of(&self, file: &Provider, account: &str) -> Result<Person> {
        let identity = file.identity(account);
        let mapped = self.people.get::<Identity>(&identity).await?.map(|identity| identity.user.name);
        let user = mapped.filter(|name| !name.is_empty()).unwrap_or_else(|| encode_account(account));
        let mut person = self.person(user.clone()).await?;
        if !person.identities.contains(&identity) {
            if !person.identities.is_empty() || self.awaited_at(&user, file).await?.is_some() {
                person = Person::default();
            }
            person.identities.push(identity);
        }
        Ok(person)
    }

    async fn user_called(&self, name: &str) -> Result<Person> {
        let user = if names::user(name).is_ok() { name.to_owned() } else { encode_account(name) };
        let exists =
            self.people.get::<User>(&user).await?.is_some() || self.people.get::<RemovedUser>(&user).await?.is_some();
        let person = self.person(user).await?;
        let is_at = |provider: &str| person.identities.iter().any(|it| it.starts_with(&format!("{provider}:")));
        match self.provider {
            Some(provider) if !is_at(provider) => bail!(unknown(provider, name)),
            None if !exists => {
                bail!("the cluster has no account {name}, and no User; `portcullis user list` shows accounts")
            }
            _ => Ok(person),
        }
    }

    /// The holder of a user name, or else its last holder.
    async fn person(&self, user: String) -> Result<Person> {
        let mut listed = self.people.get::<User>(&user).await?.map(|user| user.identities);
        if listed.is_none() {
            listed = self.people.get::<RemovedUser>(&user).await?.map(|removed| removed.identities);
        }
        let mut identities = Vec::new();
        for name in listed.unwrap_or_default() {
            let mapped = self.people.get::<Identity>(&name).await?.map(|identity| identity.user.name);
            identities.extend(mapped.is_none_or(|mapped| mapped.is_empty() || mapped == user).then_some(name));
        }
        Ok(Person { user: Some(user), identities })
    }

    async fn lock_out(&self, person: &Person, removal: &Removal<'_>) -> Result<()> {
        if let Some(user) = &person.user {
            let uid = self.people.get::<User>(user).await?.map(|user| user.metadata.uid);
            let reserve = |earlier: Option<RemovedUser>| {
                let earlier =
                    earlier.unwrap_or(RemovedUser { metadata: ObjectMeta::named(user), ..Default::default() });
                Some(RemovedUser {
                    metadata: earlier.metadata,
                    cause: RemovalCause::Removed,
                    user_uid: uid.clone().unwrap_or(earlier.user_uid),
                    identities: person.identities.clone(),
                    password: String::new(),
                })
            };
            self.people.edit(user, reserve).await?;
        }
        for (provider, account) in &removal.accounts {
            self.people.retire(&provider.identity(account), &provider.fingerprints(account).await?).await?;
        }
        Ok(())
    }

    async fn gather(&self, person: &Person, removal: &mut Removal<'_>) -> Result<()> {
        let is_theirs = |object: &Object| match (object, person.user.as_deref()) {
            (Object::Identity(identity), user) => {
                person.identities.contains(&identity.metadata.name) || user == Some(&identity.user.name)
            }
            (Object::User(_), Some(user)) => object.name() == user,
            (_, Some(user)) => rights::is_member(object, user) || object.parties().is_some_and(|it| it.user == user),
            (_, None) => false,
        };
        removal.objects = self.people.find(is_theirs).await?;
        match &person.user {
            Some(user) => removal.bindings = bindings::naming(&self.client, user).await?,
            None => {
                for identity in &person.identities {
                    removal.bindings.extend(bindings::made_for(&self.client, identity).await?);
                }
            }
        }
        Ok(())
    }

    /// The Identities go last, since a second run finds the person by them.
    async fn take_away(&self, person: &Person, removal: &Removal<'_>) -> Result<()> {
        for (provider, account) in &removal.accounts {
            provider.remove_line(account).await?;
        }
        for binding in &removal.bindings {
            bindings::withdraw(&self.client, binding, person.user.as_deref()).await?;
        }
        let leave = |group: Option<Group>| {
            let mut group = group?;
            group.users.retain(|member| Some(member) != person.user.as_ref());
            Some(group)
        };
        for group in removal.of(Kind::Group) {
            self.people.edit(group.name(), leave).await?;
        }
        let started = Instant::now();
        for token in removal.of(Kind::OAuthAccessToken) {
            while started.elapsed() < AUDIT_PATIENCE && self.people.exists(token).await {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        use Kind::{OAuthAccessToken, OAuthAuthorizeToken, OAuthClientAuthorization};
        for kind in [OAuthAccessToken, OAuthAuthorizeToken, OAuthClientAuthorization, Kind::User, Kind::Identity] {
            for object in removal.of(kind) {
                self.people.delete(object).await?;
            }
        }
        Ok(())
    }
}

impl Removal<'_> {
    fn of(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.kind() == kind)
    }

    fn json(&self, options: &RemoveOptions, person: &Person, is_in_force: bool) -> Value {
        let names = |kind| Vec::from_iter(self.of(kind).map(Object::name));
        json!({
            "name": options.account.name,
            "provider": person.identities.first().and_then(|identity| Some(identity.split_once(':')?.0)),
            "inForce": is_in_force,
            "login": null,
            "dryRun": options.dry_run,
            "user": person.user,
            "identities": names(Kind::Identity),
            "groups": names(Kind::Group),
            "bindings": Vec::from_iter(self.bindings.iter().map(bindings::json)),
            "tokens": self.of(Kind::OAuthAccessToken).count(),
            "consents": self.of(Kind::OAuthClientAuthorization).count(),
        })
    }

    fn text(&self, name: &str, person: &Person, is_dry_run: bool) -> String {
        let named = |kind, what: &'static str| self.of(kind).map(move |object| format!("{what} {}", object.name()));
        let counted = |kind, what: &str| match self.of(kind).count() {
            0 => None,
            1 => Some(format!("1 {what}")),
            count => Some(format!("{count} {what}s")),
        };
        let mut items: Vec<String> = self.accounts.iter().map(|(file, it)| format!("account {it} in {file}")).collect();
        items.extend(counted(Kind::OAuthAccessToken, "token"));
        items.extend(counted(Kind::OAuthClientAuthorization, "consent"));
        items.extend(named(Kind::User, "User").chain(named(Kind::Identity, "Identity")));
        items.extend(named(Kind::Group, "membership of Group"));
        items.extend(self.bindings.iter().map(bindings::describe_whole));

        let mut text = match (items.is_empty(), is_dry_run) {
            (true, _) => format!("Nothing is left of {name}."),
            (false, true) => format!("Would remove {name}:\n  {}", items.join("\n  ")),
            (false, false) => format!("Removed {name}:\n  {}", items.join("\n  ")),
        };
        match &person.user {
            _ if is_dry_run => text += "\nThis was a dry run: nothing was changed.",
            Some(user) => {
                let release = format!("portcullis user release {}", shell_word(user));
                text += &format!("\nNo login takes the name until you add the account again, or run: {release}");
            }
            None => text += "\nThe User of that name is someone else's, and stays; --provider chooses that person.",
        }
        text
    }
}
