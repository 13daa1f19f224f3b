//! `portcullis provider test`. A replica makes the attempt, because only it sees the provider as a login would.

use crate::people_api;
use anyhow::{Result, bail};
use clap::Args;
use portcullis_api::Secret;
use portcullis_api::provider_trial::{PROVIDER_TESTS, Trial, TrialRequest};
use portcullis_client::password;
use portcullis_client::table::Table;
use portcullis_client::terminal::Output;

#[derive(Args)]
pub(super) struct TrialOptions {
    /// The provider's name
    name: String,
    /// The name to log in with. Its password is asked for, or read from standard input
    #[arg(short, long)]
    user: Option<String>,
}

pub(super) async fn run_trial(client: &kube::Client, options: &TrialOptions, output: Output) -> Result<()> {
    let password = match &options.user {
        Some(user) => password::read(&format!("Password for {user}: "))?,
        None => Secret::default(),
    };
    let request =
        TrialRequest { provider: options.name.clone(), user: options.user.clone().unwrap_or_default(), password };
    let trial: Trial = people_api::post(client, &[PROVIDER_TESTS], &request).await?;

    let mut table = Table::new(&["STEP", "RESULT", "DETAIL"]);
    for step in &trial.steps {
        table.row(&[&step.step.to_string(), &step.result.to_string(), &step.detail]);
    }
    let mut text = table.render()?;
    if let Some(url) = &trial.url {
        text += &format!("\n\nFor the other steps, open this address in a browser within 10 minutes:\n\n  {url}");
    }
    output.print(&trial, text)?;
    match trial.failed_step() {
        Some(step) => bail!("the test failed at the step {step}"),
        None => Ok(()),
    }
}
