//! Reads and edits the login settings, and waits for an edit to reach the replicas.

use crate::duration::parse_duration;
use crate::user::rollout::await_bundle;
use crate::{login_settings, objects};
use anyhow::{Result, anyhow};
use clap::Args;
use kube::api::PostParams;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::{IdentityProvider, ProviderType, section};
use portcullis_api::installation::PortcullisStatus;
use portcullis_api::kinds;
use portcullis_api::provider_options::Extras;
use portcullis_api::well_known::{CLUSTER, callback_url};
use portcullis_client::terminal::note;
use portcullis_clock::Clock;
use serde_json::{Value, json};
use std::time::Duration;

#[derive(Args)]
pub(super) struct WaitOptions {
    /// Return without waiting for the replicas to have the change
    #[arg(long)]
    no_wait: bool,
    /// How long to wait for them, such as 90s or 5m; a bare number is seconds
    #[arg(long, value_name = "T", default_value = "2m", value_parser = parse_duration)]
    timeout: Duration,
}

impl WaitOptions {
    /// Returns whether every replica was seen to have a bundle that `has_change`.
    pub async fn await_in_force(
        &self,
        client: &kube::Client,
        has_change: impl Fn(&Bundle) -> bool,
        clock: &Clock,
    ) -> bool {
        if self.no_wait {
            return false;
        }
        let result = await_bundle(client, has_change, self.timeout, clock).await;
        result
            .inspect_err(|error| note(format!("warning: the change is saved, but may not be in force: {error}")))
            .is_ok()
    }
}

/// Applies `change` to the spec of the object that holds the login settings. If someone else writes meanwhile, it reads
/// the object again. A dry run only asks whether the cluster would accept the result.
pub(super) async fn edit<T>(
    client: &kube::Client,
    dry_run: bool,
    change: impl Fn(&mut Value) -> Result<T, String>,
) -> Result<T> {
    let kind = login_settings::require(client).await?.kind;
    let api = objects::api(client, kind, "");
    let attempt = async || {
        let mut object = api.get(CLUSTER).await?;
        let before = object.data.get("spec").cloned().unwrap_or_default();
        let mut spec = before.clone();
        let outcome = change(&mut spec);
        if outcome.is_ok()
            && spec != before
            && let Some(fields) = object.data.as_object_mut()
        {
            fields.insert("spec".to_owned(), spec);
            api.replace(CLUSTER, &PostParams { dry_run, field_manager: None }, &object).await?;
        }
        Ok(outcome)
    };
    objects::retry(&format!("write {}/cluster", kind.kind), attempt).await?.map_err(|fault| anyhow!(fault))
}

/// What `Portcullis/cluster` says about providers, wherever those are listed.
pub(super) struct Installation(Value);

impl Installation {
    pub async fn read(client: &kube::Client) -> Result<Self> {
        let object = objects::get(client, kinds::PORTCULLIS, "", CLUSTER).await?;
        Ok(Self(object.map_or_else(|| json!({}), |object| object.data)))
    }

    /// Returns `None` if the provider has no options.
    pub fn options_of(&self, provider: &str) -> Option<Extras> {
        serde_json::from_value(self.0.pointer("/spec/providers/byName")?.get(provider)?.clone()).ok()
    }

    /// Returns `None` for a provider that does not redirect, and while the cluster has no address.
    pub fn callback_url(&self, config: &IdentityProvider) -> Option<String> {
        use ProviderType::{GitHub, GitLab, Google, OpenId};
        let issuer = section::<PortcullisStatus>(&self.0, "status").ok()?.issuer;
        let redirects = matches!(config.provider_type(), Ok(OpenId | GitHub | GitLab | Google));
        (redirects && !issuer.is_empty()).then(|| callback_url(&issuer, &config.name))
    }
}
