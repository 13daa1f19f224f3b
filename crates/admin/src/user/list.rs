//! `portcullis user list`.

use super::context::CommandContext;
use super::provider;
use super::wording::explain;
use anyhow::Result;
use portcullis_client::terminal::{Output, note, say};
use portcullis_identity::accounts::admin::AccountFile;
use serde::Serialize;
use serde_json::json;

#[derive(Serialize)]
struct Row {
    name: String,
    provider: String,
}

pub(super) async fn list(context: &CommandContext<'_>) -> Result<()> {
    let mut rows = Vec::new();
    for provider in provider::select(&context.client, context.chosen_provider).await? {
        if !provider.is_configured {
            continue;
        }
        let accounts = provider.accounts().await.map_err(explain)?;
        if let Some(faults) = accounts.describe_faults() {
            note(format!("warning: {}: {faults}", provider.location()));
        }
        for name in accounts.user_names() {
            rows.push(Row { name: name.to_owned(), provider: provider.name.clone() });
        }
    }
    match context.output {
        Output::Json => say(json!({"users": rows}).to_string()),
        Output::Text if rows.is_empty() => note("There are no accounts; `portcullis user add NAME` makes one."),
        Output::Text => {
            let width = rows.iter().map(|row| row.name.chars().count()).fold("NAME".len(), usize::max);
            say(format!("{:width$}   PROVIDER", "NAME"));
            for Row { name, provider } in &rows {
                say(format!("{name:width$}   {provider}"));
            }
        }
    }
    Ok(())
}
