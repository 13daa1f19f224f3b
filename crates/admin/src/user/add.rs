//! `portcullis user add`.

use super::cluster::KubernetesCluster;
use super::context::CommandContext;
use super::options::PasswordOptions;
use super::provider::{self, HtpasswdProvider};
use super::wording::explain;
use super::{bindings, password, rollout};
use crate::htpasswd;
use anyhow::{Context, Result, anyhow};
use clap::Args;
use portcullis_api::names::{self, encode_account};
use portcullis_client::terminal::note;
use portcullis_identity::accounts::admin::{AccountFile, NewAccount, TargetUser};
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
    let CommandContext { client, admin, .. } = context;
    let name = options.password.account.name.as_str();
    PasswordFile::check_name(name).map_err(|rule| anyhow!("the name {rule}"))?;
    let provider = provider::select_for_new_account(client, context.chosen_provider).await?;
    let identity = provider.identity_name(name);
    let account = NewAccount::new(admin, &provider, name).await.map_err(explain)?;

    let mut plan = make_plan(client, &account, &identity, options).await?;
    let hash = password::read_and_hash(name, options.password.password_stdin)?;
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
    if let Some(binding) = &plan.binding {
        let advice = || format!("{name} is in {location}, but the rest failed; remove the account, and add it again");
        bindings::create(client, binding).await.with_context(advice)?;
    }
    let is_in_force = context.await_in_force(&options.password.account, &provider, name, Some(&hash)).await;
    report(context, &provider, name, &plan, is_in_force).await;
    Ok(())
}

struct Plan {
    user: TargetUser,
    binding: Option<Binding>,
}

/// Writes nothing. Fails if the account may not be added, or its role cannot be granted.
async fn make_plan(
    client: &kube::Client,
    account: &NewAccount<'_, KubernetesCluster>,
    identity: &str,
    options: &AddOptions,
) -> Result<Plan> {
    let user = account.choose_user(options.inherit).await.map_err(explain)?;
    let mut binding = None;
    if let Some(role) = &options.role {
        let namespace = options.namespace.as_deref().unwrap_or_default();
        binding = Some(bindings::plan(client, identity, &user.name, role, namespace).await?);
    }
    Ok(Plan { user, binding })
}

async fn report(context: &CommandContext<'_>, provider: &HtpasswdProvider, name: &str, plan: &Plan, is_in_force: bool) {
    let user = &plan.user.name;
    let login = rollout::login_command(&context.client, name, context.chosen_provider).await;
    let as_user = if *user == encode_account(name) { String::new() } else { format!(" as User {user}") };
    let role = plan.binding.as_ref().map_or("no role".to_owned(), Binding::describe_role);
    let next_step = match &login {
        Some(command) => format!("To log in, {name} runs:\n\n  {command}"),
        None => "The cluster has no address for logins yet; `portcullis wait` says why.".to_owned(),
    };
    let json = json!({
        "name": name,
        "provider": provider.name,
        "bindings": Vec::from_iter(plan.binding.iter().map(bindings::to_json)),
        "inForce": is_in_force,
        "login": login,
    });
    context.report(&json, &format!("Added {name}{as_user}, with {role}. {next_step}"));
}
