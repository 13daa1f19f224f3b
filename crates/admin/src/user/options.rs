//! The flags of `portcullis user`. These are public: add to them, and never change or remove one.

use crate::cluster::ClusterOptions;
use crate::duration::duration;
use clap::{Args, Subcommand};
use portcullis_client::terminal::Output;
use std::time::Duration;

#[derive(Args)]
#[command(mut_args(|argument| argument.global(true)))]
pub struct UserOptions {
    #[command(subcommand)]
    pub(super) action: Action,
    /// The provider, if the name alone does not tell
    #[arg(long, value_name = "NAME")]
    pub(super) provider: Option<String>,
    #[command(flatten)]
    pub(super) cluster: ClusterOptions,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub(super) output: Output,
}

#[derive(Subcommand)]
pub(super) enum Action {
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

#[derive(Args)]
pub(super) struct AccountOptions {
    /// The name to log in with
    pub name: String,
    /// Return without waiting for the replicas to have the change
    #[arg(long)]
    pub no_wait: bool,
    /// How long to wait for them, such as 90s or 5m; a bare number is seconds
    #[arg(long, value_name = "T", default_value = "2m", value_parser = duration)]
    pub timeout: Duration,
}

#[derive(Args)]
pub(super) struct PasswordOptions {
    #[command(flatten)]
    pub account: AccountOptions,
    /// Read the password from standard input, as happens anyway when that is not a terminal
    #[arg(long)]
    pub password_stdin: bool,
}

#[derive(Args)]
pub(super) struct AddOptions {
    #[command(flatten)]
    pub password: PasswordOptions,
    /// A ClusterRole to grant, such as view, edit or cluster-admin
    #[arg(long)]
    pub role: Option<String>,
    /// Grant the role in this namespace only [default: everywhere]
    #[arg(short, long, value_name = "NS", requires = "role", value_parser = namespace)]
    pub namespace: Option<String>,
    /// Give the account whatever groups and roles the name's last holder has left
    #[arg(long)]
    pub inherit: bool,
}

#[derive(Args)]
pub(super) struct RemoveOptions {
    #[command(flatten)]
    pub account: AccountOptions,
    /// List what would be removed, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub(super) struct ReleaseOptions {
    /// The user name
    pub name: String,
    /// Give its next holder whatever groups and roles the last one has left
    #[arg(long)]
    pub inherit: bool,
}

/// An empty one, as from a variable that is not set, must not come to mean everywhere.
fn namespace(text: &str) -> Result<String, &'static str> {
    portcullis_api::names::dns_subdomain(text).map(|()| text.to_owned())
}
