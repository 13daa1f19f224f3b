//! `portcullis user`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct UserOptions {}

pub async fn run(_options: UserOptions) -> Result<()> {
    bail!("this command is not built yet")
}
