//! When rechecks run, and on which replica.
//!
//! One replica runs each round, because a provider's token is often spent by its use, so two must not use it at once.

use super::round::Round;
use super::session::end_session_if_refused;
use super::{by_token, directory};
use crate::core::Core;
use crate::outage::Outage;
use crate::provider::LoginProvider;
use futures::StreamExt;
use futures::future::join_all;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::private::RecheckRound;
use std::collections::HashMap;
use std::sync::{Arc, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

const TICK: Duration = Duration::from_secs(2);
/// If one round is lost with its replica, the next still ends within 5 minutes of a change.
const INTERVAL_SECONDS: i64 = 120;
/// A replica that finds the provider down leaves the round to the others for this much longer.
const EXTRA_SECONDS_IF_DOWN: i64 = 15;
/// This is short enough for a round to be over before the next begins.
const ROUND_LENGTH: Duration = Duration::from_secs(95);
const PARALLEL_SESSIONS: usize = 16;

/// Returns after `stop`, once the questions in flight have been answered. Wait for that, or a provider's new token may
/// be lost.
pub async fn run(core: &Core, stop: &CancellationToken) {
    tokio::join!(run_rounds(core, stop), recheck_streaming_sessions(core, stop));
}

async fn run_rounds(core: &Core, stop: &CancellationToken) {
    while stop.run_until_cancelled(sleep(TICK)).await.is_some() {
        let Some(settings) = core.newest_settings().filter(|settings| !settings.bundle.stood_down) else { continue };
        let run_round = async |provider: &Arc<LoginProvider>| {
            let round = Round { core, settings: &settings, provider, deadline: Instant::now() + ROUND_LENGTH, stop };
            if let Err(error) = run_if_due(&round).await {
                tracing::debug!(provider = ?provider.name, %error, "a provider's accounts could not be rechecked");
            }
        };
        join_all(settings.providers.iter().map(run_round)).await;
    }
}

async fn run_if_due(round: &Round<'_>) -> Result<(), Outage> {
    let provider = round.provider;
    let last = round.core.store.index()?.live::<RecheckRound>(&provider.name);
    let interval = INTERVAL_SECONDS + if provider.fault().is_some() { EXTRA_SECONDS_IF_DOWN } else { 0 };
    // A time in the future comes from a clock that was wrong, and must not hold up the rounds.
    if last.as_ref().is_some_and(|last| (round.core.now() - last.started_at).abs() < interval) {
        return Ok(());
    }
    if let Some(directory) = provider.upstream.directory() {
        let people = directory::people_with_tokens(round)?;
        if !people.is_empty() && claim_round(round, last).await? {
            directory::recheck(round, directory, &people).await?;
        }
    } else if provider.is_rechecked_by_token() && by_token::has_work(round)? && claim_round(round, last).await? {
        by_token::recheck(round).await?;
    }
    Ok(())
}

/// Whether this replica is to run the round. The very first claim only starts the clock, because its logins are fresh.
async fn claim_round(round: &Round<'_>, last: Option<Arc<RecheckRound>>) -> Result<bool, Outage> {
    if round.core.is_behind(round.settings).await {
        return Ok(false);
    }
    let store = &round.core.store;
    let started_at = round.core.now();
    let written = match &last {
        Some(last) => store.update(RecheckRound { metadata: last.metadata.clone(), started_at }).await,
        None => store.create(RecheckRound { metadata: ObjectMeta::named(&round.provider.name), started_at }).await,
    };
    match written {
        Ok(_) => Ok(last.is_some()),
        Err(error) if error.is_lost_race() => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// A watch or an exec causes no refresh, and a round that asks by token leaves sessions out. So the sessions that only
/// an open stream keeps in use are rechecked here.
async fn recheck_streaming_sessions(core: &Core, stop: &CancellationToken) {
    let mut rechecked_at = HashMap::new();
    while stop.run_until_cancelled(sleep(TICK)).await.is_some() {
        let now = core.now();
        rechecked_at.retain(|_, at| now - *at < INTERVAL_SECONDS);
        let mut due = std::mem::take(&mut *core.streaming_sessions.lock().unwrap_or_else(PoisonError::into_inner));
        due.retain(|name| !rechecked_at.contains_key(name));
        rechecked_at.extend(due.iter().map(|name| (name.clone(), now)));
        let recheck = |name: String| async move {
            if let Err(error) = end_session_if_refused(core, &name).await {
                tracing::debug!(%error, "the account of an open stream could not be rechecked");
            }
        };
        futures::stream::iter(due).take_until(stop.cancelled()).for_each_concurrent(PARALLEL_SESSIONS, recheck).await;
    }
}
