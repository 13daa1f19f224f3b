//! A provider in force, and whether it is up.

use crate::groups::IgnoredClaims;
use crate::replica::Replica;
use futures::future::join_all;
use portcullis_api::provider::{self, Egress, MappingMethod};
use portcullis_clock::Clock;
use portcullis_pki::token::sha256_base64url;
use portcullis_providers::{HashPool, PasswordProvider, Provider, ProviderError};
use portcullis_store::ProviderMark;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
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
    pub mark: ProviderMark,
    pub ignored_claims: IgnoredClaims,
    /// How long it last took to refuse a password.
    pub refusal_micros: AtomicU64,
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
            let source = portcullis_providers::provider(&config.settings, egress, pool, &Clock::system());
            Arc::new(Self {
                mark: ProviderMark::of(&config.name),
                ignored_claims: IgnoredClaims::default(),
                refusal_micros: AtomicU64::new(0),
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
        self.source.password_file().is_some()
    }

    pub fn is_kubeadmin(&self) -> bool {
        matches!(self.yields, Yields::Kubeadmin { .. })
    }

    /// Whether it is a password file with this account.
    pub fn lists(&self, account: &str) -> bool {
        self.source.password_file().is_some_and(|file| file.has(account))
    }

    /// Whether it is asked about an account by a token that it gave at the login.
    pub fn is_asked_by_token(&self) -> bool {
        self.source.redirects().is_some()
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

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use portcullis_api::provider::ProviderSettings;

    /// A line for a password file. Each `letter` gives another hash.
    pub fn line(name: &str, letter: char) -> String {
        format!("{name}:{{SHA}}{}A=\n", letter.to_string().repeat(26))
    }

    pub fn with_settings(name: &str, settings: ProviderSettings, yields: Yields) -> Arc<LoginProvider> {
        let config = provider::Provider { name: name.to_owned(), mapping_method: MappingMethod::Claim, settings };
        LoginProvider::among(&[], config, yields, &Egress::default(), &HashPool::for_this_machine())
    }

    pub fn external(name: &str, config: serde_json::Value) -> Arc<LoginProvider> {
        let settings = serde_json::json!({"config": config, "secret": "secret", "extras": {"passwordGrant": true}});
        let settings = ProviderSettings::External(serde_json::from_value(settings).unwrap());
        with_settings(name, settings, Yields::Users(MappingMethod::Claim))
    }

    pub fn file(name: &str, lines: &str) -> Arc<LoginProvider> {
        with_settings(name, ProviderSettings::Htpasswd { file: lines.into() }, Yields::Users(MappingMethod::Claim))
    }
}
