//! Ends the watches, logs and exec sessions of a token that is no longer good, or that has lost a group.

use portcullis_identity::review::stream_may_continue;
use portcullis_replica::Replica;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const SWEEP_INTERVAL: Duration = Duration::from_millis(200);
/// A response that ends sooner is not tracked. This also lets the response to a logout reach the client.
const MIN_STREAM_AGE: Duration = Duration::from_millis(250);

/// The token of a request, as the gateway judged it.
pub(crate) struct Holder {
    /// The name of the token's object.
    pub token_name: String,
    pub groups: Vec<String>,
}

#[derive(Default)]
pub(crate) struct OpenStreams {
    by_token: Mutex<HashMap<String, TokenStreams>>,
}

#[derive(Default)]
struct TokenStreams {
    /// The streams of one token share a signal, which is dropped with the last of them.
    signal: Weak<CancellationToken>,
    groups_held: BTreeSet<String>,
}

impl OpenStreams {
    /// Completes once the holder's token is no longer valid, or has lost a group. Without a holder, it never completes.
    pub async fn wait_for_revocation(self: Arc<Self>, holder: Option<Arc<Holder>>) {
        let Some(holder) = holder else { return std::future::pending().await };
        tokio::time::sleep(MIN_STREAM_AGE).await;
        let signal = {
            let mut signals = self.signals();
            let streams = signals.entry(holder.token_name.clone()).or_default();
            let signal = streams.signal.upgrade().unwrap_or_default();
            streams.signal = Arc::downgrade(&signal);
            streams.groups_held.extend(holder.groups.iter().cloned());
            signal
        };
        signal.cancelled().await;
    }

    /// Checks each token once per sweep, however many streams it has. Never returns.
    pub async fn keep_closing_revoked(&self, replica: &Replica) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.signals().retain(|name, streams| {
                let Some(signal) = streams.signal.upgrade() else { return false };
                if !stream_may_continue(&replica.core, name, &mut streams.groups_held) {
                    signal.cancel();
                }
                !signal.is_cancelled()
            });
        }
    }

    fn signals(&self) -> MutexGuard<'_, HashMap<String, TokenStreams>> {
        self.by_token.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
