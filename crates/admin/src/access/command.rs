//! The subcommands of `portcullis access`.

use super::grants::{self, GrantOptions, IdOptions, ReasonOptions, RequestOptions};
use super::list::{ListOptions, list};
use super::review::{ReviewOptions, review};
use crate::cluster::{self, ClusterOptions};
use anyhow::Result;
use clap::{Args, Subcommand};
use portcullis_clock::Clock;

#[derive(Args)]
#[command(mut_args(|argument| argument.global(true)))]
pub struct AccessOptions {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cluster: ClusterOptions,
}

#[derive(Subcommand)]
enum Action {
    /// Put someone in a group for a time
    Grant(GrantOptions),
    /// Ask to be in a group for a time
    Request(RequestOptions),
    /// Approve someone else's request. Its time starts now
    Approve(IdOptions),
    /// Deny a request
    Deny(ReasonOptions),
    /// End a grant early, or withdraw a request
    End(ReasonOptions),
    /// List the pending requests and the active grants, and what you may ask for
    List(ListOptions),
    /// List every person with their rights, and flag the dormant and the orphaned
    Review(ReviewOptions),
}

pub async fn run(options: AccessOptions, clock: &Clock) -> Result<()> {
    let client = cluster::connect(&options.cluster).await?;
    match &options.action {
        Action::Grant(options) => grants::grant(&client, options, clock).await,
        Action::Request(options) => grants::request(&client, options).await,
        Action::Approve(options) => grants::approve(&client, options).await,
        Action::Deny(options) => grants::deny(&client, options).await,
        Action::End(options) => grants::end(&client, options).await,
        Action::List(options) => list(&client, options).await,
        Action::Review(options) => review(&client, options).await,
    }
}
