//! `--htpasswd FILE`, which becomes provider `htpasswd`.

mod history;

use crate::install::last_good::LastGood;
use crate::objects;
use anyhow::{Context, Result, ensure};
use history::{History, Merged};
use kube::api::{DynamicObject, PostParams};
use portcullis_api::config::{HTPASSWD_PROVIDER as PROVIDER, IdentityProvider, htpasswd_provider};
use portcullis_api::kinds;
use portcullis_api::well_known::{CLUSTER, CONFIG_NAMESPACE, HTPASSWD_KEY};
use portcullis_client::terminal::note;
use portcullis_providers::htpasswd::PasswordFile;
use serde_json::{Value, json};
use std::io::Read;
use std::path::Path;

/// Apart from the password Secret, which an admin may replace whole.
const HISTORY_SECRET: &str = "portcullis-htpasswd-history";
const HISTORY_KEY: &str = "history.json.gz";
const MAX_NAMES_SHOWN: usize = 10;
/// The most that a Secret can hold.
pub const MAX_FILE_BYTES: usize = 1024 * 1024;

pub struct PasswordList {
    pub saved: Vec<u8>,
    pub first_user: String,
}

/// Read before anything starts, so that a wrong file costs no wait and changes nothing.
pub fn read(path: &Path) -> Result<PasswordList> {
    let mut saved = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut saved));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(saved.len() <= MAX_FILE_BYTES, "{} is larger than 1 MiB, the most that a Secret can hold", path.display());
    let file = PasswordFile::parse(&saved);
    if let Some(faults) = file.describe_faults() {
        note(format!("warning: {}: {faults}", path.display()));
    }
    let first_user = file.user_names().next().map(str::to_owned);
    let first_user = first_user
        .with_context(|| format!("{} has no usable entry; add one with `htpasswd -B FILE NAME`", path.display()))?;
    let count = file.user_names().len();
    note(format!("Read {count} account{} from {}", if count == 1 { "" } else { "s" }, path.display()));
    Ok(PasswordList { saved, first_user })
}

impl PasswordList {
    /// Refuses, before anything is written, a file that cannot be merged or that nothing would serve.
    pub async fn check(&self, client: &kube::Client, last_good: &LastGood) -> Result<()> {
        let reads_ours = |provider: &IdentityProvider| {
            provider.htpasswd.as_ref().is_some_and(|settings| settings.file_data.name == PROVIDER)
        };
        let providers = last_good.oauth(client).await?.identity_providers;
        ensure!(
            providers.iter().filter(|provider| provider.name == PROVIDER).all(reads_ours),
            "--htpasswd: OAuth/cluster already has a provider {PROVIDER}, which does not read Secret {PROVIDER}"
        );
        let secret = objects::get(client, kinds::SECRET, CONFIG_NAMESPACE, PROVIDER).await?;
        self.merge_into(secret.as_ref(), &Past::read(client, last_good).await?).map(drop)
    }

    /// The Secret goes first, so that the provider is never without it, and so that a second run can finish the job.
    pub async fn install(&self, client: &kube::Client, last_good: &LastGood) -> Result<()> {
        let past = Past::read(client, last_good).await?;
        if past.history.as_ref().is_some_and(|history| history.ends_with(&self.saved)) && !past.has_provider {
            note(format!(
                "warning: provider {PROVIDER} has been removed since this file was given, and stays so; to begin \
                 afresh, delete Secret {CONFIG_NAMESPACE}/{HISTORY_SECRET}"
            ));
            return Ok(());
        }
        let secrets = objects::api(client, kinds::SECRET, CONFIG_NAMESPACE);
        let attempt = async || {
            let secret = secrets.get_opt(PROVIDER).await?;
            let merged = match self.merge_into(secret.as_ref(), &past) {
                Ok(merged) => merged,
                refusal => return Ok(refusal),
            };
            let mut written = json!(secret);
            json_patch::merge(
                &mut written,
                &objects::secret(CONFIG_NAMESPACE, PROVIDER, &[(HTPASSWD_KEY, &merged.file)]),
            );
            let written = serde_json::from_value(written).map_err(kube::Error::SerdeError)?;
            match secret {
                Some(_) => secrets.replace(PROVIDER, &PostParams::default(), &written).await?,
                None => secrets.create(&PostParams::default(), &written).await?,
            };
            Ok(Ok(merged))
        };
        let merged = objects::persist(&format!("write Secret {CONFIG_NAMESPACE}/{PROVIDER}"), attempt).await??;
        objects::edit(client, kinds::OAUTH, CLUSTER, |oauth| add_named_provider(oauth, PROVIDER)).await?;
        objects::apply(client, &history_secret(&merged.history)?).await?;
        if !merged.left_alone.is_empty() {
            note(format!(
                "warning: these accounts have changed in the cluster, and stay as they are there: {}; to change \
                 them, use `portcullis user`",
                some_of(&merged.left_alone)
            ));
        }
        Ok(())
    }

