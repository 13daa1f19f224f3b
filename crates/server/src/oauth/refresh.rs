//! Sessions that renew.
//!
//! A session is one OAuthAccessToken, which stands for all the tokens of one device. A refresh is one conditional write
//! to it, so two cannot both rotate it, and none can bring it back once it is deleted. Its access tokens are derived
//! from a seed in its refresh tokens, so that a repeat within the grace period gets the same one, with no write.

use super::grant::{Issued, token_life};
use super::problem::Problem;
use super::{Call, openid, recheck};
use crate::audit::{Decision, Event, Facts};
use crate::endings;
use crate::recheck::{NEVER, seal};
use crate::review::Rejection;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient, Renewal, SessionToken};
use portcullis_api::{Object, Secret, scope};
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::{object_name, random_text, session_token};
use portcullis_store::{Claim, Error as StoreError, Refusal};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

const PREFIX: &str = "portcullis-refresh~";
/// The longest that an account goes unchecked.
const ACCESS_SECONDS: i64 = 15 * 60;
const GRACE_SECONDS: i64 = 30;
const ATTEMPTS: usize = 5;
const REFRESHES_PER_SECOND: NonZeroU32 = NonZeroU32::new(10).unwrap();
const REFRESHES_IN_A_BURST: NonZeroU32 = NonZeroU32::new(200).unwrap();
const MAX_IDLE_ALLOWANCES: usize = 1024;

/// For the audit log, and for the client.
type Ending = (&'static str, &'static str);
const REUSED: Ending = ("refresh_token_reused", "this refresh token was used before, so someone else may hold it");
const ACCOUNT_REFUSED: Ending = ("account_refused", "the identity provider no longer accepts the account");

const PROVIDER_ABSENT: &str =
    "the session's identity provider is not configured; if it has gone for good, log in again";

/// Each user's share of refreshes. One costs the cluster a read and a write, and the provider a call.
pub(super) struct Allowances(DefaultKeyedRateLimiter<String>);

impl Default for Allowances {
    fn default() -> Self {
        Self(RateLimiter::keyed(Quota::per_second(REFRESHES_PER_SECOND).allow_burst(REFRESHES_IN_A_BURST)))
    }
}

impl Allowances {
    fn spend(&self, user: &String) -> Result<(), Problem> {
        if self.0.len() > MAX_IDLE_ALLOWANCES {
            self.0.retain_recent();
        }
        self.0.check_key(user).map_err(|_| Problem::too_many("this user's sessions renew too often", Duration::ZERO))
    }
}

/// What a refresh token holds.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub session: String,
    pub generation: i64,
    seed: Secret,
}

impl Ticket {
    pub fn open(call: &Call, refresh_token: &str) -> Option<Self> {
        call.settings.sealer.open(Purpose::Refresh, refresh_token.strip_prefix(PREFIX)?, Timestamp::now())
    }

    fn access_token(&self, call: &Call) -> Secret {
        let secret = call.settings.sealer.derive(Purpose::Refresh, &[self.seed.expose(), &self.generation.to_string()]);
        session_token(&self.session, &secret).into()
    }

    /// Moves the session to this ticket's generation. The access token before stays good, for requests in flight.
    fn enter(&self, call: &Call, client: &OAuthClient, token: &mut OAuthAccessToken) {
        let now = Timestamp::now().as_second();
        let life = Some(token_life(&call.settings, client)).filter(|&life| life > 0).unwrap_or(ACCESS_SECONDS);
        let name = object_name(self.access_token(call).expose()).unwrap_or_default();
        let newest = SessionToken { name, expires_at: now + life.min(ACCESS_SECONDS) };
        let renewal = token.renewal.get_or_insert_default();
        renewal.access_tokens = renewal.access_tokens.pop().into_iter().chain([newest]).collect();
        (renewal.generation, renewal.renewed_at) = (self.generation, now);
    }

    fn issue(&self, call: &Call, token: &OAuthAccessToken) -> Result<Issued, Problem> {
        let newest = token.renewal.as_ref().and_then(|renewal| renewal.access_tokens.last());
        let end = newest.map(|newest| newest.expires_at).into_iter().chain(token.expires_at()).min();
        let expires_in = (end.unwrap_or_default() - Timestamp::now().as_second()).max(1);
        let refresh_token = format!("{PREFIX}{}", call.settings.sealer.seal(Purpose::Refresh, self, NEVER)?);
        Ok(Issued {
            refresh_token: Some(refresh_token.into()),
            ..Issued::new(token, self.access_token(call), expires_in)
        })
    }
}

/// Makes a session of a token that is about to be stored.
pub(super) fn begin(
    call: &Call,
    client: &OAuthClient,
    token: &mut OAuthAccessToken,
    account: Option<Secret>,
) -> Result<Issued, Problem> {
    let longest = call.settings.bundle.installation.sessions.max_age();
    // An account that cannot be checked again gets no more time than a plain token would give it.
    let is_unchecked = account.is_none() && token.expires_in > 0;
    token.expires_in = if is_unchecked { longest.min(token.expires_in) } else { longest };
    token.metadata.creation_timestamp = Some(Timestamp::now());
    let ticket = Ticket { session: token.metadata.name.clone(), generation: 0, seed: random_text()?.into() };
    let account = account.map(|account| seal(&call.settings, &account)).transpose()?;
    token.renewal = Some(Box::new(Renewal { account: account.unwrap_or_default(), ..Renewal::default() }));
    ticket.enter(call, client, token);
    ticket.issue(call, token)
}

