//! Sets up who can log in to a local cluster at first: the people in `--htpasswd`, or else kubeadmin.

use crate::folder::ClusterFolder;
use anyhow::Result;
use k8s_openapi::api::core::v1::Secret as KubeSecret;
use portcullis_admin::htpasswd::HtpasswdFile;
use portcullis_admin::last_good::LastGood;
use portcullis_admin::objects;
use portcullis_api::Secret;
use portcullis_api::well_known::{KUBEADMIN, KUBEADMIN_NAMESPACE};
use portcullis_pki::token::{random_text, sha256_hex};
use portcullis_providers::htpasswd::bcrypt_hash;

const PASSWORD_FILE: &str = "kubeadmin-password";
/// This file exists once accounts have been set up. It holds a digest of the last `--htpasswd` file, if there was one.
const SEEDED_FILE: &str = "seeded";

/// An unchanged file is not written again, and kubeadmin is made only once, so a restart undoes no edit or deletion.
pub async fn seed(client: &kube::Client, folder: &ClusterFolder, htpasswd: Option<&HtpasswdFile>) -> Result<()> {
    let last_digest = folder.read(SEEDED_FILE)?;
    let Some(htpasswd) = htpasswd else {
        if last_digest.is_none() {
            create_kubeadmin(client, folder).await?;
            folder.write(SEEDED_FILE, "")?;
        }
        return Ok(());
    };
    let digest = sha256_hex(&htpasswd.bytes);
    if last_digest.as_ref() == Some(&digest) {
        return htpasswd.start_history(client).await;
    }
    let last_good = LastGood::read(client).await?;
    htpasswd.check(client, &last_good).await?;
    htpasswd.install(client, &last_good).await?;
    folder.write(SEEDED_FILE, &digest)
}

async fn create_kubeadmin(client: &kube::Client, folder: &ClusterFolder) -> Result<()> {
    // An interrupted run may have saved a password already.
    let password = Secret::from(match folder.read(PASSWORD_FILE)? {
        Some(saved) => saved,
        None => new_password()?,
    });
    folder.write(PASSWORD_FILE, password.expose())?;
    let hash = bcrypt_hash(&password)?;
    let secret = objects::new_secret(KUBEADMIN_NAMESPACE, KUBEADMIN, &[(KUBEADMIN, hash.expose().as_bytes())]);
    objects::create_if_missing(client, &secret).await
}

/// Returns the generated password, unless kubeadmin has been deleted.
pub async fn kubeadmin_password(client: &kube::Client, folder: &ClusterFolder) -> Option<Secret> {
    let secrets = kube::Api::<KubeSecret>::namespaced(client.clone(), KUBEADMIN_NAMESPACE);
    if let Ok(None) = secrets.get_opt(KUBEADMIN).await {
        return None;
    }
    folder.read(PASSWORD_FILE).ok()?.map(Secret::from)
}

/// Like OpenShift's, the password has four groups of five characters. Without those that look alike, that is 116 bits.
fn new_password() -> Result<String> {
    let mut characters = Vec::new();
    while characters.len() < 20 {
        // The 43rd character of a random text holds fewer random bits than the others.
        characters.extend(random_text()?.chars().take(42).filter(|character| !"-_01IOl".contains(*character)));
    }
    let groups: Vec<String> = characters.chunks(5).take(4).map(String::from_iter).collect();
    Ok(groups.join("-"))
}
