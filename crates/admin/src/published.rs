//! Reads the bundle that the operator has published. It holds the only copy of any setting that was deleted since.

use crate::objects;
use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use portcullis_api::bundle::{Bundle, DATA_KEY, POINTER, current_name};
use portcullis_api::provider::ProviderSettings;
use portcullis_api::well_known::SERVER_NAMESPACE;

/// Returns `None` if no bundle is published, and fails if it is damaged.
pub async fn bundle(client: &kube::Client) -> Result<Option<Bundle>> {
    bundle_secret(client).await?.as_ref().map(unpack).transpose()
}

/// Returns `None` for a damaged bundle too, because that must not prevent a backup or a restore.
pub async fn bundle_unless_damaged(client: &kube::Client) -> Result<Option<Bundle>> {
    Ok(bundle_secret(client).await?.and_then(|secret| unpack(&secret).ok()))
}

/// Whether a replica of release 0.1.0 may still be running.
pub async fn has_old_replicas(client: &kube::Client) -> Result<bool> {
    Ok(bundle_unless_damaged(client).await?.is_some_and(|bundle| bundle.has_old_replicas()))
}

/// Returns the password file with which `provider` runs, if that is an HTPasswd provider in the bundle.
pub fn password_file<'a>(bundle: &'a Bundle, provider: &str) -> Option<&'a portcullis_api::Secret> {
    match &bundle.providers.iter().find(|published| published.name == provider)?.settings {
        ProviderSettings::Htpasswd { file } => Some(file),
        ProviderSettings::External(_) => None,
    }
}

fn unpack(secret: &Secret) -> Result<Bundle> {
    let name = secret.name_any();
    Bundle::unpack(objects::secret_value(secret, DATA_KEY).unwrap_or_default()).with_context(|| {
        format!("Secret {SERVER_NAMESPACE}/{name} is damaged; to go on without its settings, delete it")
    })
}

async fn bundle_secret(client: &kube::Client) -> Result<Option<Secret>> {
    let mut missing_name = String::new();
    loop {
        let pointer: Option<ConfigMap> = objects::get_namespaced(client, SERVER_NAMESPACE, POINTER).await?;
        let name = pointer.and_then(|pointer| current_name(pointer.data?)).unwrap_or_default();
        if name.is_empty() || name == missing_name {
            return Ok(None);
        }
        if let Some(secret) = objects::get_secret(client, SERVER_NAMESPACE, &name).await? {
            return Ok(Some(secret));
        }
        // The operator may have replaced the Secret since the pointer was read, so the pointer is read again.
        missing_name = name;
    }
}
