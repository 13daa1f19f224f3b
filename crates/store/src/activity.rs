//! Moves inactivity deadlines forward. Use is noted in memory, and written only when it is worth a write.

use crate::{Error, Store};
use futures::StreamExt;
use jiff::Timestamp;
use portcullis_api::oauth::{MIN_INACTIVITY_TIMEOUT, OAuthAccessToken};
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const TICK: Duration = Duration::from_secs(1);
/// A token younger than this may come from a replica that has a new timeout which this one has yet to load.
const ROLLOUT_SECONDS: i64 = 10;
const PARALLEL_WRITES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Use {
    at: i64,
    timeout: i64,
}

#[derive(Default)]
pub(crate) struct Activity {
    by_token: Mutex<HashMap<String, Use>>,
}

impl Activity {
    pub fn note_use(&self, token: &str, at: i64, timeout: i32) {
        self.unwritten().insert(token.to_owned(), Use { at, timeout: timeout.into() });
    }

    fn unwritten(&self) -> MutexGuard<'_, HashMap<String, Use>> {
        self.by_token.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Use {
    fn deadline(self) -> i64 {
        self.at + self.timeout
    }

    /// A busy token is written once in each third of its timeout; any other, before its stored deadline is near.
    fn is_due(self, stored_deadline: i64, now: i64) -> bool {
        let third = self.timeout / 3;
        self.deadline() - stored_deadline >= third || stored_deadline - now <= third
    }
}

impl Store {
    pub(crate) async fn record_activity(&self) {
        loop {
            tokio::time::sleep(TICK).await;
            self.write_uses(false).await;
        }
    }

    /// Writes all noted use, so that a replica that stops shortens nobody's session.
    pub async fn flush_activity(&self) {
        self.write_uses(true).await;
    }

    async fn write_uses(&self, all: bool) {
        let extend = |token: OAuthAccessToken| async {
            // After a conflict the use is still noted, and the next tick sees the newer token.
            match self.update(token).await {
                Ok(_) | Err(Error::Conflict | Error::NotFound) => {}
                Err(error) => tracing::warn!(%error, "a token's use could not be recorded"),
            }
        };
        futures::stream::iter(self.extended_tokens(all)).for_each_concurrent(PARALLEL_WRITES, extend).await;
    }

    fn extended_tokens(&self, all: bool) -> Vec<OAuthAccessToken> {
        let Ok(index) = self.index() else { return Vec::new() };
        let now = Timestamp::now().as_second();
        let mut extended = Vec::new();
        self.activity.unwritten().retain(|name, used| {
            let Some(token) = index.live::<OAuthAccessToken>(name) else { return false };
            let Some(stored) = token.times_out_at() else { return false };
            let seconds = match used.timeout {
                // Configuration no longer sets a timeout. One too short to have come from there was set by hand.
                0 if token.inactivity_timeout_seconds >= MIN_INACTIVITY_TIMEOUT
                    && used.at - token.metadata.created_second() > ROLLOUT_SECONDS =>
                {
                    0
                }
                _ if used.deadline() <= stored => return false,
                _ if all || used.is_due(stored, now) => {
                    i32::try_from(used.deadline() - token.metadata.created_second()).unwrap_or(i32::MAX)
                }
                _ => return true,
            };
            extended.push(OAuthAccessToken { inactivity_timeout_seconds: seconds, ..(*token).clone() });
            true
        });
        extended
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn use_is_written_seldom_but_always_before_the_stored_deadline() {
        let used = |at| Use { at, timeout: 300 };
        assert!(!used(99).is_due(300, 99));
        assert!(used(100).is_due(300, 100));
        assert!(!used(10).is_due(300, 199));
        assert!(used(10).is_due(300, 200));
    }
}
