//! `portcullis user add`.

use super::cluster::KubernetesCluster;
use super::context::CommandContext;
use super::options::PasswordOptions;
use super::provider::{self, HtpasswdProvider};
use super::wording::explain;
use super::{bindings, invite, password, rollout};
use crate::group::members;
use crate::htpasswd;
use crate::published;
use anyhow::{Context, Result, anyhow};
use clap::Args;
use portcullis_api::Secret;
use portcullis_api::bundle::HELD_BACK;
use portcullis_api::names::{self, encode_account};
use portcullis_api::people::{InvitationLink, InvitationRequest, ReportedEvent};
use portcullis_client::terminal::note;
use portcullis_identity::accounts::admin::{AccountFile, NewAccount, TargetUser};
use portcullis_providers::htpasswd::PasswordFile;
use portcullis_store::bindings::Binding;
use serde_json::json;
use std::collections::BTreeSet;

#[derive(Args)]
pub(super) struct AddOptions {
    #[command(flatten)]
    password: PasswordOptions,
    /// A Group to join, which is created if it is missing. Repeatable
    #[arg(long, value_name = "GROUP", value_parser = members::parse_group)]
    group: Vec<String>,
    /// A ClusterRole to grant, such as view, edit or cluster-admin
    #[arg(long)]
    role: Option<String>,
    /// Grant the role in this namespace only. Repeatable [default: everywhere]
    #[arg(short, long, value_name = "NS", requires = "role", value_parser = parse_namespace)]
    namespace: Vec<String>,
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
    let CommandContext { client, admin, .. } = context;
    let PasswordOptions { account: account_options, invite: is_invited, .. } = &options.password;
    let name = account_options.name.as_str();
    PasswordFile::check_name(name).map_err(|rule| anyhow!("the name {rule}"))?;
    let provider = provider::select_for_new_account(client, context.chosen_provider).await?;
    let identity = provider.identity_name(name);
    let account = NewAccount::new(admin, &provider, name).await.map_err(explain)?;
    // Only the replicas serve Groups and invitations.
    if *is_invited || !options.group.is_empty() {
        rollout::await_first_start(client, account_options.timeout, context.clock).await?;
    }

    let mut plan = make_plan(client, &account, &identity, options).await?;
    let hash = if *is_invited {
        password::hash_of_random()?
    } else {
        password::read_and_hash(name, options.password.password_stdin)?
    };
    let old_fingerprint = provider.fingerprint_in_force(name).await.map_err(explain)?;
    // Much can have changed while a person was typing, or while an earlier account of this name was being removed.
    if password::is_interactive() || old_fingerprint.is_some() {
        plan = make_plan(client, &account, &identity, options).await?;
    }

    // The Secret is written first, so that the provider is never without it.
    account.write(&plan.user, &hash, old_fingerprint).await.map_err(explain)?;
    let location = provider.location();
    if !provider.is_configured {
        let advice = || format!("the provider was not made; run this again with --provider {}", provider.name);
        htpasswd::add_provider(client, &provider.name).await.with_context(advice)?;
        note(format!("Made provider {}, which reads {location}", provider.name));
    }
    if let Err(error) = plan.give_rights(client).await {
        let detail = format!("provider {}, without all of {}", provider.name, plan.describe_rights());
        context.audit(ReportedEvent::UserAdded, &plan.user.name, &detail).await;
        let advice = format!("{name} is in {location}, but the rest failed; remove the account, and add it again");
        return Err(error.context(advice));
    }
    let detail = format!("provider {}, with {}", provider.name, plan.describe_rights());
    context.audit(ReportedEvent::UserAdded, &plan.user.name, &detail).await;
    let is_in_force = context.await_in_force(account_options, &provider, name, Some(&hash)).await;

    let mut link = None;
    if *is_invited {
        link = Some(invite_owner(client, &provider, &plan.user.name, &hash, options).await?);
    }
    report(context, &provider, name, &plan, is_in_force, link).await
}

struct Plan {
    user: TargetUser,
    bindings: Vec<Binding>,
    groups: BTreeSet<String>,
}

