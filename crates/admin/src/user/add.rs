//! `portcullis user add`.
//!
//! The User and the Identity are written before the password, so the account never exists without them.

use super::context::CommandContext;
use super::options::PasswordOptions;
use super::provider::{self, HtpasswdProvider};
use super::rules::new_account::{self as rules, MAX_GENERATED_NAMES, OnTakenName, TargetUser};
use super::{bindings, password, rights, rollout};
use crate::htpasswd;
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use portcullis_api::names::{self, encode_account, shell_word};
use portcullis_api::private::RemovedUser;
use portcullis_api::user::{Identity, User};
use portcullis_client::terminal::note;
use portcullis_providers::htpasswd::PasswordFile;
use portcullis_store::bindings::Binding;
use serde_json::json;

#[derive(Args)]
pub(super) struct AddOptions {
    #[command(flatten)]
    password: PasswordOptions,
    /// A ClusterRole to grant, such as view, edit or cluster-admin
    #[arg(long)]
    role: Option<String>,
    /// Grant the role in this namespace only [default: everywhere]
    #[arg(short, long, value_name = "NS", requires = "role", value_parser = parse_namespace)]
    namespace: Option<String>,
    /// Give the account whatever groups and roles the name's last holder has left
    #[arg(long)]
    inherit: bool,
}

/// An empty namespace, as from a shell variable that is not set, must not come to mean the whole cluster.
fn parse_namespace(text: &str) -> Result<String, &'static str> {
    names::dns_subdomain(text)?;
    Ok(text.to_owned())
}

pub(super) async fn add(context: &CommandContext<'_>, options: &AddOptions) -> Result<()> {
    let CommandContext { client, records, .. } = context;
    let name = options.password.account.name.as_str();
    PasswordFile::check_name(name).map_err(|rule| anyhow!("the name {rule}"))?;
    let provider = provider::select_for_new_account(client, context.chosen_provider).await?;
    let identity = provider.identity_name(name);
    // An earlier run may have written the line, and stopped before it added the provider.
    let is_resumed = !provider.is_configured
        && provider.has_line(name).await?
        && records.get::<Identity>(&identity).await?.is_some();
    let account = NewAccount { context, options, provider: &provider, name, identity: &identity, is_resumed };

    let mut plan = account.plan().await?;
    let hash = password::read_and_hash(name, options.password.password_stdin)?;
    let old_password = provider.fingerprint_in_force(name).await?;
    // Much can have changed while a person was typing, or while an earlier account of this name was being removed.
    if password::is_interactive() || old_password.is_some() {
        plan = account.plan().await?;
    }

    records.retire_passwords(&identity, old_password.as_slice()).await?;
    account.write_user_and_identity(&plan.user).await?;
    // The Secret is written first, so that the provider is never without it.
    provider.set_hash(name, &hash, |file| account.require_absent(file)).await?;
    let location = provider.location();
    if !provider.is_configured {
        let advice = || format!("the provider was not made; run this again with --provider {}", provider.name);
        htpasswd::add_provider(client, &provider.name).await.with_context(advice)?;
        note(format!("Made provider {}, which reads {location}", provider.name));
    }
    if let Some(binding) = &plan.binding {
        let advice = || format!("{name} is in {location}, but the rest failed; remove the account, and add it again");
        bindings::create(client, binding).await.with_context(advice)?;
    }
    let is_in_force = context.await_in_force(&options.password.account, &provider, name, Some(&hash)).await;
    account.report(&plan, is_in_force).await;
    Ok(())
}

struct NewAccount<'a> {
    context: &'a CommandContext<'a>,
    options: &'a AddOptions,
    provider: &'a HtpasswdProvider,
    name: &'a str,
    identity: &'a str,
    is_resumed: bool,
}

struct Plan {
    user: TargetUser,
    binding: Option<Binding>,
}

