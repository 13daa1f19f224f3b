//! Who can log in to a local cluster at first: the people in `--htpasswd`, or else kubeadmin.

use super::folder::Folder;
use anyhow::Result;
use k8s_openapi::api::core::v1::Secret as KubeSecret;
use portcullis_admin::htpasswd::PasswordList;
use portcullis_admin::install::last_good::LastGood;
use portcullis_admin::objects::{create, secret};
use portcullis_api::Secret;
use portcullis_api::well_known::{KUBEADMIN, KUBEADMIN_NAMESPACE};
use portcullis_pki::token::{random_text, sha256_hex};
use portcullis_providers::htpasswd::bcrypt_hash;

const PASSWORD_FILE: &str = "kubeadmin-password";
/// Exists once accounts have been set up, and holds a digest of the last `--htpasswd` file.
const SEEDED: &str = "seeded";

/// An unchanged file is not written again, and kubeadmin is made only once, so a restart undoes no edit or deletion.
pub async fn seed(client: &kube::Client, folder: &Folder, list: Option<&PasswordList>) -> Result<()> {
    let digest = list.map(|list| sha256_hex(&list.saved)).unwrap_or_default();
    match (list, folder.read(SEEDED)?) {
        (Some(list), seeded) if seeded.as_ref() != Some(&digest) => {
            let last_good = LastGood::read(client).await?;
            list.check(client, &last_good).await?;
            list.install(client, &last_good).await?;
        }
        (Some(list), _) => return list.start_history(client).await,
        (None, None) => {
            let password = Secret::from(folder.read(PASSWORD_FILE)?.map_or_else(new_password, Ok)?);
            folder.write(PASSWORD_FILE, password.expose())?;
            let hash = bcrypt_hash(&password)?;
            create(client, &secret(KUBEADMIN_NAMESPACE, KUBEADMIN, &[(KUBEADMIN, hash.expose().as_bytes())])).await?;
        }
        (None, Some(_)) => return Ok(()),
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
