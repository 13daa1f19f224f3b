//! The subcommands of `portcullis user`.

use super::add::{AddOptions, add};
use super::cluster::KubernetesCluster;
use super::context::CommandContext;
use super::invite::{InviteOptions, invite};
use super::list::list;
use super::options::{PasswordOptions, PersonOptions};
use super::passwd::passwd;
use super::release::{ReleaseOptions, release};
use super::remove::{RemoveOptions, remove};
use super::show::show;
use super::state::{self, DisableOptions};
use crate::cluster::{self, ClusterOptions};
use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use portcullis_client::terminal::Output;
use portcullis_clock::Clock;
use portcullis_identity::accounts::admin::Admin;
use portcullis_store::Records;

#[derive(Args)]
#[command(mut_args(|argument| argument.global(true)))]
pub struct UserOptions {
    #[command(subcommand)]
    action: Action,
    /// The provider, if the name alone does not tell
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Subcommand)]
enum Action {
    /// Add an account with its User, and the provider if there is none
    Add(AddOptions),
    /// Set an account's password or print a link that does, and end the tokens from the old one
    Passwd(PasswordOptions),
    /// Remove a person of any provider, with their tokens, memberships and roles, and reserve the name
    Remove(RemoveOptions),
    /// Let a login take a reserved name again
    Release(ReleaseOptions),
    /// List the people of every provider
    List,
    /// Show a person's state, groups, factors, roles and recent logins
    Show(PersonOptions),
    /// Print a link with which a person enrols a second factor, or a new link for someone who is still invited
    Invite(InviteOptions),
    /// End a person's sessions, and refuse their logins until you enable them
    Disable(DisableOptions),
    /// Let a disabled person log in again
    Enable(PersonOptions),
    /// End a person's sessions. They can log in again
    Revoke(PersonOptions),
    /// Remove a person's second factors and recovery codes, and end their sessions
    ResetMfa(PersonOptions),
}

impl Action {
    fn covers_all_providers(&self) -> bool {
        matches!(self, Self::Show(_) | Self::Disable(_) | Self::Enable(_) | Self::Revoke(_) | Self::ResetMfa(_))
    }
}

pub async fn run(options: UserOptions, clock: &Clock) -> Result<()> {
    ensure!(
        options.provider.is_none() || !options.action.covers_all_providers(),
        "this covers the person at all of their providers; leave out --provider"
    );
    let client = cluster::connect(&options.cluster).await?;
    let context = CommandContext {
        admin: Admin::new(KubernetesCluster(client.clone()), Records::in_cluster(&client, clock), clock.clone()),
        client,
        chosen_provider: options.provider.as_deref(),
        output: options.output,
        clock,
    };
    match &options.action {
        Action::Add(options) => add(&context, options).await,
        Action::Passwd(options) => passwd(&context, options).await,
        Action::Remove(options) => remove(&context, options).await,
        Action::Release(options) => release(&context, options).await,
        Action::List => list(&context).await,
        Action::Show(options) => show(&context, options).await,
        Action::Invite(options) => invite(&context, options).await,
        Action::Disable(options) => state::disable(&context, options).await,
        Action::Enable(options) => state::enable(&context, options).await,
        Action::Revoke(options) => state::revoke(&context, options).await,
        Action::ResetMfa(options) => state::reset_mfa(&context, options).await,
    }
}
