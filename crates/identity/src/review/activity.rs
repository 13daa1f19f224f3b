//! Moves inactivity deadlines forward. A use is noted in memory, and is stored only when it is worth a write.

use crate::core::Core;
use futures::StreamExt;
use portcullis_api::oauth::{MIN_INACTIVITY_TIMEOUT, OAuthAccessToken};
use portcullis_store::Error;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(1);
/// A token younger than this may come from a replica that has a new timeout which this one has yet to load.
const ROLLOUT_SECONDS: i64 = 10;
const PARALLEL_WRITES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Which {
    WorthAWrite,
    All,
}

/// Never returns.
pub(crate) async fn keep_recording_uses(core: &Core) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        record_uses(core, Which::WorthAWrite).await;
    }
}

/// A replica that stops calls this, so that it shortens nobody's session.
pub async fn record_all_uses(core: &Core) {
    record_uses(core, Which::All).await;
}

async fn record_uses(core: &Core, which: Which) {
    let write = |token: OAuthAccessToken| async {
        // After a conflict the use is still noted, and the next round sees the newer token.
        match core.store.update(token).await {
            Ok(_) | Err(Error::Conflict | Error::NotFound) => {}
            Err(error) => tracing::warn!(%error, "a token's use could not be recorded"),
        }
    };
    futures::stream::iter(extended_tokens(core, which)).for_each_concurrent(PARALLEL_WRITES, write).await;
}

/// The tokens to write, with their new deadlines. A use is forgotten only once the index shows that it is covered.
fn extended_tokens(core: &Core, which: Which) -> Vec<OAuthAccessToken> {
    let Ok(index) = core.store.index() else { return Vec::new() };
    let now = core.now();
    let mut extended = Vec::new();
    core.token_uses.lock().retain(|name, used| {
        let Some(token) = index.live::<OAuthAccessToken>(name) else { return false };
        let Some(stored_deadline) = token.times_out_at() else { return false };
        let created = token.metadata.created_second();
        // A timeout too short to have come from the configuration was set by hand, and stays.
        let timeout_was_lifted = used.timeout == 0
            && token.inactivity_timeout_seconds >= MIN_INACTIVITY_TIMEOUT
            && used.at - created > ROLLOUT_SECONDS;
        if timeout_was_lifted {
            extended.push(OAuthAccessToken { inactivity_timeout_seconds: 0, ..(*token).clone() });
        } else if used.deadline() <= stored_deadline {
            return false;
        } else if which == Which::All || used.is_worth_a_write(stored_deadline, now) {
            let inactivity_timeout_seconds = i32::try_from(used.deadline() - created).unwrap_or(i32::MAX);
            extended.push(OAuthAccessToken { inactivity_timeout_seconds, ..(*token).clone() });
        }
        true
    });
    extended
}
