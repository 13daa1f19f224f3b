//! Rechecks the sessions that only an open stream keeps in use.
//!
//! A watch or an exec causes no refresh, and a round at a provider that is asked by token leaves sessions out.

use super::{INTERVAL_SECONDS, REFUSED, TICK};
use crate::oauth::still_counts;
use crate::replica::{Outage, Replica};
use futures::StreamExt;
use jiff::Timestamp;
use portcullis_api::Object;
use portcullis_api::oauth::OAuthAccessToken;
use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const PARALLEL_QUESTIONS: usize = 16;

/// The names of the sessions whose stream at this replica has outlived their last access token.
#[derive(Default)]
pub(crate) struct StreamingSessions(Mutex<HashSet<String>>);

impl StreamingSessions {
    fn names(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a token that has an open stream.
    pub fn note(&self, token: &OAuthAccessToken, now: i64) {
        if token.renewal.as_ref().is_some_and(|renewal| renewal.access_tokens.iter().all(|it| it.expires_at <= now)) {
            self.names().insert(token.metadata.name.clone());
        }
    }
}

pub(super) async fn run(replica: &Replica, stop: &CancellationToken) {
    let mut asked_at = HashMap::new();
    while stop.run_until_cancelled(sleep(TICK)).await.is_some() {
        let now = Timestamp::now().as_second();
        asked_at.retain(|_, at| now - *at < INTERVAL_SECONDS);
        let mut due = std::mem::take(&mut *replica.streaming_sessions.names());
        due.retain(|name| !asked_at.contains_key(name));
        asked_at.extend(due.iter().map(|name| (name.clone(), now)));
        let ask = |name: String| async move {
            if let Err(error) = ask_about(replica, &name).await {
                tracing::debug!(%error, "the account of an open stream could not be rechecked");
            }
        };
        futures::stream::iter(due).take_until(stop.cancelled()).for_each_concurrent(PARALLEL_QUESTIONS, ask).await;
    }
}

async fn ask_about(replica: &Replica, name: &str) -> Result<(), Outage> {
    let settings = replica.newest_settings().ok_or(Outage::Unconfigured)?;
    let Some(token) = replica.store.fetch::<OAuthAccessToken>(name).await? else { return Ok(()) };
    let provider = token.identity.split_once(':').and_then(|(provider, _)| settings.provider(provider));
    if provider.is_some_and(|it| it.is_asked_by_token()) && !still_counts(replica, &settings, &token).await? {
        // This fails if a refresh has just spent the provider's token, and has saved the session.
        replica.store.delete(&Object::OAuthAccessToken(token.clone())).await?;
        replica.audit_revocation(&token, REFUSED, None);
    }
    Ok(())
}
