//! `portcullis export` and `import`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct ExportOptions {}

pub async fn export(_options: ExportOptions) -> Result<()> {
    bail!("this command is not built yet")
}

#[derive(clap::Args)]
pub struct ImportOptions {}

pub async fn import(_options: ImportOptions) -> Result<()> {
    bail!("this command is not built yet")
}
