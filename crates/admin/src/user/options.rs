//! The flags that several of the user commands share.

use crate::duration::parse_duration;
use clap::Args;
use std::time::Duration;

#[derive(Args)]
pub(super) struct AccountOptions {
    /// The name to log in with
    pub name: String,
    /// Return without waiting for the replicas to have the change
    #[arg(long)]
    pub no_wait: bool,
    /// How long to wait for them, such as 90s or 5m; a bare number is seconds
    #[arg(long, value_name = "T", default_value = "2m", value_parser = parse_duration)]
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
