//! Who can log in to a local cluster at first: the people in `--htpasswd`, or else kubeadmin.

use super::bootstrap::{apply, create, locate, persist, secret, singleton};
use super::folder::Folder;
use crate::note;
use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret as KubeSecret;
use portcullis_api::well_known::{CLUSTER, CONFIG_NAMESPACE, HTPASSWD_KEY, KUBEADMIN, KUBEADMIN_NAMESPACE};
use portcullis_api::{Secret, crd};
use portcullis_pki::token::{random_text, sha256_hex};
use portcullis_providers::htpasswd::{PasswordFile, bcrypt_hash};
use serde_json::{Value, json};
use std::io::Read;
use std::path::Path;

/// The name of the provider and of its Secret.
const PROVIDER: &str = "htpasswd";
/// The most that a Secret can hold.
const MAX_FILE_BYTES: usize = 1024 * 1024;
const PASSWORD_FILE: &str = "kubeadmin-password";
/// Exists once accounts have been set up, and holds a digest of the last `--htpasswd` file.
const SEEDED: &str = "seeded";

pub struct PasswordList {
    saved: Vec<u8>,
    pub first_user: String,
}

/// Read before anything starts, so that a wrong file costs no wait and changes nothing.
pub fn read_htpasswd(path: &Path) -> Result<PasswordList> {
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
    note(format!("Read {} accounts from {}", file.user_names().len(), path.display()));
    Ok(PasswordList { saved, first_user })
}

/// An unchanged file is not written again, and kubeadmin is made only once, so a restart undoes no edit or deletion.
pub async fn seed(client: &kube::Client, folder: &Folder, list: Option<&PasswordList>) -> Result<()> {
    let digest = list.map(|list| sha256_hex(&list.saved)).unwrap_or_default();
    match (list, folder.read(SEEDED)?) {
        (Some(list), seeded) if seeded.as_ref() != Some(&digest) => {
            apply(client, &secret(CONFIG_NAMESPACE, PROVIDER, &[(HTPASSWD_KEY, &list.saved)])).await?;
            add_provider(client).await?;
        }
        (None, None) => {
            let password = Secret::from(folder.read(PASSWORD_FILE)?.map_or_else(new_password, Ok)?);
            folder.write(PASSWORD_FILE, password.expose())?;
            let hash = bcrypt_hash(&password)?;
            create(client, &secret(KUBEADMIN_NAMESPACE, KUBEADMIN, &[(KUBEADMIN, hash.expose().as_bytes())])).await?;
        }
        _ => return Ok(()),
    }
    folder.write(SEEDED, &digest)
}

/// The generated password, as long as kubeadmin has not been deleted.
pub async fn kubeadmin_password(client: &kube::Client, folder: &Folder) -> Option<Secret> {
    let found = kube::Api::<KubeSecret>::namespaced(client.clone(), KUBEADMIN_NAMESPACE).get_opt(KUBEADMIN).await;
    folder.read(PASSWORD_FILE).ok()?.filter(|_| !matches!(found, Ok(None))).map(Secret::from)
}

/// OpenShift's shape, four groups of five, without characters that look alike: 116 bits.
fn new_password() -> Result<String> {
    let mut characters = Vec::new();
    while characters.len() < 20 {
        characters.extend(random_text()?.chars().take(42).filter(|character| !"-_01IOl".contains(*character)));
    }
    Ok(characters.chunks(5).take(4).map(String::from_iter).collect::<Vec<_>>().join("-"))
}

async fn add_provider(client: &kube::Client) -> Result<()> {
    let (api, _) = locate(client, &singleton(crd::OAUTH, CLUSTER, &json!({})))?;
    let attempt = async || {
        let mut oauth = api.get(CLUSTER).await?;
        let listed = oauth.data.pointer("/spec/identityProviders").and_then(Value::as_array);
        let mut providers = listed.cloned().unwrap_or_default();
        if providers.iter().any(|provider| provider["name"] == PROVIDER) {
            return Ok(());
        }
        providers.push(json!({"name": PROVIDER, "type": "HTPasswd", "mappingMethod": "claim", "htpasswd": {"fileData": {"name": PROVIDER}}}));
        json_patch::merge(&mut oauth.data, &json!({"spec": {"identityProviders": providers}}));
        api.replace(CLUSTER, &Default::default(), &oauth).await.map(drop)
    };
    persist("OAuth/cluster", attempt).await
}
