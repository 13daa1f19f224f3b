//! `portcullis hosted`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct HostedOptions {}

pub async fn run(_options: HostedOptions) -> Result<()> {
    bail!("this command is not built yet")
}
