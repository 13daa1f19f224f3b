//! A second token for someone who holds one, as the console's kubeconfig needs.

use super::issue::Grant;
use crate::clients::AuthenticatedClient;
use crate::context::Context;
use crate::error::Error;
use crate::login::SavedLogin;
use crate::refusal::Refusal;
use crate::review::validate_text;
use portcullis_api::Secret;
use portcullis_pki::token::new_token;

/// The copy has the scopes of `original`, and expires no later. It can be revoked alone.
pub async fn copy_token(context: &Context, client: &AuthenticatedClient, original: &Secret) -> Result<Secret, Refusal> {
    let steps = async {
        let valid = validate_text(&context.core, &context.settings, original.expose()).await?;
        let valid = valid.map_err(Error::CannotCopyToken)?;
        let login = SavedLogin::of_token(context, &valid).resume(context).await?;
        let lifetime = valid.expires_at.map_or(0, |end| (end - context.now()).max(1));
        let grant = Grant::new(context, login, client, valid.outline().scopes.clone(), new_token()?.into());
        Ok(Grant { lifetime, ..grant }.issue(context).await?.access_token)
    };
    context.audited(steps).await
}
