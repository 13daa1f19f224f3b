//! The refresh token grant.
//!
//! A refresh is one conditional write to its session. So two refreshes cannot both rotate it, and none can bring it back
//! once it is deleted.

use super::response::TokenResponse;
use super::session::RefreshToken;
use crate::audit::{Decision, Event, Facts};
use crate::clients::AuthenticatedClient;
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::invalid_token::InvalidToken;
use crate::outage::Outage;
use crate::refusal::Refusal;
use crate::review::ValidToken;
use crate::review::{PresentedToken, validate};
use crate::{openid, recheck};
use portcullis_api::oauth::Renewal;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient};
use portcullis_api::well_known::KUBECTL_CLIENT;
use portcullis_api::{Object, scope};
use portcullis_store::Error as StoreError;
use std::sync::Arc;

/// For this many seconds, a refresh token that was just spent gets the same answer again, in case the first was lost.
const GRACE_SECONDS: i64 = 30;
const ATTEMPTS: usize = 5;

pub fn open_refresh_token(context: &Context, text: &str) -> Result<RefreshToken, Refusal> {
    RefreshToken::open(context, text).ok_or_else(|| context.refuse(Error::InvalidRefreshToken))
}

/// `scope` is the request's parameter. The caller must let this finish even if the client hangs up, or a provider's
/// token could be spent without its successor being stored.
pub async fn refresh(
    context: &Context,
    client: &AuthenticatedClient,
    presented: &RefreshToken,
    scope: &str,
) -> Result<TokenResponse, Refusal> {
    context.audited(rotate(context, client, presented, scope)).await
}

async fn rotate(
    context: &Context,
    client: &OAuthClient,
    presented: &RefreshToken,
    scope: &str,
) -> Result<TokenResponse, Error> {
    let _lock = context.core.session_locks.acquire(presented.session()).await;
    let successor = presented.successor();
    let mut account_was_accepted = false;
    // Each attempt starts from the stored session, and is made again if someone else writes to it first.
    for _ in 0..ATTEMPTS {
        let session = fetch_session(context, presented).await?.map_err(Error::SessionOver)?;
        check_request(client, &session, scope)?;
        let renewal = session.renewal.as_deref().ok_or(Error::InvalidRefreshToken)?;

        if renewal.generation == successor.generation() && context.now() - renewal.renewed_at <= GRACE_SECONDS {
            context.audit(Event::RefreshRepeated, Decision::Allow, Facts::of(&session));
            return response(context, &successor, &session);
        }
        if renewal.generation != presented.generation() {
            if delete_unless_changed(context, &session).await? {
                return Err(Error::RefreshTokenReused(session));
            }
            continue;
        }
        if !account_was_accepted && !recheck::session_account(&context.core, &context.settings, &session).await? {
            require_newest_settings(context).await?;
            if delete_unless_changed(context, &session).await? {
                return Err(Error::AccountRefused(session));
            }
            continue;
        }
        account_was_accepted = true;

        let mut session = Arc::unwrap_or_clone(session);
        successor.make_current(context, client, &mut session);
        let response = response(context, &successor, &session)?;
        match context.store().update(session.clone()).await {
            Ok(_) => {
                context.audit(Event::TokenRefreshed, Decision::Allow, Facts::of(&session));
                return Ok(response);
            }
            Err(error) if error.is_lost_race() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(StoreError::Conflict.into())
}

/// The session that `text` could renew, for a token exchange. This does not spend it, and asks no provider. So it
/// counts only while an access token from its last refresh does, which has had the account checked.
pub(crate) async fn session_of_refresh_token(context: &Context, text: &str) -> Result<ValidToken, Error> {
    let presented = RefreshToken::open(context, text).ok_or(Error::InvalidSubjectToken(InvalidToken::Unknown))?;
    let stored = fetch_session(context, &presented).await?.map_err(Error::InvalidSubjectToken)?;
    let is_current =
        |renewal: &Renewal| renewal.generation == presented.generation() && !renewal.has_lapsed(context.now());
    if stored.client_name != KUBECTL_CLIENT || !stored.renewal.as_deref().is_some_and(is_current) {
        return Err(Error::InvalidSubjectToken(InvalidToken::Expired));
    }
    let session = PresentedToken::established(presented.session());
    validate(&context.core, &context.settings, &session).await?.map_err(Error::InvalidSubjectToken)
}

/// The session as the cluster has it this instant, or why it is over.
pub(super) async fn fetch_session(
    context: &Context,
    token: &RefreshToken,
) -> Result<Result<Arc<OAuthAccessToken>, InvalidToken>, Error> {
    let presented = PresentedToken::established(token.session());
    match validate(&context.core, &context.settings, &presented).await? {
        Ok(_) => limit_rate(context, token)?,
        Err(InvalidToken::Unknown) => return Ok(Err(InvalidToken::Revoked)),
        // A client discards a session that is refused, but this one works again if its provider comes back.
        Err(InvalidToken::ProviderAbsent) => return Err(Error::SessionProviderAbsent),
        Err(InvalidToken::StateUnreadable) => return Err(StoreError::Stale.into()),
        Err(InvalidToken::HubLost) => return Err(Outage::Hub.into()),
        Err(
            invalid @ (InvalidToken::AccountRemoved | InvalidToken::PasswordChanged | InvalidToken::FactorRequired),
        ) => {
            limit_rate(context, token)?;
            require_newest_settings(context).await?;
            return Ok(Err(invalid));
        }
        Err(invalid) => return Ok(Err(invalid)),
    }
    let stored = context.store().fetch::<OAuthAccessToken>(token.session()).await?;
    Ok(stored.filter(|session| session.metadata.is_live()).ok_or(InvalidToken::Revoked))
}

/// This comes before any request to the cluster. The limit is for the user, because anyone can have many sessions.
fn limit_rate(context: &Context, token: &RefreshToken) -> Result<(), Error> {
    let index = context.store().index()?;
    match index.token(token.session()) {
        Some(session) => context.core.refreshes.require(&session.outline.user_name, Limit::Refreshes),
        _ => Ok(()),
    }
}

/// A replica that is behind may not know the account or its provider yet, and must not end a session for that.
async fn require_newest_settings(context: &Context) -> Result<(), Error> {
    if context.core.is_behind(&context.settings).await { Err(Error::LoadingSettings) } else { Ok(()) }
}

fn check_request(client: &OAuthClient, session: &OAuthAccessToken, requested_scopes: &str) -> Result<(), Error> {
    if session.client_uid != client.metadata.uid {
        return Err(Error::RefreshTokenOfAnotherClient);
    }
    if !scope::client_allows(client, &session.scopes) {
        return Err(Error::SessionScopesWithdrawn);
    }
    // A request for fewer scopes is answered with all of them, and `scope` in the answer says so.
    if requested_scopes.split(' ').any(|scope| !scope.is_empty() && !scope::includes(&session.scopes, scope)) {
        return Err(Error::SessionCannotGainScopes);
    }
    Ok(())
}

fn response(context: &Context, token: &RefreshToken, session: &OAuthAccessToken) -> Result<TokenResponse, Error> {
    Ok(TokenResponse { id_token: openid::id_token(context, session, None)?, ..token.response(context, session)? })
}

/// Returns false if the session has changed since it was read, and so must be judged afresh.
async fn delete_unless_changed(context: &Context, session: &Arc<OAuthAccessToken>) -> Result<bool, StoreError> {
    match context.store().delete(&Object::OAuthAccessToken(session.clone())).await {
        Ok(()) => Ok(true),
        Err(error) if error.is_lost_race() => Ok(false),
        Err(error) => Err(error),
    }
}
