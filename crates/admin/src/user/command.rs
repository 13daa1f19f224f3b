//! The subcommands of `portcullis user`.

use super::add::{AddOptions, add};
use super::cluster::KubernetesCluster;
use super::context::CommandContext;
use super::list::list;
use super::options::PasswordOptions;
use super::passwd::passwd;
use super::release::{ReleaseOptions, release};
use super::remove::{RemoveOptions, remove};
use crate::cluster::{self, ClusterOptions};
use anyhow::Result;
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
    /// Set an account's password, and end the tokens from the old one
    Passwd(PasswordOptions),
    /// Remove a person of any provider, with their tokens, memberships and roles, and reserve the name
    Remove(RemoveOptions),
    /// Let a login take a reserved name again
    Release(ReleaseOptions),
    /// List the accounts
    List,
}

pub async fn run(options: UserOptions, clock: &Clock) -> Result<()> {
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
    }
}
