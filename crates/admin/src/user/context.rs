//! What every user command works with.

use super::cluster::KubernetesCluster;
use super::options::AccountOptions;
use super::provider::HtpasswdProvider;
use super::rollout;
use crate::people_api;
use portcullis_api::Secret;
use portcullis_api::people::ReportedEvent;
use portcullis_client::terminal::{Output, note};
use portcullis_clock::Clock;
use portcullis_identity::accounts::admin::{Admin, forget_earlier_passwords};
use portcullis_providers::htpasswd::PasswordFile;

pub(super) struct CommandContext<'a> {
    pub client: kube::Client,
    pub admin: Admin<KubernetesCluster>,
    /// The value of `--provider`.
    pub chosen_provider: Option<&'a str>,
    pub output: Output,
    pub clock: &'a Clock,
}

impl CommandContext<'_> {
    /// Waits until every replica has this `hash` for the account, or with `None`, lacks the account. Returns whether
    /// that was seen to happen.
    pub async fn await_in_force(
        &self,
        options: &AccountOptions,
        provider: &HtpasswdProvider,
        account: &str,
        hash: Option<&Secret>,
    ) -> bool {
        if options.no_wait {
            return false;
        }
        let has_change = |file: &PasswordFile| match hash {
            Some(hash) => file.has_hash(account, hash),
            None => !file.has(account),
        };
        let result =
            rollout::await_replicas(&self.client, &provider.name, has_change, options.timeout, self.clock).await;
        if let Err(error) = result {
            note(format!("warning: the change is saved, but may not be in force: {error}"));
            return false;
        }
        if let Some(hash) = hash {
            forget_earlier_passwords(&self.admin, provider, account, hash).await;
        }
        true
    }

    /// These commands write to the cluster themselves, so no replica would otherwise know who made the change.
    pub async fn audit(&self, event: ReportedEvent, user: &str, detail: &str) {
        people_api::report_change(&self.client, event, user, detail).await;
    }
}
