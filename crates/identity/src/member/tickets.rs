//! Turns a ticket from the hub into a token of this cluster's own.

use super::follow::handles_in_use;
use super::transport::{HubError, call};
use super::{link, user_name};
use crate::audit::{Decision, Event, Facts};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::grant::{TokenResponse, token_lifetime, within};
use crate::hub;
use crate::login::complete_from_hub;
use crate::outage::Outage;
use crate::refusal::Refusal;
use portcullis_api::Object;
use portcullis_api::clusters::HubLink;
use portcullis_api::link::{CONFIRM_PATH, MAX_SESSIONS, PollAnswer, REDEEM_PATH, Redeem, Redeemed};
use portcullis_api::login_method::amr;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{self, TOKEN_PREFIX};
use portcullis_api::oauth::{HubLogin, OAuthAccessToken, OAuthClient, Outsider, SessionToken, TokenSource};
use portcullis_api::scope;
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::{object_name, session_token, sha256_base64url};
use portcullis_store::Error as StoreError;
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

const ATTEMPTS: usize = 5;
/// Several programs may use one session of the hub, and each has an access token here.
const MAX_ACCESS_TOKENS: usize = 16;

pub(super) fn require_link(context: &Context) -> Result<Arc<HubLink>, Error> {
    link(&*context.store().index()?).ok_or(Error::ExchangeRefused("this cluster is not a member of a hub"))
}

/// Returns the login, and the hub's whole answer.
pub(super) async fn redeem(context: &Context, redeem: &Redeem) -> Result<(HubLogin, Redeemed), Error> {
    let link = require_link(context)?;
    hub::sealed_part(&hub::hash(link.credential.expose()), &redeem.ticket).ok_or(Error::InvalidTicket)?;
    let confirmed_at = context.now();
    let redeemed = call::<Redeemed>(&context.core, &link, REDEEM_PATH, redeem, Duration::ZERO).await;
    let redeemed = redeemed.map_err(|error| match error {
        HubError::Refused(_) => Error::InvalidTicket,
        _ => Outage::Hub.into(),
    })?;
    let login = checked_login(&link, &redeemed, confirmed_at)?;
    context.core.exchanged_tokens.require(&user_name(&login.session), Limit::Exchanges)?;
    // A session that no poll has room for would not be told of its end.
    let in_use = handles_in_use(&context.core, &link);
    if in_use.len() >= MAX_SESSIONS && !in_use.contains(&login.handle) {
        return Err(Outage::TooManyRequests.into());
    }
    Ok((login, redeemed))
}

fn checked_login(link: &HubLink, redeemed: &Redeemed, confirmed_at: i64) -> Result<HubLogin, Error> {
    let Redeemed { handle, session, .. } = redeemed.clone();
    names::user(&session.user).map_err(|_| Error::InvalidTicket)?;
    let link_uid = link.metadata.uid.clone();
    Ok(HubLogin { link_uid, handle, session, confirmed_at, renews_at_hub: false })
}

/// Asks the hub whether a login that was saved in a cookie or a code still counts.
pub(crate) async fn confirm(context: &Context, link_uid: &str, handle: &str) -> Result<Option<HubLogin>, Error> {
    let link = link(&*context.store().index()?).filter(|link| link.metadata.uid == link_uid);
    let Some(link) = link else { return Ok(None) };
    context.core.exchanged_tokens.require(&handle.to_owned(), Limit::Exchanges)?;
    let confirmed_at = context.now();
    let answer = call::<PollAnswer>(&context.core, &link, CONFIRM_PATH, &handle, Duration::ZERO).await;
    let session = answer.ok().and_then(|answer| answer.news?.sessions.pop()).ok_or(Outage::Hub)?;
    let (link_uid, handle) = (link_uid.to_owned(), handle.to_owned());
    Ok(session.map(|session| HubLogin { link_uid, handle, session, confirmed_at, renews_at_hub: false }))
}

