//! A provider in force, and whether it is up.

use crate::replica::Replica;
use futures::future::join_all;
use portcullis_api::provider::{self, Egress, MappingMethod};
use portcullis_pki::token::sha256_base64url;
use portcullis_providers::{HashPool, PasswordProvider, Provider, ProviderError};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

const PROBE_INTERVAL: Duration = Duration::from_secs(10);
/// Between probes while it is down, and the least between any two.
const PROBE_PAUSE: Duration = Duration::from_secs(2);
/// One lost connection is not an outage.
const SECOND_OPINION_AFTER: Duration = Duration::from_millis(300);
const FIRST_PROBE_PATIENCE: Duration = Duration::from_millis(900);

pub(crate) struct LoginProvider {
    pub name: String,
    pub source: Box<dyn Provider>,
    pub yields: Yields,
    /// Of its settings. A new bundle keeps an unchanged provider, with all that it has learned.
    digest: String,
    /// `None` until it has been probed.
    health: watch::Sender<Option<Result<(), String>>>,
    doubt: Notify,
}

#[derive(PartialEq)]
pub(crate) enum Yields {
    Users(MappingMethod),
    Kubeadmin { fingerprint: String },
}

impl LoginProvider {
    pub fn among(
        earlier: &[Arc<Self>],
        config: provider::Provider,
        yields: Yields,
        egress: &Egress,
        pool: &HashPool,
    ) -> Arc<Self> {
        let digest = sha256_base64url(&serde_json::to_vec(&(&config, egress)).unwrap_or_default());
        let unchanged = earlier.iter().find(|it| it.name == config.name && it.digest == digest && it.yields == yields);
        unchanged.cloned().unwrap_or_else(|| {
            let source = portcullis_providers::provider(&config.settings, egress, pool);
            Arc::new(Self {
                name: config.name,
                source,
                yields,
                digest,
                health: watch::Sender::new(None),
                doubt: Notify::new(),
            })
        })
    }

    pub fn fault(&self) -> Option<String> {
        self.health.borrow().clone()?.err()
    }

    /// It answers from memory.
    pub fn is_local(&self) -> bool {
        self.source.lists("").is_some()
    }

    pub fn has_form(&self) -> bool {
        self.source.redirects().is_none() && self.source.passwords().is_some()
    }

    /// A provider with redirects finds out in its first probe whether it takes passwords too.
    pub async fn passwords(&self) -> Option<&dyn PasswordProvider> {
        if self.source.redirects().is_some() {
            timeout(FIRST_PROBE_PATIENCE, self.health.subscribe().wait_for(Option::is_some)).await.ok();
        }
        self.source.passwords()
    }

    /// Logs a failed call, and has the provider probed soon.
    pub fn failed(&self, error: ProviderError) -> crate::replica::Outage {
        let ProviderError::Failed(cause) = &error else { return error.into() };
        tracing::warn!(provider = ?self.name, ?cause, "an identity provider failed");
        self.doubt.notify_one();
        crate::replica::Outage::ProviderDown(self.name.clone())
    }

    async fn keep_probing(&self) {
        loop {
            let mut outcome = self.source.probe().await;
            if outcome.is_err() && self.fault().is_none() {
                sleep(SECOND_OPINION_AFTER).await;
                outcome = self.source.probe().await;
            }
            let outcome = outcome.map_err(|error| error.to_string());
            match (self.health.send_replace(Some(outcome.clone())), &outcome) {
                (Some(Err(_)), Ok(())) => tracing::info!(provider = ?self.name, "an identity provider is up again"),
                (None | Some(Ok(())), Err(cause)) => {
                    tracing::warn!(provider = ?self.name, ?cause, "an identity provider is down")
                }
                _ => {}
            }
            sleep(PROBE_PAUSE).await;
            if outcome.is_ok() {
                timeout(PROBE_INTERVAL - PROBE_PAUSE, self.doubt.notified()).await.ok();
            }
        }
    }
}

/// Probes the providers of whichever bundle is in force. Never returns.
pub(crate) async fn probe_all(replica: &Replica) {
    let mut swaps = replica.swaps.subscribe();
    loop {
        let providers = replica.settings().map(|settings| settings.providers.clone()).unwrap_or_default();
        tokio::select! {
            _ = join_all(providers.iter().map(|provider| provider.keep_probing())), if !providers.is_empty() => {}
            _ = swaps.changed() => {}
        }
    }
}