impl NewAccount<'_> {
    /// Writes nothing. Fails if the account exists, or would get someone else's User or rights.
    async fn plan(&self) -> Result<Plan> {
        let CommandContext { client, records, .. } = self.context;
        self.require_absent(&self.provider.accounts().await?)?;
        let user = self.target_user().await?;
        if user.has_predecessor && !self.options.inherit {
            let remedy = format!(
                "To give them to the new account, add --inherit. To take them away first, run: portcullis user remove {}",
                shell_word(&user.name)
            );
            rights::require_none(client, records, &user.name, &remedy).await?;
        }
        let mut binding = None;
        if let Some(role) = &self.options.role {
            let namespace = self.options.namespace.as_deref().unwrap_or_default();
            binding = Some(bindings::plan(client, self.identity, &user.name, role, namespace).await?);
        }
        Ok(Plan { user, binding })
    }

    fn require_absent(&self, file: &PasswordFile) -> Result<()> {
        ensure!(
            self.is_resumed || !file.has(self.name),
            "{} already exists in {}; to set the password, run: portcullis user passwd {}",
            self.name,
            self.provider.location(),
            shell_word(self.name)
        );
        Ok(())
    }

    /// An Identity that is left from an earlier account decides the User. Otherwise the account's name does.
    async fn target_user(&self) -> Result<TargetUser> {
        let records = &self.context.records;
        let mapped = records.get::<Identity>(self.identity).await?.map(|identity| identity.user).unwrap_or_default();
        if !mapped.name.is_empty()
            && let Some(user) = records.get::<User>(&mapped.name).await?
            && rules::is_valid_mapping(self.identity, &mapped, &user)
        {
            if let Some(other) = rules::other_identity(&user.identities, self.identity)
                && !rules::may_share_user(&self.provider.mapping_method, self.options.inherit)
            {
                bail!(
                    "Identity {} leads to User {}, who also logs in as {other}; if this account is for that \
                     person, add --inherit",
                    self.identity,
                    user.metadata.name
                );
            }
            return Ok(TargetUser { name: user.metadata.name, has_predecessor: true, pending_identity: None });
        }
        let mut target = self.target_user_by_name().await?;
        let is_reserved = records.get::<RemovedUser>(&target.name).await?.is_some();
        if is_reserved || mapped.name == target.name {
            target.has_predecessor = true;
        }
        Ok(target)
    }

    /// Chooses the User as the provider's mapping method would at a first login.
    async fn target_user_by_name(&self) -> Result<TargetUser> {
        let wanted = encode_account(self.name);
        names::user(&wanted).map_err(|rule| anyhow!("the name {rule}"))?;
        for name in rules::candidate_names(&wanted) {
            let identities = self.context.records.get::<User>(&name).await?.unwrap_or_default().identities;
            let mut pending_identity = None;
            if identities.is_empty() {
                pending_identity = self.context.pending_identity_for(&name, self.provider).await?;
            }
            if let Some(owner) = rules::other_identity(&identities, self.identity).or(pending_identity.as_deref()) {
                match rules::on_taken_name(&self.provider.mapping_method) {
                    OnTakenName::Share => {}
                    OnTakenName::TryNextName => continue,
                    OnTakenName::Refuse => bail!("the name {name} belongs to Identity {owner}; choose another name"),
                }
            }
            let has_predecessor = identities.iter().any(|identity| identity == self.identity);
            return Ok(TargetUser { name, has_predecessor, pending_identity });
        }
        bail!("the name {wanted} is taken, with every number up to {MAX_GENERATED_NAMES}; choose another name")
    }

    /// This also releases the user name, if it is reserved.
    async fn write_user_and_identity(&self, target: &TargetUser) -> Result<()> {
        let records = &self.context.records;
        let reservation = records.get::<RemovedUser>(&target.name).await?;
        let new_user = |stored| Some(rules::user_for(target, self.identity, stored, reservation.as_ref()));
        let user = records.edit(&target.name, new_user).await?.context("the User was not stored")?;
        let new_identity = |stored| Some(rules::identity_for(&self.provider.name, self.name, user.meta(), stored));
        records.edit(self.identity, new_identity).await?;
        if let Some(reservation) = reservation {
            records.delete(&reservation.into()).await?;
        }
        Ok(())
    }

    async fn report(&self, plan: &Plan, is_in_force: bool) {
        let name = self.name;
        let user = &plan.user.name;
        let login = rollout::login_command(&self.context.client, name, self.context.chosen_provider).await;
        let as_user = if *user == encode_account(name) { String::new() } else { format!(" as User {user}") };
        let role = plan.binding.as_ref().map_or("no role".to_owned(), bindings::describe_role);
        let next_step = match &login {
            Some(command) => format!("To log in, {name} runs:\n\n  {command}"),
            None => "The cluster has no address for logins yet; `portcullis wait` says why.".to_owned(),
        };
        let json = json!({
            "name": name,
            "provider": self.provider.name,
            "bindings": Vec::from_iter(plan.binding.iter().map(bindings::to_json)),
            "inForce": is_in_force,
            "login": login,
        });
        self.context.report(&json, &format!("Added {name}{as_user}, with {role}. {next_step}"));
    }
}
