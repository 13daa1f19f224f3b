//! `portcullis login`, `credential` and `logout`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct LoginOptions {}

pub async fn login(_options: LoginOptions) -> Result<()> {
    bail!("this command is not built yet")
}

#[derive(clap::Args)]
pub struct CredentialOptions {}

pub async fn credential(_options: CredentialOptions) -> Result<()> {
    bail!("this command is not built yet")
}

#[derive(clap::Args)]
pub struct LogoutOptions {}

pub async fn logout(_options: LogoutOptions) -> Result<()> {
    bail!("this command is not built yet")
}
