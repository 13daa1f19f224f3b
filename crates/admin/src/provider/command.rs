//! The subcommands of `portcullis provider`.

use super::add::{AddOptions, add};
use super::list::list;
use super::remove::{RemoveOptions, remove};
use super::trial::{TrialOptions, run_trial};
use crate::cluster::{self, ClusterOptions};
use anyhow::Result;
use clap::{Args, Subcommand};
use portcullis_client::terminal::Output;
use portcullis_clock::Clock;

#[derive(Args)]
#[command(mut_args(|argument| argument.global(true)))]
pub struct ProviderOptions {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Subcommand)]
enum Action {
    /// Add one identity provider, from flags or from a file, and leave the others as they are
    Add(Box<AddOptions>),
    /// List the identity providers, with what is wrong with each
    List,
    /// Remove one identity provider, and say who logs in through it
    Remove(RemoveOptions),
    /// Try a login, and show each step. Nobody is logged in, and nothing is written
    Test(TrialOptions),
}

pub async fn run(options: ProviderOptions, clock: &Clock) -> Result<()> {
    let client = cluster::connect(&options.cluster).await?;
    let output = options.output;
    match &options.action {
        Action::Add(options) => add(&client, options, output, clock).await,
        Action::List => list(&client, output).await,
        Action::Remove(options) => remove(&client, options, output, clock).await,
        Action::Test(options) => run_trial(&client, options, output).await,
    }
}