/// Writes nothing. Fails if the account may not be added or invited, or cannot have its role or its groups.
async fn make_plan(
    client: &kube::Client,
    account: &NewAccount<'_, KubernetesCluster>,
    identity: &str,
    options: &AddOptions,
) -> Result<Plan> {
    let user = account.choose_user(options.inherit).await.map_err(explain)?;
    let mut bindings = Vec::new();
    if let Some(role) = &options.role {
        let mut namespaces: BTreeSet<&str> = options.namespace.iter().map(String::as_str).collect();
        if namespaces.is_empty() {
            namespaces.insert("");
        }
        for namespace in namespaces {
            bindings.push(bindings::plan(client, identity, &user.name, role, namespace).await?);
        }
    }
    let groups: BTreeSet<String> = options.group.iter().cloned().collect();
    for group in &groups {
        members::check_joinable(client, group, &user.name).await.context("--group")?;
    }
    if options.password.invite {
        invite::require_right(client, &user.name).await?;
        anyhow::ensure!(!published::has_old_replicas(client).await?, "--invite: {HELD_BACK}");
    }
    Ok(Plan { user, bindings, groups })
}

impl Plan {
    async fn give_rights(&self, client: &kube::Client) -> Result<()> {
        for binding in &self.bindings {
            bindings::create(client, binding).await?;
        }
        for group in &self.groups {
            if members::join(client, group, &self.user.name).await? {
                note(format!("Made Group {group}"));
            }
        }
        Ok(())
    }

    fn describe_rights(&self) -> String {
        let roles = self.bindings.iter().map(Binding::describe_role);
        let rights: Vec<String> = roles.chain(self.groups.iter().map(|group| format!("group {group}"))).collect();
        if rights.is_empty() { "no role".to_owned() } else { rights.join(", ") }
    }
}

async fn invite_owner(
    client: &kube::Client,
    provider: &HtpasswdProvider,
    user: &str,
    hash: &Secret,
    options: &AddOptions,
) -> Result<InvitationLink> {
    let request = InvitationRequest {
        reset_password: true,
        provider: provider.name.clone(),
        fingerprint: PasswordFile::fingerprint_of(hash.expose()),
        valid_seconds: options.password.valid_for.unwrap_or_default(),
    };
    invite::request_link(client, user, &request).await.map_err(|error| {
        anyhow!(
            "{user} was added, with a password that nobody knows, but not invited: {}\n\
             To finish, run: portcullis user passwd --invite {} -- {}",
            portcullis_pki::explain(error.as_ref()),
            names::shell_flag("provider", &provider.name),
            names::shell_word(user)
        )
    })
}

async fn report(
    context: &CommandContext<'_>,
    provider: &HtpasswdProvider,
    name: &str,
    plan: &Plan,
    is_in_force: bool,
    link: Option<InvitationLink>,
) -> Result<()> {
    let user = &plan.user.name;
    let login = rollout::login_command(&context.client, name, context.chosen_provider).await;
    let as_user = if *user == encode_account(name) { String::new() } else { format!(" as User {user}") };
    let next_step = match (&link, &login) {
        // A browser cannot vouch for a private authority, so its fingerprint should also come from the admin.
        (Some(link), Some(command)) => {
            format!("{}\n\nTo log in, {name} then runs:\n\n  {command}", invite::describe(name, link))
        }
        (Some(link), None) => invite::describe(name, link),
        (None, Some(command)) => format!("To log in, {name} runs:\n\n  {command}"),
        (None, None) => "The cluster has no address for logins yet; `portcullis wait` says why.".to_owned(),
    };
    let mut json = json!({
        "name": name,
        "provider": provider.name,
        "bindings": Vec::from_iter(plan.bindings.iter().map(bindings::to_json)),
        "inForce": is_in_force,
        "login": login,
    });
    if !plan.groups.is_empty() {
        json_patch::merge(&mut json, &json!({"groups": plan.groups}));
    }
    if let Some(link) = link {
        json_patch::merge(&mut json, &json!(link));
    }
    context.output.print(&json, format!("Added {name}{as_user}, with {}. {next_step}", plan.describe_rights()))
}
