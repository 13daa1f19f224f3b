//! The flags that several of the user commands share.

use crate::duration::parse_duration;
use clap::Args;
use portcullis_api::duration::{format_seconds, parse_seconds};
use portcullis_identity::accounts::admin::user_name_for;
use portcullis_identity::invitation;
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
    /// Ask for no password, and print a link that works once, with which the person sets their own
    #[arg(long, conflicts_with = "password_stdin")]
    pub invite: bool,
    /// How long the link works, such as 2h or 7d [default: 3d]
    #[arg(long, value_name = "T", requires = "invite", value_parser = parse_validity)]
    pub valid_for: Option<i64>,
}

#[derive(Args)]
pub(super) struct PersonOptions {
    /// The user name
    name: String,
}

impl PersonOptions {
    pub fn user(&self) -> String {
        user_name_for(&self.name)
    }
}

/// A replica checks this too, but only after `add` has written the account.
pub(super) fn parse_validity(text: &str) -> Result<i64, String> {
    match parse_seconds(text)? {
        seconds @ ..=invitation::MAX_SECONDS => Ok(seconds),
        _ => Err(format!("a link works for at most {}", format_seconds(invitation::MAX_SECONDS))),
    }
}
