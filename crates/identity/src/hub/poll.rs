//! A member's long poll, through which the end of a session or a change of groups reaches it.
//!
//! The member names the sessions, and each answer is whole. So the hub keeps no state between polls, any replica can
//! answer, and a member that has missed something needs no catching up.

use super::calling_member::CallingMember;
use super::sessions;
use crate::error::Error;
use crate::refusal::Refusal;
use crate::settings::Settings;
use portcullis_api::clusters::Member;
use portcullis_api::link::{MAX_ANSWER_BYTES, MAX_SESSIONS, MAX_WAIT_SECONDS, News, Poll, PollAnswer};
use portcullis_pki::token::sha256_base64url;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// A poll checks this often for a sign that an answer may have changed.
const TICK: Duration = Duration::from_millis(250);
/// Some endings come with the clock alone, and have no such sign.
const MAX_CACHE_SECONDS: i64 = 10;
/// This leaves room for the rest of the answer.
const MAX_NEWS_BYTES: usize = MAX_ANSWER_BYTES - 1024;

/// An answer's digest, and what the answer was made from.
struct CachedAnswer {
    digest: String,
    settings: Arc<Settings>,
    last_change_of_access: u64,
    /// The second at which it must be made again in any case.
    good_until: i64,
}

pub async fn poll(caller: &CallingMember, poll: Poll) -> Result<PollAnswer, Refusal> {
    caller.audited(wait_for_news(caller, poll)).await
}

pub async fn confirm(caller: &CallingMember, handle: String) -> Result<PollAnswer, Refusal> {
    poll(caller, Poll { handles: vec![handle], ..Poll::default() }).await
}

async fn wait_for_news(caller: &CallingMember, poll: Poll) -> Result<PollAnswer, Error> {
    let core = &caller.context.core;
    if poll.handles.len() > MAX_SESSIONS || poll.handles.iter().collect::<HashSet<_>>().len() < poll.handles.len() {
        return Err(Error::Malformed(format!("a poll names at most {MAX_SESSIONS} sessions, each once")));
    }
    let token_name =
        |handle: String| sessions::token_name(&caller.context.settings, &caller.member, &handle).map(Box::<str>::from);
    let token_names: Vec<Option<Box<str>>> = poll.handles.into_iter().map(token_name).collect();
    let deadline = Instant::now() + Duration::from_secs(poll.wait_seconds.min(MAX_WAIT_SECONDS));
    let mut last: Option<CachedAnswer> = None;
    loop {
        let last_change_of_access = {
            let index = core.store.index()?;
            caller.require_same(index.live::<Member>(caller.name()).as_deref())?;
            index.last_change_of_access()
        };
        let settings = core.settings()?;
        let is_current = |cached: &CachedAnswer| {
            cached.last_change_of_access == last_change_of_access
                && Arc::ptr_eq(&cached.settings, &settings)
                && core.now() < cached.good_until
        };
        let cached = match last.filter(is_current) {
            Some(cached) => cached,
            None => {
                let (cached, news) = build_answer(caller, settings, &token_names)?;
                if cached.digest != poll.known {
                    return Ok(PollAnswer { digest: cached.digest, news: Some(news) });
                }
                cached
            }
        };
        if Instant::now() >= deadline {
            return Ok(PollAnswer { digest: cached.digest, news: None });
        }
        last = Some(cached);
        sleep_until(deadline.min(Instant::now() + TICK)).await;
    }
}

fn build_answer(
    caller: &CallingMember,
    settings: Arc<Settings>,
    token_names: &[Option<Box<str>>],
) -> Result<(CachedAnswer, News), Error> {
    let context = &caller.context;
    let now = context.now();
    let mut good_until = now + MAX_CACHE_SECONDS;
    let mut sessions = Vec::new();
    let index = context.store().index()?;
    for name in token_names {
        let session = name.as_deref().and_then(|name| sessions::describe(context, &settings, &index, name));
        let next_change = match (&session, name) {
            (Some(session), Some(name)) => {
                let timeout = index.token(name).and_then(|token| token.times_out_at());
                session.grants.values().copied().chain(session.expires_at).chain(timeout).min()
            }
            // The session may be so new that this replica has yet to hear of it.
            (None, Some(_)) => Some(now + 1),
            (_, None) => None,
        };
        good_until = next_change.map_or(good_until, |second| second.min(good_until));
        sessions.push(session);
    }
    let last_change_of_access = index.last_change_of_access();
    drop(index);
    let mut news = News { sessions, authority: settings.public_authority(context.core.clock.now()).to_owned() };
    let digest = sha256_base64url(&fit_and_encode(&mut news, MAX_NEWS_BYTES, caller.name()));
    Ok((CachedAnswer { digest, settings, last_change_of_access, good_until }, news))
}

/// Reports the largest sessions as not in force, until the JSON fits. A member cannot read an answer that is too
/// large, so otherwise a few people with many groups would cost everyone their access to it.
pub(super) fn fit_and_encode(news: &mut News, max_bytes: usize, member: &str) -> Vec<u8> {
    let json = serde_json::to_vec(news).unwrap_or_default();
    let mut excess = json.len().saturating_sub(max_bytes);
    if excess == 0 {
        return json;
    }
    drop(json);
    tracing::warn!(member, "a member's sessions have too many groups for one answer, so the largest are left out");
    let mut by_size = Vec::new();
    for session in &mut news.sessions {
        by_size.push((serde_json::to_vec(session).unwrap_or_default().len(), session));
    }
    by_size.sort_by_key(|(bytes, _)| *bytes);
    while excess > 0
        && let Some((bytes, session)) = by_size.pop()
    {
        *session = None;
        excess = excess.saturating_sub(bytes.saturating_sub("null".len()));
    }
    serde_json::to_vec(news).unwrap_or_default()
}
