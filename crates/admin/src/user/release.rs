//! `portcullis user release`.

use super::options::ReleaseOptions;
use super::provider::Provider;
use super::{Call, rights};
use anyhow::{Result, ensure};
use portcullis_api::names::{self, decode_account, encode_account, shell_word};
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::User;
use serde_json::json;

impl Call<'_> {
    pub(super) async fn release(&self, options: &ReleaseOptions) -> Result<()> {
        let user =
            if names::user(&options.name).is_ok() { options.name.clone() } else { encode_account(&options.name) };
        let Some(removed) = self.people.get::<RemovedUser>(&user).await? else {
            self.report(&json!({"name": user, "released": false}), &format!("The name {user} is not reserved."));
            return Ok(());
        };
        let remove = format!("portcullis user remove {}", shell_word(&user));
        let is_still_there =
            self.people.get::<User>(&user).await?.is_some_and(|it| it.metadata.uid == removed.user_uid);
        ensure!(
            !(is_still_there && removed.cause == RemovalCause::Removed),
            "the removal of {user} is not finished, so its tokens would work again; first run: {remove}"
        );
        if !options.inherit {
            let remedy = format!(
                "To give them to whoever logs in with it next, add --inherit. To take them away first, run: {remove}"
            );
            rights::require_none(&self.client, &self.people, &user, &remedy).await?;
            ensure!(
                !is_still_there,
                "User {user} still exists, and the next login would get its UID and consents. If that will be the same \
                 person, add --inherit; otherwise first run: {remove}"
            );
        }
        self.forget_passwords(&removed).await?;
        self.people.delete(&removed.into()).await?;
        self.report(&json!({"name": user, "released": true}), &format!("Released the name {user}."));
        Ok(())
    }

    /// A password stays retired while the replicas may still hold it. After that, an admin can put the line back.
    async fn forget_passwords(&self, removed: &RemovedUser) -> Result<()> {
        let files = Provider::listed(&self.client).await?;
        for identity in &removed.identities {
            let Some((provider, account)) = identity.split_once(':') else { continue };
            let Some(file) = files.iter().find(|file| file.name == provider) else { continue };
            let account = decode_account(account);
            if file.has_line(&account).await? || file.fingerprint_in_force(&account).await?.is_none() {
                self.people.edit_retired(identity, Vec::clear).await?;
            }
        }
        Ok(())
    }
}
