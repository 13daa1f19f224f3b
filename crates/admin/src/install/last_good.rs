//! The copies of deleted settings that are still in force in the bundle. Missing is not empty: a command that began
//! afresh, or deleted the bundle, would lose them for good.

use crate::objects::{self, object};
use crate::published;
use anyhow::{Context, Result};
use portcullis_api::bundle::Bundle;
use portcullis_api::config::{OAuthSpec, section};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::provider::ProviderSettings;
use portcullis_api::well_known::CLUSTER;
use portcullis_client::terminal::note;
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub struct LastGood(Bundle);

impl LastGood {
    /// Holds nothing if no bundle is in force.
    pub async fn read(client: &kube::Client) -> Result<Self> {
        Ok(Self(published::bundle(client).await?.unwrap_or_default()))
    }

    /// The spec of `Portcullis/cluster`, or else its copy.
    pub async fn installation(&self, client: &kube::Client) -> Result<Option<Value>> {
        Ok(spec_of(client, kinds::PORTCULLIS).await?.or_else(|| self.0.configured.as_ref().map(|spec| json!(spec))))
    }

    /// The providers of `OAuth/cluster`, or else of its copy.
    pub async fn oauth(&self, client: &kube::Client) -> Result<OAuthSpec> {
        let spec = spec_of(client, kinds::OAUTH).await?.or_else(|| self.0.oauth.clone());
        section(&json!({"spec": spec.unwrap_or_else(|| json!({}))}), "spec").context("OAuth/cluster is invalid")
    }

    /// The password files in force, by the name of the Secret that each provider reads.
    pub async fn password_files(&self, client: &kube::Client) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut files = BTreeMap::new();
        for configured in self.oauth(client).await?.identity_providers {
            let in_force = self.0.providers.iter().find(|provider| provider.name == configured.name);
            if let (Some(settings), Some(ProviderSettings::Htpasswd { file })) =
                (configured.htpasswd, in_force.map(|provider| &provider.settings))
            {
                files.insert(settings.file_data.name, file.expose().into());
            }
        }
        Ok(files)
    }

    /// Makes `Portcullis/cluster` and `OAuth/cluster` again if they are missing. Their CRDs must be there.
    pub async fn restore_settings(&self, client: &kube::Client) -> Result<()> {
        let installation = self.0.configured.as_ref().map(|spec| json!(spec));
        for (kind, spec) in [(kinds::PORTCULLIS, installation), (kinds::OAUTH, self.0.oauth.clone())] {
            let Some(spec) = spec else { continue };
            let is_defined = objects::get(client, kinds::CRD, "", &kind.resource()).await?.is_some();
            if is_defined && spec_of(client, kind).await?.is_none() {
                objects::create(client, &object(kind, "", CLUSTER, &json!({"spec": spec}))).await?;
                note(format!("{}/cluster was missing, and is restored from the settings in force", kind.kind));
            }
        }
        Ok(())
    }
}

async fn spec_of(client: &kube::Client, kind: ApiKind) -> Result<Option<Value>> {
    let found = objects::get(client, kind, "", CLUSTER).await?;
    Ok(found.map(|object| object.data.get("spec").cloned().unwrap_or_else(|| json!({}))))
}
