//! Ends the watches, logs and exec sessions of a token that is no longer good.

use portcullis_identity::review::stream_may_continue;
use portcullis_replica::Replica;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const SWEEP_INTERVAL: Duration = Duration::from_millis(200);
/// A response that ends sooner is not tracked. This also lets the response to a logout reach the client.
const MIN_STREAM_AGE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct OpenStreams {
    /// The streams of one token share a signal, which is dropped with the last of them.
    by_token: Mutex<HashMap<String, Weak<CancellationToken>>>,
}

impl OpenStreams {
    /// Completes once the token whose object is called `name` is no longer valid. Without a name, it never completes.
    pub async fn wait_for_revocation(self: Arc<Self>, name: Option<String>) {
        let Some(name) = name else { return std::future::pending().await };
        tokio::time::sleep(MIN_STREAM_AGE).await;
        let signal = {
            let mut signals = self.signals();
            let signal = signals.get(&name).and_then(Weak::upgrade).unwrap_or_default();
            signals.insert(name, Arc::downgrade(&signal));
            signal
        };
        signal.cancelled().await;
    }

    /// Checks each token once per sweep, however many streams it has. Never returns.
    pub async fn keep_closing_revoked(&self, replica: &Replica) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.signals().retain(|name, signal| {
                let Some(signal) = signal.upgrade() else { return false };
                if !stream_may_continue(&replica.core, name) {
                    signal.cancel();
                }
                !signal.is_cancelled()
            });
        }
    }

    fn signals(&self) -> MutexGuard<'_, HashMap<String, Weak<CancellationToken>>> {
        self.by_token.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
