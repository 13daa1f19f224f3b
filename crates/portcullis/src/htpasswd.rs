//! `--htpasswd FILE`, which becomes provider `htpasswd`.

use crate::{note, objects};
use anyhow::{Context, Result, ensure};
use portcullis_api::kinds;
use portcullis_api::well_known::{CLUSTER, CONFIG_NAMESPACE, HTPASSWD_KEY};
use portcullis_providers::htpasswd::PasswordFile;
use serde_json::{Value, json};
use std::io::Read;
use std::path::Path;

/// The name of the provider and of its Secret.
pub const PROVIDER: &str = "htpasswd";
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
    pub fn secret(&self) -> Value {
        objects::secret(CONFIG_NAMESPACE, PROVIDER, &[(HTPASSWD_KEY, &self.saved)])
    }

    /// The Secret goes first, so that the provider is never without it.
    pub async fn install(&self, client: &kube::Client) -> Result<()> {
        objects::apply(client, &self.secret()).await?;
        objects::edit(client, kinds::OAUTH, CLUSTER, add_provider).await
    }
}

pub fn add_provider(oauth: &mut Value) {
    add_named_provider(oauth, PROVIDER);
}

/// It reads the Secret of the same name.
pub fn add_named_provider(oauth: &mut Value, name: &str) {
    let mut providers = oauth.pointer("/spec/identityProviders").and_then(Value::as_array).cloned().unwrap_or_default();
    if !providers.iter().any(|provider| provider["name"] == name) {
        providers.push(json!({"name": name, "type": "HTPasswd", "mappingMethod": "claim", "htpasswd": {"fileData": {"name": name}}}));
        json_patch::merge(oauth, &json!({"spec": {"identityProviders": providers}}));
    }
}
