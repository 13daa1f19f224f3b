//! `portcullis user`.

mod add;
mod bindings;
mod options;
mod passwd;
mod password;
mod people;
mod provider;
mod release;
mod remove;
mod rights;
mod rollout;

pub use options::UserOptions;

use anyhow::Result;
use options::{AccountOptions, Action};
use people::People;
use portcullis_api::Secret;
use portcullis_client::terminal::Output;
use portcullis_client::terminal::{note, say};
use portcullis_providers::htpasswd::PasswordFile;
use provider::Provider;
use serde_json::{Value, json};

struct Call<'a> {
    client: kube::Client,
    people: People,
    provider: Option<&'a str>,
    output: Output,
}

pub async fn run(options: UserOptions) -> Result<()> {
    let client = crate::cluster::connect(&options.cluster).await?;
    let people = People::new(&client);
    let call = Call { client, people, provider: options.provider.as_deref(), output: options.output };
    match &options.action {
        Action::Add(options) => call.add(options).await,
        Action::Passwd(options) => call.passwd(options).await,
        Action::Remove(options) => call.remove(options).await,
        Action::Release(options) => call.release(options).await,
        Action::List => call.list().await,
    }
}

fn unknown(provider: &str, name: &str) -> String {
    format!("provider {provider} has no account {name}; `portcullis user list` shows those that it has")
}

impl Call<'_> {
    async fn list(&self) -> Result<()> {
        let mut providers = Provider::all(&self.client, self.provider).await?;
        providers.retain(|provider| provider.is_listed);
        let mut accounts = Vec::new();
        for provider in &providers {
            let file = PasswordFile::parse(&provider.read().await?);
            if let Some(faults) = file.describe_faults() {
                note(format!("warning: {provider}: {faults}"));
            }
            accounts.extend(file.user_names().map(|name| (name.to_owned(), &provider.name)));
        }
        match self.output {
            Output::Json => {
                let users = accounts.iter().map(|(name, provider)| json!({"name": name, "provider": provider}));
                say(json!({"users": users.collect::<Vec<_>>()}).to_string());
            }
            Output::Text if accounts.is_empty() => note("There are no accounts; `portcullis user add NAME` makes one."),
            Output::Text => {
                let width = accounts.iter().map(|(name, _)| name.chars().count()).fold("NAME".len(), usize::max);
                say(format!("{:width$}   PROVIDER", "NAME"));
                accounts.iter().for_each(|(name, provider)| say(format!("{name:width$}   {provider}")));
            }
        }
        Ok(())
    }

    /// Whether every replica was seen to have this hash for the account, or with `None`, to lack the account.
    async fn settle(
        &self,
        options: &AccountOptions,
        provider: &Provider,
        account: &str,
        hash: Option<&Secret>,
    ) -> bool {
        if options.no_wait {
            return false;
        }
        let shows = |file: &PasswordFile| match hash {
            Some(hash) => file.has_hash(account, hash),
            None => !file.has(account),
        };
        if let Err(why) = rollout::await_replicas(&self.client, &provider.name, shows, options.timeout).await {
            note(format!("warning: the change is saved, but may not be in force: {why}"));
            return false;
        }
        if let Some(hash) = hash {
            // No replica holds the earlier ones now. If this one is retired, a later command has replaced it.
            let own = PasswordFile::fingerprint_of(hash.expose());
            let tidy = |retired: &mut Vec<String>| retired.retain(|fingerprint| *fingerprint == own);
            // If this fails, they only stay refused.
            self.people.edit_retired(&provider.identity(account), tidy).await.ok();
        }
        true
    }

    fn report(&self, json: &Value, text: &str) {
        say(if self.output == Output::Json { json.to_string() } else { text.to_owned() });
    }
}
