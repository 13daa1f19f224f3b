//! `portcullis user`.

mod bindings;
mod options;
pub mod password;
mod provider;
mod rollout;

pub use options::UserOptions;

use crate::cli::Output;
use crate::{note, say};
use anyhow::{Context, Result, anyhow, ensure};
use bindings::Binding;
use options::{AccountOptions, Action, AddOptions, PasswordOptions};
use portcullis_api::Secret;
use portcullis_api::names::shell_word;
use portcullis_providers::htpasswd::PasswordFile;
use provider::Provider;
use serde_json::json;

struct Call<'a> {
    client: kube::Client,
    provider: Option<&'a str>,
    output: Output,
}

/// What a command did to one account.
struct Change<'a> {
    account: &'a AccountOptions,
    provider: Provider,
    /// `None` if the account is gone.
    hash: Option<Secret>,
    bindings: Vec<Binding>,
}

pub async fn run(options: UserOptions) -> Result<()> {
    let client = crate::kubeconfig::connect(&options.cluster).await?;
    let call = Call { client, provider: options.provider.as_deref(), output: options.output };
    match &options.action {
        Action::Add(options) => call.add(options).await,
        Action::Passwd(options) => call.passwd(options).await,
        Action::Remove(options) => call.remove(options).await,
        Action::List => call.list().await,
    }
}

/// Asks for the password only once the file `allows` it, and checks again with each attempt to write.
async fn set_password(
    provider: &Provider,
    options: &PasswordOptions,
    allows: impl Fn(&PasswordFile) -> Result<()>,
) -> Result<Secret> {
    let name = &options.account.name;
    allows(&PasswordFile::parse(&provider.read().await?))?;
    let hash = password::new_hash(name, options.password_stdin)?;
    let change = |saved: &[u8]| {
        let file = PasswordFile::parse(saved);
        // An attempt whose answer was lost may have gone through.
        if !file.has_hash(name, &hash) {
            allows(&file)?;
        }
        PasswordFile::with_hash(saved, name, &hash).map_err(|fault| anyhow!("cannot edit {provider}: {fault}"))
    };
    provider.edit(change).await?;
    Ok(hash)
}

fn unknown(provider: &Provider, name: &str) -> String {
    format!("provider {} has no account {name}; `portcullis user list` shows those that it has", provider.name)
}

impl Call<'_> {
    async fn add(&self, options: &AddOptions) -> Result<()> {
        let (client, account) = (&self.client, &options.password.account);
        let name = account.name.as_str();
        PasswordFile::check_name(name).map_err(|rule| anyhow!("the name {rule}"))?;
        let provider = Provider::for_new_account(client, self.provider).await?;
        let mut bindings = Vec::new();
        if let Some(role) = &options.role {
            let namespace = options.namespace.as_deref().unwrap_or_default();
            bindings.push(Binding::plan(client, (&provider, name), role, namespace).await?);
        }
        let is_free = |file: &PasswordFile| {
            let remedy = format!("portcullis user passwd {}", shell_word(name));
            ensure!(!file.has(name), "{name} already exists in {provider}; to set the password, run: {remedy}");
            Ok(())
        };
        // The Secret goes first, so that the provider is never without it.
        let hash = set_password(&provider, &options.password, is_free).await?;
        let halfway = || format!("{name} is in {provider}, but the rest failed");
        if !provider.is_listed {
            provider.enlist(client).await.with_context(halfway)?;
            note(format!("Made provider {}, which reads {provider}", provider.name));
        }
        for binding in &bindings {
            binding.create(client).await.with_context(halfway)?;
        }
        let change = Change { account, provider, hash: Some(hash), bindings };
        let is_in_force = self.settle(&change).await;
        let login = rollout::login_line(client, name, self.provider).await;
        let rights = change.bindings.first().map_or("no role".to_owned(), Binding::describe);
        let next = match &login {
            Some(line) => format!("To log in, {name} runs:\n\n  {line}"),
            None => "The cluster has no address for logins yet; `portcullis wait` says why.".to_owned(),
        };
        self.report(&change, is_in_force, login, &format!("Added {name}, with {rights}. {next}"));
        Ok(())
    }

    async fn passwd(&self, options: &PasswordOptions) -> Result<()> {
        let (provider, name) = (Provider::one(&self.client, self.provider).await?, &options.account.name);
        let exists = |file: &PasswordFile| {
            ensure!(provider.is_listed && file.has(name), unknown(&provider, name));
            Ok(())
        };
        let hash = set_password(&provider, options, exists).await?;
        let change = Change { account: &options.account, provider, hash: Some(hash), bindings: Vec::new() };
        self.report(&change, self.settle(&change).await, None, &format!("Changed the password of {name}."));
        Ok(())
    }

    async fn remove(&self, account: &AccountOptions) -> Result<()> {
        let (provider, name) = (Provider::one(&self.client, self.provider).await?, &account.name);
        let without = |saved: &[u8]| {
            PasswordFile::without(saved, name).map_err(|fault| anyhow!("cannot edit {provider}: {fault}"))
        };
        let saved = if provider.is_listed { provider.read().await? } else { Vec::new() };
        let has_line = without(&saved)? != saved;
        // The password goes first, whatever becomes of the rest. A second run finishes that.
        if has_line {
            provider.edit(without).await?;
        }
        let halfway = || format!("{name} is not in the file now, but may still have roles");
        let bindings = Binding::made_for(&self.client, &provider, name).await.with_context(halfway)?;
        ensure!(has_line || !bindings.is_empty(), unknown(&provider, name));
        for binding in &bindings {
            binding.withdraw(&self.client).await.with_context(halfway)?;
        }
        let rights: String = bindings.iter().map(|binding| format!(", and {}", binding.describe())).collect();
        let change = Change { account, provider, hash: None, bindings };
        self.report(&change, self.settle(&change).await, None, &format!("Removed {name}{rights}."));
        Ok(())
    }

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

    /// Whether the change was seen to be in force.
    async fn settle(&self, Change { account, provider, hash, .. }: &Change<'_>) -> bool {
        if account.no_wait {
            return false;
        }
        let shows = |file: &PasswordFile| match hash {
            Some(hash) => file.has_hash(&account.name, hash),
            None => !file.has(&account.name),
        };
        let outcome = rollout::await_replicas(&self.client, &provider.name, shows, account.timeout).await;
        outcome.inspect_err(|why| note(format!("warning: the change is saved, but may not be in force: {why}"))).is_ok()
    }

    fn report(&self, change: &Change<'_>, is_in_force: bool, login: Option<String>, text: &str) {
        let report = json!({
            "name": change.account.name,
            "provider": change.provider.name,
            "bindings": change.bindings.iter().map(Binding::json).collect::<Vec<_>>(),
            "inForce": is_in_force,
            "login": login,
        });
        say(if self.output == Output::Json { report.to_string() } else { text.to_owned() });
    }
}
