//! Takes the place of `daemons.rs` on macOS and Windows, where each of its commands says that it needs Linux.

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use portcullis_clock::Clock;
use std::ffi::OsString;

pub use {
    AnyArguments as HostedOperatorOptions, AnyArguments as OperatorOptions, AnyArguments as ServeOptions,
    AnyArguments as UpOptions,
};

// Every flag is accepted, so that the answer is never a complaint about one of them.
#[derive(Args)]
#[command(after_help = "This command runs only on Linux.")]
pub struct AnyArguments {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

#[derive(Subcommand)]
#[command(after_help = "This command runs only on Linux.")]
pub enum LocalAction {
    #[command(external_subcommand)]
    Any(Vec<OsString>),
}

fn refuse(command: &str) -> Result<()> {
    bail!("`portcullis {command}` runs only on Linux; use a Linux machine, a container or WSL")
}

pub async fn up(_: UpOptions, _: &Clock) -> Result<()> {
    refuse("up")
}

pub async fn act(LocalAction::Any(_arguments): LocalAction) -> Result<()> {
    refuse("local")
}

pub async fn serve(_: ServeOptions, _: &Clock) -> Result<()> {
    refuse("serve")
}

pub async fn operator(_: OperatorOptions) -> Result<()> {
    refuse("operator")
}

pub async fn hosted_operator(_: HostedOperatorOptions, _: &Clock) -> Result<()> {
    refuse("hosted operator")
}
