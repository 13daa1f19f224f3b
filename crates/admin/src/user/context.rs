//! What every user command works with.

use super::options::AccountOptions;
use super::provider::{self, HtpasswdProvider};
use super::records::UserRecords;
use super::rollout;
use super::rules::passwords::keep_retired_after_rollout;
use anyhow::Result;
use portcullis_api::Secret;
use portcullis_api::names::decode_account;
use portcullis_api::user::Identity;
use portcullis_client::terminal::{Output, note, say};
use portcullis_clock::Clock;
use portcullis_providers::htpasswd::PasswordFile;
use serde_json::Value;

pub(super) struct CommandContext<'a> {
    pub client: kube::Client,
    pub records: UserRecords,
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
            let in_force = PasswordFile::fingerprint_of(hash.expose());
            let forget_earlier = |retired: &mut Vec<String>| keep_retired_after_rollout(retired, &in_force);
            // A failure is harmless, because the earlier passwords then just stay refused.
            self.records.edit_retired_passwords(&provider.identity_name(account), forget_earlier).await.ok();
        }
        true
    }

    /// Finds an account at another HTPasswd provider than `except` that has not logged in yet, and that will become
    /// `user` when it does. Returns the name that its Identity will have.
    pub async fn pending_identity_for(&self, user: &str, except: &HtpasswdProvider) -> Result<Option<String>> {
        let account = decode_account(user);
        for other in provider::all_configured(&self.client).await? {
            let identity = other.identity_name(&account);
            if other.name != except.name
                && other.accounts().await?.has(&account)
                && self.records.get::<Identity>(&identity).await?.is_none()
            {
                return Ok(Some(identity));
            }
        }
        Ok(None)
    }

    pub fn report(&self, json: &Value, text: &str) {
        match self.output {
            Output::Json => say(json.to_string()),
            Output::Text => say(text),
        }
    }
}
