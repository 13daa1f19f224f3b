//! `portcullis user add`.
//!
//! The User and the Identity are written before the password, so the account never exists without them.

use super::options::AddOptions;
use super::provider::Provider;
use super::{Call, bindings, password, rights, rollout};
use anyhow::{Context, Result, anyhow, bail, ensure};
use portcullis_api::meta::{ObjectMeta, ObjectReference};
use portcullis_api::names::{self, decode_account, encode_account, shell_word};
use portcullis_api::private::RemovedUser;
use portcullis_api::user::{Identity, User};
use portcullis_client::terminal::note;
use portcullis_providers::htpasswd::PasswordFile;
use serde_json::json;

const MAX_GENERATED_NAMES: usize = 100;

/// The User that a new account is to log in as.
struct Place {
    user: String,
    /// Someone has held it before, or shares it.
    has_predecessor: bool,
    /// An account in another password file that has this name too, and is still to log in.
    shared_with: Option<String>,
}

impl Call<'_> {
    pub(super) async fn add(&self, options: &AddOptions) -> Result<()> {
        let client = &self.client;
        let name = options.password.account.name.as_str();
        PasswordFile::check_name(name).map_err(|rule| anyhow!("the name {rule}"))?;
        let provider = Provider::for_new_account(client, self.provider).await?;
        // An earlier run may have written the line, and stopped before it listed the provider.
        let resumes = !provider.is_listed
            && provider.has_line(name).await?
            && self.people.get::<Identity>(&provider.identity(name)).await?.is_some();
        let is_free = |file: &PasswordFile| {
            let remedy = format!("portcullis user passwd {}", shell_word(name));
            ensure!(
                resumes || !file.has(name),
                "{name} already exists in {provider}; to set the password, run: {remedy}"
            );
            Ok(())
        };
        let examine = async || {
            is_free(&PasswordFile::parse(&provider.read().await?))?;
            let place = self.place_for(&provider, name, options.inherit).await?;
            let mut granted = Vec::new();
            if let Some(role) = &options.role {
                let namespace = options.namespace.as_deref().unwrap_or_default();
                granted.push(bindings::plan(client, &provider.identity(name), &place.user, role, namespace).await?);
            }
            anyhow::Ok((place, granted))
        };
        let mut plan = examine().await?;
        let hash = password::new_hash(name, options.password.password_stdin)?;
        let predecessors = provider.fingerprint_in_force(name).await?;
        // Much can have changed while a person was typing.
        if password::is_typed() || predecessors.is_some() {
            plan = examine().await?;
        }
        let (place, granted) = plan;

        self.people.retire(&provider.identity(name), predecessors.as_slice()).await?;
        self.take(&place, &provider, name).await?;
        // The Secret goes first, so that the provider is never without it.
        provider.set_hash(name, &hash, is_free).await?;
        let halfway = || format!("{name} is in {provider}, but the rest failed; remove the account, and add it again");
        if !provider.is_listed {
            let advice = || format!("the provider was not made; run this again with --provider {}", provider.name);
            provider.enlist(client).await.with_context(advice)?;
            note(format!("Made provider {}, which reads {provider}", provider.name));
        }
        for binding in &granted {
            bindings::create(client, binding).await.with_context(halfway)?;
        }
        let is_in_force = self.settle(&options.password.account, &provider, name, Some(&hash)).await;
        let login = rollout::login_line(client, name, self.provider).await;
        let rights = granted.first().map_or("no role".to_owned(), bindings::describe);
        let alias = if place.user == encode_account(name) { String::new() } else { format!(" as User {}", place.user) };
        let next = match &login {
            Some(line) => format!("To log in, {name} runs:\n\n  {line}"),
            None => "The cluster has no address for logins yet; `portcullis wait` says why.".to_owned(),
        };
        let report = json!({
            "name": name,
            "provider": provider.name,
            "bindings": Vec::from_iter(granted.iter().map(bindings::json)),
            "inForce": is_in_force,
            "login": login,
        });
        self.report(&report, &format!("Added {name}{alias}, with {rights}. {next}"));
        Ok(())
    }

    /// Writes nothing, and fails if the account would get someone else's User or rights.
    async fn place_for(&self, provider: &Provider, account: &str, inherits: bool) -> Result<Place> {
        let identity = provider.identity(account);
        let mapped = self.people.get::<Identity>(&identity).await?.map(|identity| identity.user);
        let mapped = mapped.filter(|user| !user.name.is_empty());
        let user = match &mapped {
            Some(mapped) => self.people.get::<User>(&mapped.name).await?.filter(|user| user.metadata.uid == mapped.uid),
            None => None,
        };
        let mut place = match user.filter(|user| user.identities.contains(&identity)) {
            Some(user) => {
                let other = user.identities.iter().find(|other| **other != identity);
                if let Some(other) = other.filter(|_| !inherits && provider.mapping_method != "add") {
                    bail!(
                        "Identity {identity} leads to User {}, who also logs in as {other}; if this account is for that \
                         person, add --inherit",
                        user.metadata.name
                    );
                }
                Place { user: user.metadata.name, has_predecessor: true, shared_with: None }
            }
            None => self.place_by_name(provider, account).await?,
        };
        place.has_predecessor |= mapped.is_some_and(|mapped| mapped.name == place.user);
        place.has_predecessor |= self.people.get::<RemovedUser>(&place.user).await?.is_some();
        if place.has_predecessor && !inherits {
            let remedy = format!(
                "To give them to the new account, add --inherit. To take them away first, run: portcullis user remove {}",
                shell_word(&place.user)
            );
            rights::require_none(&self.client, &self.people, &place.user, &remedy).await?;
        }
        Ok(place)
    }

    /// Does as the provider's mapping method would at a first login.
    async fn place_by_name(&self, provider: &Provider, account: &str) -> Result<Place> {
        let identity = provider.identity(account);
        let wanted = encode_account(account);
        names::user(&wanted).map_err(|rule| anyhow!("the name {rule}"))?;
        for number in 1..=MAX_GENERATED_NAMES {
            let user = if number == 1 { wanted.clone() } else { format!("{wanted}{number}") };
            let listed = self.people.get::<User>(&user).await?.map(|user| user.identities).unwrap_or_default();
            let shared_with = if listed.is_empty() { self.awaited_at(&user, provider).await? } else { None };
            let owner = listed.iter().find(|other| **other != identity).or(shared_with.as_ref());
            match (owner, provider.mapping_method.as_str()) {
                (None, _) | (_, "add") => {
                    return Ok(Place { user, has_predecessor: listed.contains(&identity), shared_with });
                }
                (Some(_), "generate") => {}
                (Some(owner), _) => bail!("the name {user} belongs to Identity {owner}; choose another name"),
            }
        }
        bail!("the name {wanted} is taken, with every number up to {MAX_GENERATED_NAMES}; choose another name")
    }

    /// The Identity that an account in another password file will have when it first logs in as `user`.
    pub(super) async fn awaited_at(&self, user: &str, besides: &Provider) -> Result<Option<String>> {
        let account = decode_account(user);
        for file in Provider::listed(&self.client).await?.iter().filter(|file| file.name != besides.name) {
            let identity = file.identity(&account);
            if PasswordFile::parse(&file.read().await?).has(&account)
                && self.people.get::<Identity>(&identity).await?.is_none()
            {
                return Ok(Some(identity));
            }
        }
        Ok(None)
    }

    /// Makes the User and the Identity, and releases the name.
    async fn take(&self, place: &Place, provider: &Provider, account: &str) -> Result<()> {
        let identity = provider.identity(account);
        let removed = self.people.get::<RemovedUser>(&place.user).await?;
        let make_user = |stored: Option<User>| {
            let is_shared = |user: &User| user.identities.iter().any(|other| *other != identity);
            let is_predecessors = |user: &User| removed.as_ref().is_some_and(|it| it.user_uid == user.metadata.uid);
            let kept = stored.filter(|user| user.metadata.is_live() && (is_shared(user) || !is_predecessors(user)));
            let mut user = kept.unwrap_or_else(|| User { metadata: ObjectMeta::named(&place.user), ..User::default() });
            // A new UID ends whatever tokens and consents are left, and applications see another person.
            if place.has_predecessor && !is_shared(&user) {
                user.metadata.uid.clear();
            }
            for listed in place.shared_with.iter().chain([&identity]) {
                if !user.identities.contains(listed) {
                    user.identities.push(listed.clone());
                }
            }
            Some(user)
        };
        let user = self.people.edit(&place.user, make_user).await?.context("the User was not stored")?;
        let make_identity = |stored: Option<Identity>| {
            let metadata = stored.map(|stored| stored.metadata).filter(ObjectMeta::is_live);
            Some(Identity {
                metadata: metadata.unwrap_or_else(|| ObjectMeta::named(&identity)),
                provider_name: provider.name.clone(),
                provider_user_name: encode_account(account),
                user: ObjectReference::to(user.meta()),
                ..Identity::default()
            })
        };
        self.people.edit(&identity, make_identity).await?;
        match removed {
            Some(removed) => self.people.delete(&removed.into()).await,
            None => Ok(()),
        }
    }
}
