//! `portcullis user passwd`.

use super::options::PasswordOptions;
use super::provider::Provider;
use super::{Call, password, unknown};
use anyhow::{Result, ensure};
use portcullis_api::Object;
use portcullis_api::user::Identity;
use portcullis_client::terminal::note;
use portcullis_providers::htpasswd::PasswordFile;
use serde_json::json;

impl Call<'_> {
    pub(super) async fn passwd(&self, options: &PasswordOptions) -> Result<()> {
        let name = &options.account.name;
        let provider = Provider::one(&self.client, self.provider).await?;
        let exists = |file: &PasswordFile| {
            ensure!(provider.is_listed && file.has(name), unknown(&provider.name, name));
            Ok(())
        };
        exists(&PasswordFile::parse(&provider.read().await?))?;
        let hash = password::new_hash(name, options.password_stdin)?;
        let old = provider.fingerprints(name).await?;
        provider.set_hash(name, &hash, exists).await?;
        let ended = self.end_password(&provider.identity(name), &old).await;
        let is_in_force = self.settle(&options.account, &provider, name, Some(&hash)).await;
        // Replicas that have the new file end the old password by themselves, so a right to the Secret is then enough.
        if let (Err(error), false) = (ended, is_in_force) {
            let cause = portcullis_pki::explain(error.as_ref());
            note(format!("warning: until it is in force, the old password and its tokens still work: {cause}"));
        }
        let report =
            json!({"name": name, "provider": provider.name, "bindings": [], "inForce": is_in_force, "login": null});
        self.report(&report, &format!("Changed the password of {name}. Tokens from the old one end."));
        Ok(())
    }

    /// Replicas delete the tokens that name a retired password. Those that name none are deleted here.
    async fn end_password(&self, identity: &str, old: &[String]) -> Result<()> {
        self.people.retire(identity, old).await?;
        let user = self.people.get::<Identity>(identity).await?.map(|identity| identity.user.name);
        let may_be_from_it = |object: &Object| match object {
            Object::OAuthAccessToken(token) if token.identity.is_empty() => Some(&token.user_name) == user.as_ref(),
            Object::OAuthAccessToken(token) => token.identity == identity && token.source.password.is_empty(),
            _ => false,
        };
        for token in self.people.find(may_be_from_it).await? {
            self.people.delete(&token).await?;
        }
        Ok(())
    }
}