pub(super) async fn renew(call: &Call) -> Result<Issued, Problem> {
    let ticket = Ticket::open(call, call.form.text("refresh_token"));
    let ticket = ticket.ok_or_else(|| Problem::invalid_grant("refresh_token is missing, or is not one of ours"))?;
    let client = &*super::token::authenticated_client(call).await?;
    let next = Ticket { generation: ticket.generation + 1, ..ticket.clone() };
    let _turn = call.issuer.session_lanes.turn(&ticket.session).await;
    let mut is_vouched_for = false;
    for _ in 0..ATTEMPTS {
        let stored = current(call, &ticket)
            .await?
            .map_err(|why| Problem::invalid_grant(&format!("the session is over: {why}")))?;
        check_request(call, client, &stored)?;
        let renewal = stored.renewal.as_deref().ok_or_else(|| Problem::invalid_grant("the session does not renew"))?;
        let is_in_grace = Timestamp::now().as_second() - renewal.renewed_at <= GRACE_SECONDS;
        if renewal.generation == next.generation && is_in_grace {
            call.audit(Event::RefreshRepeated, Decision::Allow, Facts::of(&stored));
            return reply(call, &next, &stored);
        }
        let is_latest = renewal.generation == ticket.generation;
        is_vouched_for = is_latest
            && (is_vouched_for || recheck::still_counts(&call.issuer.replica, &call.settings, &stored).await?);
        if !is_vouched_for {
            if is_latest {
                require_newest_settings(call)?;
            }
            match end(call, stored, if is_latest { ACCOUNT_REFUSED } else { REUSED }).await {
                Some(problem) => return Err(problem),
                None => continue,
            }
        }
        let mut token = Arc::unwrap_or_clone(stored);
        next.enter(call, client, &mut token);
        let issued = reply(call, &next, &token)?;
        match call.store().update(token.clone()).await {
            Ok(_) => call.audit(Event::TokenRefreshed, Decision::Allow, Facts::of(&token)),
            Err(error) if error.is_lost_race() => continue,
            Err(error) => return Err(error.into()),
        }
        return Ok(issued);
    }
    Err(StoreError::Conflict.into())
}

/// The session as the cluster has it this instant, if it is still good.
pub(super) async fn current(call: &Call, ticket: &Ticket) -> Result<Result<Arc<OAuthAccessToken>, Rejection>, Problem> {
    match call.issuer.replica.session(&call.settings, Some(Claim::established(&ticket.session))).await? {
        Ok(session) => call.issuer.refreshes.spend(&session.outline().user_name)?,
        Err(Rejection::Token(Refusal::Unknown)) => return Ok(Err(Rejection::Revoked)),
        // A client discards a session that is refused, and this one works again if its provider comes back.
        Err(Rejection::Ended(endings::Ending::ProviderAbsent)) => return Err(Problem::unavailable(PROVIDER_ABSENT)),
        Err(ended @ Rejection::Ended(_)) => return require_newest_settings(call).map(|()| Err(ended)),
        Err(other) => return Ok(Err(other)),
    }
    let token = call.store().fetch::<OAuthAccessToken>(&ticket.session).await?;
    Ok(token.filter(|token| token.metadata.is_live()).ok_or(Rejection::Revoked))
}

/// A replica that is behind may not know the account or its provider yet, and must not end a session for that.
fn require_newest_settings(call: &Call) -> Result<(), Problem> {
    let newest = call.issuer.replica.newest_settings();
    newest.map(drop).ok_or_else(|| Problem::unavailable("this replica is loading new settings; try again"))
}

fn check_request(call: &Call, client: &OAuthClient, token: &OAuthAccessToken) -> Result<(), Problem> {
    if token.client_uid != client.metadata.uid {
        return Err(Problem::invalid_grant("the refresh token was issued to another client"));
    }
    if !scope::client_allows(client, &token.scopes) {
        return Err(Problem::invalid_grant("the client may no longer have the session's scopes"));
    }
    // A request for fewer is answered with them all, which `scope` in the answer says.
    let is_held = |scope: &str| scope.is_empty() || scope::includes(&token.scopes, scope);
    call.form
        .text("scope")
        .split(' ')
        .all(is_held)
        .then_some(())
        .ok_or_else(|| Problem::new("invalid_scope", "a session cannot gain scopes"))
}

fn reply(call: &Call, ticket: &Ticket, token: &OAuthAccessToken) -> Result<Issued, Problem> {
    Ok(Issued { id_token: openid::id_token(call, token, 0, None)?, ..ticket.issue(call, token)? })
}

/// Ends the session. `None` if it has changed meanwhile, and must be judged afresh.
async fn end(call: &Call, token: Arc<OAuthAccessToken>, (reason, why): Ending) -> Option<Problem> {
    match call.store().delete(&Object::OAuthAccessToken(token.clone())).await {
        Ok(()) => call.issuer.replica.audit_revocation(&token, reason, Some(call.source)),
        Err(error) if error.is_lost_race() => return None,
        Err(error) => return Some(error.into()),
    }
    Some(Problem::invalid_grant(&format!("the session is over: {why}")).audited())
}
