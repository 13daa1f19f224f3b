//! A session, and the refresh tokens and access tokens that stand for it.
//!
//! A session is one OAuthAccessToken. Its access tokens are derived from a seed in its refresh tokens, so that a refresh
//! which is repeated within the grace period gets the same access token, with no write.

use super::response::{TokenResponse, token_lifetime};
use crate::context::Context;
use crate::error::Error;
use crate::recheck;
use portcullis_api::Secret;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient, Renewal, SessionToken};
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::{object_name, random_text, session_token};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "portcullis-refresh~";
/// Each refresh rechecks the account, so this is the longest that a session's account goes unchecked.
pub(crate) const MAX_ACCESS_TOKEN_SECONDS: i64 = 15 * 60;

/// What a refresh token holds. People's session files store it, so later releases must read these fields.
#[derive(Clone, Serialize, Deserialize)]
struct Contents {
    session: String,
    generation: i64,
    seed: Secret,
}

/// A refresh token that we sealed. It may have been spent, and its session may be over.
pub struct RefreshToken(Contents);

impl RefreshToken {
    pub(super) fn open(context: &Context, text: &str) -> Option<Self> {
        context.open(Purpose::Refresh, text.strip_prefix(PREFIX)?).map(Self)
    }

    /// The name of the session's OAuthAccessToken.
    pub(super) fn session(&self) -> &str {
        &self.0.session
    }

    /// How many times the session had been refreshed when this token was issued.
    pub(super) fn generation(&self) -> i64 {
        self.0.generation
    }

    pub(super) fn successor(&self) -> Self {
        Self(Contents { generation: self.0.generation + 1, ..self.0.clone() })
    }

    fn access_token(&self, context: &Context) -> Secret {
        let parts = [self.0.seed.expose(), &self.0.generation.to_string()];
        session_token(self.session(), &context.settings.sealer.derive(Purpose::Refresh, &parts)).into()
    }

    /// Makes this the session's current refresh token. The previous access token stays good, for requests in flight.
    pub(super) fn make_current(&self, context: &Context, client: &OAuthClient, session: &mut OAuthAccessToken) {
        let now = context.now();
        let lifetime = match token_lifetime(&context.settings, client) {
            ..=0 => MAX_ACCESS_TOKEN_SECONDS,
            seconds => seconds.min(MAX_ACCESS_TOKEN_SECONDS),
        };
        let name = object_name(self.access_token(context).expose()).unwrap_or_default();
        let renewal = session.renewal.get_or_insert_default();
        let previous = renewal.access_tokens.pop();
        renewal.access_tokens =
            previous.into_iter().chain([SessionToken { name, expires_at: now + lifetime }]).collect();
        renewal.generation = self.generation();
        renewal.renewed_at = now;
    }

    /// This refresh token and its access token. It must be the session's current one.
    pub(super) fn response(&self, context: &Context, session: &OAuthAccessToken) -> Result<TokenResponse, Error> {
        let newest = session.renewal.as_ref().and_then(|renewal| renewal.access_tokens.last());
        let expires_at = newest.map(|newest| newest.expires_at).into_iter().chain(session.expires_at()).min();
        let expires_in = (expires_at.unwrap_or_default() - context.now()).max(1);
        // The session's record decides when it ends, so the sealed value has no end of its own.
        let sealed = context.settings.sealer.seal(Purpose::Refresh, &self.0, i64::MAX)?;
        Ok(TokenResponse {
            refresh_token: Some(format!("{PREFIX}{sealed}").into()),
            ..TokenResponse::new(session, self.access_token(context), expires_in)
        })
    }
}

/// Makes a session of a token that is about to be stored. `renewal` is what its provider needs for a recheck.
pub(super) fn begin(
    context: &Context,
    client: &OAuthClient,
    token: &mut OAuthAccessToken,
    renewal: Option<&Secret>,
) -> Result<TokenResponse, Error> {
    let max_age = context.settings.bundle.installation.sessions.max_age();
    // An account that cannot be rechecked gets no more time than a plain token would give it.
    token.expires_in = if renewal.is_none() && token.expires_in > 0 { max_age.min(token.expires_in) } else { max_age };
    token.metadata.creation_timestamp = Some(context.core.clock.now());
    let account = renewal.map(|renewal| recheck::seal_renewal(&context.settings, renewal)).transpose()?;
    token.renewal = Some(Box::new(Renewal { account: account.unwrap_or_default(), ..Renewal::default() }));

    let first =
        RefreshToken(Contents { session: token.metadata.name.clone(), generation: 0, seed: random_text()?.into() });
    first.make_current(context, client, token);
    first.response(context, token)
}
