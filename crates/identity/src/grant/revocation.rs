//! A client revokes one of its own tokens (RFC 7009).

use super::session::RefreshToken;
use crate::audit::{Decision, Event, Facts, RevocationReason};
use crate::clients::AuthenticatedClient;
use crate::context::Context;
use crate::error::Error;
use crate::invalid_token::InvalidToken;
use crate::refusal::Refusal;
use crate::review::{PresentedToken, validate};
use portcullis_api::Object;
use portcullis_api::oauth::OAuthAccessToken;

/// Any token of a session ends all of it, even an access token that has expired. An unknown token is no error.
pub async fn revoke(context: &Context, client: &AuthenticatedClient, text: &str) -> Result<(), Refusal> {
    let steps = async {
        let presented = match RefreshToken::open(context, text) {
            Some(refresh_token) => Some(PresentedToken::established(refresh_token.session())),
            None => PresentedToken::parse(text),
        };
        let Some(presented) = presented else { return Ok(()) };
        if let Err(InvalidToken::Unknown) = validate(&context.core, &context.settings, &presented).await? {
            return Ok(());
        }
        let token = context.store().index()?.live::<OAuthAccessToken>(&presented.object_name);
        let Some(token) = token else { return Ok(()) };
        if token.client_name != client.metadata.name {
            return Err(Error::TokenOfAnotherClient);
        }
        let object = Object::OAuthAccessToken(token.clone());
        if context.store().revoke(&object).await? {
            context.audit(Event::TokenRevoked, Decision::Revoke(RevocationReason::ClientRequest), Facts::of(&token));
            context.store().wait_for_deletion(&object).await;
        }
        Ok(())
    };
    context.audited(steps).await
}