    /// For a file that is known to have been installed. Does nothing if there is a history.
    pub async fn start_history(&self, client: &kube::Client) -> Result<()> {
        objects::create(client, &history_secret(&History::of(&self.saved))?).await
    }

    fn merge_into(&self, secret: Option<&DynamicObject>, past: &Past) -> Result<Merged> {
        let stored = secret.and_then(|secret| objects::secret_value(secret, HTPASSWD_KEY));
        // With a history, accounts that are neither stored nor in force have been removed.
        let emptied = past.history.as_ref().map(|_| Vec::new());
        let Some(current) = stored.as_ref().or(past.file_in_force.as_ref()).or(emptied.as_ref()) else {
            return Ok(Merged { file: self.saved.clone(), history: History::of(&self.saved), left_alone: Vec::new() });
        };
        let history = match &past.history {
            Some(history) => history.clone(),
            None if secret.is_some_and(|secret| objects::only_we_wrote(secret, "data")) => History::of(current),
            None => {
                let held = PasswordFile::parse(current);
                let given = PasswordFile::parse(&self.saved);
                let lacking: Vec<_> = given.user_names().filter(|name| !held.has(name)).map(str::to_owned).collect();
                ensure!(
                    lacking.is_empty(),
                    "--htpasswd: Secret {CONFIG_NAMESPACE}/{PROVIDER} holds other passwords, and lacks accounts that \
                     may have been removed from it: {}; take them out of the file, or add them with `portcullis user add`",
                    some_of(&lacking)
                );
                History::default()
            }
        };
        let merged = history.merge(current, &self.saved)?;
        ensure!(merged.file.len() <= MAX_FILE_BYTES, "--htpasswd: with the cluster's accounts, the file exceeds 1 MiB");
        Ok(merged)
    }
}

/// What the cluster knows of the password file, besides its Secret.
struct Past {
    history: Option<History>,
    file_in_force: Option<Vec<u8>>,
    has_provider: bool,
}

impl Past {
    async fn read(client: &kube::Client, last_good: &LastGood) -> Result<Self> {
        let secret = objects::get(client, kinds::SECRET, CONFIG_NAMESPACE, HISTORY_SECRET).await?;
        let packed = secret.and_then(|secret| objects::secret_value(&secret, HISTORY_KEY));
        // A damaged history counts as none, with which a file can add to nothing that someone else has written.
        let history = packed.and_then(|packed| History::unpack(&packed));
        let file_in_force = last_good.password_files(client).await?.remove(PROVIDER);
        let has_provider = last_good.oauth(client).await?.identity_providers.iter().any(|it| it.name == PROVIDER);
        Ok(Self { history, file_in_force, has_provider })
    }
}

fn history_secret(history: &History) -> Result<Value> {
    Ok(objects::secret(CONFIG_NAMESPACE, HISTORY_SECRET, &[(HISTORY_KEY, &history.pack()?)]))
}

fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MAX_NAMES_SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// It reads the Secret of the same name.
pub fn add_named_provider(oauth: &mut Value, name: &str) {
    let mut providers = oauth.pointer("/spec/identityProviders").and_then(Value::as_array).cloned().unwrap_or_default();
    if !providers.iter().any(|provider| provider["name"] == name) {
        providers.push(htpasswd_provider(name));
        json_patch::merge(oauth, &json!({"spec": {"identityProviders": providers}}));
    }
}
