//! Reads the file of `--htpasswd`, and merges it into the cluster's password Secret.

use super::history::{History, Merged};
use super::oauth::add_provider;
use crate::last_good::LastGood;
use crate::objects;
use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use portcullis_api::config::HTPASSWD_PROVIDER as PROVIDER;
use portcullis_api::well_known::{CONFIG_NAMESPACE, HTPASSWD_KEY};
use portcullis_client::files::read_limited;
use portcullis_client::terminal::note;
use portcullis_client::wording::count;
use portcullis_providers::htpasswd::PasswordFile;
use std::path::Path;

/// The history has a Secret of its own, because an admin may replace the password Secret whole.
const HISTORY_SECRET: &str = "portcullis-htpasswd-history";
const HISTORY_KEY: &str = "history.json.gz";
const MAX_NAMES_SHOWN: usize = 10;
/// This is the most that a Secret can hold.
pub(crate) const MAX_FILE_BYTES: usize = 1024 * 1024;

pub struct HtpasswdFile {
    pub bytes: Vec<u8>,
    pub first_user: String,
}

impl HtpasswdFile {
    /// Commands call this before they do anything else, so that a wrong file costs no wait and changes nothing.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let bytes = std::fs::File::open(path)
            .and_then(|file| read_limited(file, MAX_FILE_BYTES))
            .with_context(|| format!("cannot read {name}"))?
            .with_context(|| format!("{name} is larger than 1 MiB, the most that a Secret can hold"))?;
        let file = PasswordFile::parse(&bytes);
        if let Some(faults) = file.describe_faults() {
            note(format!("warning: {name}: {faults}"));
        }
        let first_user = file.user_names().next().map(str::to_owned);
        let first_user =
            first_user.with_context(|| format!("{name} has no usable entry; add one with `htpasswd -B FILE NAME`"))?;
        note(format!("Read {} from {name}", count(file.user_names().len(), "account")));
        Ok(Self { bytes, first_user })
    }

    /// Writes nothing. Fails if the file cannot be merged, or if no provider would read it.
    pub async fn check(&self, client: &kube::Client, last_good: &LastGood) -> Result<()> {
        for provider in last_good.oauth(client).await?.identity_providers {
            let reads_our_secret = provider.htpasswd.is_some_and(|htpasswd| htpasswd.file_data.name == PROVIDER);
            ensure!(
                provider.name != PROVIDER || reads_our_secret,
                "--htpasswd: the cluster already has a provider {PROVIDER}, which does not read Secret {PROVIDER}"
            );
        }
        let secret = objects::get_secret(client, CONFIG_NAMESPACE, PROVIDER).await?.unwrap_or_default();
        self.merge_into(&secret, &ClusterState::read(client, last_good).await?)?;
        Ok(())
    }

    /// The Secret is written first, so that the provider is never without it. The history is written last, so that a
    /// second run finishes an interrupted one.
    pub async fn install(&self, client: &kube::Client, last_good: &LastGood) -> Result<()> {
        let state = ClusterState::read(client, last_good).await?;
        let was_given_before = state.history.as_ref().is_some_and(|history| history.ends_with(&self.bytes));
        if was_given_before && !state.has_provider {
            note(format!(
                "warning: provider {PROVIDER} has been removed since this file was given, and stays so; to begin \
                 afresh, delete Secret {CONFIG_NAMESPACE}/{HISTORY_SECRET}"
            ));
            return Ok(());
        }
        let merge = async |secret: &mut Secret| {
            let merged = self.merge_into(secret, &state)?;
            objects::set_secret_value(secret, HTPASSWD_KEY, merged.file.clone());
            Ok(merged)
        };
        let merged = objects::edit_secret(client, CONFIG_NAMESPACE, PROVIDER, &PostParams::default(), merge).await?;
        add_provider(client, PROVIDER).await?;
        objects::apply(client, &history_secret(&merged.history)?).await?;
        if !merged.left_alone.is_empty() {
            note(format!(
                "warning: these accounts have changed in the cluster, and stay as they are there: {}; to change \
                 them, use `portcullis user`",
                list_first_names(&merged.left_alone)
            ));
        }
        Ok(())
    }

    /// Starts a history for a file that is known to have been installed. Does nothing if there is a history.
    pub async fn start_history(&self, client: &kube::Client) -> Result<()> {
        objects::create_if_missing(client, &history_secret(&History::of(&self.bytes))?).await
    }

    /// `secret` is empty if the cluster has none.
    fn merge_into(&self, secret: &Secret, state: &ClusterState) -> Result<Merged> {
        let current = match objects::secret_value(secret, HTPASSWD_KEY).or(state.last_good_file.as_deref()) {
            Some(current) => current,
            // The history shows that there was a file, so its accounts have all been removed.
            None if state.history.is_some() => &[],
            None => {
                return Ok(Merged {
                    file: self.bytes.clone(),
                    history: History::of(&self.bytes),
                    left_alone: Vec::new(),
                });
            }
        };
        let history = match &state.history {
            Some(history) => history.clone(),
            None if objects::only_we_wrote_data(secret) => History::of(current),
            None => {
                self.require_no_new_accounts(current)?;
                History::default()
            }
        };
        let merged = history.merge(current, &self.bytes)?;
        ensure!(merged.file.len() <= MAX_FILE_BYTES, "--htpasswd: with the cluster's accounts, the file exceeds 1 MiB");
        Ok(merged)
    }

    /// Without a history, a new account cannot be told from one that someone removed on purpose.
    fn require_no_new_accounts(&self, current: &[u8]) -> Result<()> {
        let current = PasswordFile::parse(current);
        let given = PasswordFile::parse(&self.bytes);
        let new: Vec<String> = given.user_names().filter(|name| !current.has(name)).map(str::to_owned).collect();
        ensure!(
            new.is_empty(),
            "--htpasswd: Secret {CONFIG_NAMESPACE}/{PROVIDER} holds other passwords, and lacks accounts that \
             may have been removed from it: {}; take them out of the file, or add them with `portcullis user add`",
            list_first_names(&new)
        );
        Ok(())
    }
}

/// What the cluster knows about the password file, apart from its Secret.
struct ClusterState {
    history: Option<History>,
    last_good_file: Option<Vec<u8>>,
    has_provider: bool,
}

impl ClusterState {
    async fn read(client: &kube::Client, last_good: &LastGood) -> Result<Self> {
        let secret = objects::get_secret(client, CONFIG_NAMESPACE, HISTORY_SECRET).await?.unwrap_or_default();
        let oauth = last_good.oauth(client).await?;
        Ok(Self {
            // A damaged history counts as none. That is safe, because a file then adds nothing to someone else's Secret.
            history: objects::secret_value(&secret, HISTORY_KEY).and_then(History::unpack),
            last_good_file: last_good.password_file(&oauth, PROVIDER),
            has_provider: oauth.identity_providers.iter().any(|provider| provider.name == PROVIDER),
        })
    }
}

fn history_secret(history: &History) -> Result<Secret> {
    Ok(objects::new_secret(CONFIG_NAMESPACE, HISTORY_SECRET, &[(HISTORY_KEY, &history.pack()?)]))
}

fn list_first_names(names: &[String]) -> String {
    match names.split_at_checked(MAX_NAMES_SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_have_1_mib() {
        let start = "alice:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=\n";
        let file = tempfile::NamedTempFile::new().unwrap();
        portcullis_fuzz::assert_limit(1 << 20, |bytes| {
            std::fs::write(file.path(), format!("{start}{}", "#".repeat(bytes - start.len()))).unwrap();
            HtpasswdFile::read(file.path()).is_ok()
        });
    }
}