/// A session of the hub has one record here, to which each ticket adds an access token. So a stream or a child token
/// outlasts a renewal, as it does at the hub.
///
/// This also returns [`Redeemed::subject_ends_at`].
pub(crate) async fn exchange_ticket(
    context: &Context,
    client: &OAuthClient,
    ticket: &str,
    max_seconds: i64,
) -> Result<(TokenResponse, Option<i64>), Refusal> {
    let redeeming = Redeem { ticket: ticket.into(), code_verifier: None };
    let (login, Redeemed { expires_in, subject_ends_at, .. }) = context.audited(redeem(context, &redeeming)).await?;
    let login = HubLogin { renews_at_hub: true, ..login };
    complete_from_hub(context, login.clone())?;
    let token = context.audited(add_access_token(context, client, &login, ticket, expires_in.min(max_seconds))).await?;
    Ok((token, subject_ends_at))
}

async fn add_access_token(
    context: &Context,
    client: &OAuthClient,
    login: &HubLogin,
    ticket: &str,
    expires_in: i64,
) -> Result<TokenResponse, Error> {
    let (store, now) = (context.store(), context.now());
    let id = format!("{} {} {}", login.link_uid, client.metadata.uid, login.handle);
    let name = format!("{TOKEN_PREFIX}{}", sha256_base64url(id.as_bytes()));
    // The same ticket would give the same token, and that is how a second use of it is noticed.
    let access_token = session_token(&name, &context.settings.sealer.derive(Purpose::Link, &["token", ticket]));
    let lifetime = token_lifetime(&context.settings, client);
    let expires_in = within(lifetime, Some(now + expires_in), now);
    let added = SessionToken { name: object_name(&access_token).unwrap_or_default(), expires_at: now + expires_in };

    let _lock = context.core.session_locks.acquire(&name).await;
    for _ in 0..ATTEMPTS {
        let stored = store.fetch::<OAuthAccessToken>(&name).await?;
        // A record that has ended is not renewed, or its children would come back with it.
        let has_ended = |token: &&Arc<OAuthAccessToken>| {
            token.expires_at().into_iter().chain(token.times_out_at()).any(|end| now >= end)
        };
        if let Some(ended) = stored.as_ref().filter(has_ended) {
            store.revoke(&Object::OAuthAccessToken(ended.clone())).await?;
            continue;
        }
        let mut renewal = stored.as_ref().and_then(|stored| stored.renewal.clone()).unwrap_or_default();
        if renewal.access_tokens.iter().any(|token| token.name == added.name) {
            return Err(Error::InvalidTicket);
        }
        renewal.access_tokens.retain(|token| now < token.expires_at);
        renewal.access_tokens.sort_by_key(|token| Reverse(token.expires_at));
        renewal.access_tokens.truncate(MAX_ACCESS_TOKENS - 1);
        renewal.access_tokens.push(added.clone());
        renewal.generation += 1;
        renewal.renewed_at = now;
        // Lifetimes count from the record's creation.
        let age = stored.as_ref().map_or(0, |stored| now - stored.metadata.created_second());
        let from_now = |seconds: i64| if seconds > 0 { age + seconds } else { 0 };
        let timeout = client.inactivity_timeout(context.settings.bundle.inactivity_timeout_seconds);
        let token = OAuthAccessToken {
            metadata: stored.as_ref().map_or_else(|| ObjectMeta::named(&name), |stored| stored.metadata.clone()),
            expires_in: from_now(within(lifetime, login.session.expires_at, now)),
            inactivity_timeout_seconds: from_now(timeout.into()).try_into().unwrap_or(i32::MAX),
            renewal: Some(renewal),
            ..record_of(client, login)
        };
        let (event, written) = match stored {
            Some(_) => (Event::TokenRefreshed, store.update(token.clone()).await),
            None => (Event::TokenIssued, store.create(token.clone()).await),
        };
        match written {
            Ok(_) => {
                context.audit(event, Decision::Allow, Facts::of(&token));
                return Ok(TokenResponse::new(&token, access_token.into(), expires_in));
            }
            Err(error) if error.is_lost_race() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(StoreError::Conflict.into())
}

fn record_of(client: &OAuthClient, login: &HubLogin) -> OAuthAccessToken {
    let session = &login.session;
    let outsider = Some(Box::new(Outsider::Hub(login.clone())));
    OAuthAccessToken {
        client_name: client.metadata.name.clone(),
        client_uid: client.metadata.uid.clone(),
        scopes: vec![scope::FULL.to_owned()],
        user_name: user_name(session),
        user_uid: session.uid.clone(),
        amr: amr(&session.methods),
        auth_time: session.auth_time,
        source: TokenSource { methods: session.methods.clone(), outsider, ..TokenSource::default() },
        ..OAuthAccessToken::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::member::groups_at;
    use crate::testing::World;
    use std::collections::BTreeMap;

    const MAX_SECONDS: i64 = 900;

    #[tokio::test(start_paused = true)]
    async fn fuzzed_redemptions_give_only_a_hubs_person_and_a_token_that_ends() {
        let world = World::new().await;
        let (context, link) = (world.context(), HubLink::default());
        let client = OAuthClient { metadata: ObjectMeta::named("app"), ..OAuthClient::default() };
        let seeds = [
            r#"{"handle":"h","expiresIn":600,"session":{"user":"alice","expiresAt":1800000900,"authTime":5}}"#,
            r#"{"handle":"h","expiresIn":0,"session":{"user":"b64:YTpi","groups":["dev","system:masters"]}}"#,
            r#"{"handle":"","expiresIn":-9223372036854775808,"session":{"user":"bob","expiresAt":0}}"#,
            r#"{"handle":"h","expiresIn":9223372036854775807,"session":{"user":"bob","methods":["form","totp"],
                "grants":{"ops":1900000000,"system:nodes":1900000000},"expiresAt":9223372036854775807}}"#,
        ];
        let mut by_times = BTreeMap::new();
        portcullis_fuzz::fuzz_text(5000, &seeds, r"system:|kube:admin|b64:|\n|\u0000|null|99", |text| {
            let redeemed: Redeemed = serde_json::from_str(text).ok()?;
            let Ok(login) = checked_login(&link, &redeemed, world.now()) else { return Some(None) };
            let name = record_of(&client, &login).user_name;
            let at_hub = name.strip_prefix("hub:").unwrap();
            assert!(!at_hub.is_empty() && at_hub.trim() == at_hub && !at_hub.contains(char::is_control));
            assert!(at_hub.starts_with("b64:") || !at_hub.contains(':'));
            let groups = groups_at(&context.store().last_known_index(), &login.session, world.now());
            assert!(groups.iter().all(|group| !group.contains(':')));
            assert_eq!(serde_json::from_str::<HubLogin>(&serde_json::to_string(&login).unwrap()).unwrap(), login);
            // One login is kept for each order of magnitude of the two times.
            let magnitude = |seconds: i64| (seconds.signum(), seconds.unsigned_abs().checked_ilog10());
            let times = (magnitude(redeemed.expires_in), login.session.expires_at.map(magnitude));
            by_times.entry(times).or_insert((login, redeemed.expires_in));
            Some(Some((times, groups.len().min(3))))
        });

        assert!(by_times.len() >= seeds.len());
        for (number, (login, expires_in)) in by_times.into_values().take(100).enumerate() {
            let ticket = number.to_string();
            let login = HubLogin { handle: ticket.clone(), ..login };
            let token = add_access_token(&context, &client, &login, &ticket, expires_in.min(MAX_SECONDS)).await;
            // A lifetime of 0 would mean that the token never expires.
            let lifetime = token.unwrap().expires_in;
            assert!((1..=expires_in.clamp(1, MAX_SECONDS)).contains(&lifetime), "{expires_in} gave {lifetime}");
        }
    }
}
