//! Ends the watches, logs and exec sessions of a token that is no longer good.

use portcullis_identity::review::stream_may_continue;
use portcullis_replica::Replica;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const SWEEP_INTERVAL: Duration = Duration::from_millis(200);
/// A response that ends sooner is not a stream. This also lets a logout's own answer through.
const STREAM_AGE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct OpenStreams {
    by_token: Mutex<HashMap<String, Weak<CancellationToken>>>,
}

impl OpenStreams {
    /// Completes once the token whose object is `name` stops being good; never, for a token that is not ours.
    pub async fn revocation_of(self: Arc<Self>, name: Option<String>) {
        let Some(name) = name else { return std::future::pending().await };
        tokio::time::sleep(STREAM_AGE).await;
        let signal = {
            let mut signals = self.signals();
            let signal = signals.get(&name).and_then(Weak::upgrade).unwrap_or_default();
            signals.insert(name, Arc::downgrade(&signal));
            signal
        };
        signal.cancelled().await;
    }

    /// Judges each token once per sweep, however many streams it has.
    pub async fn close_revoked(&self, replica: &Replica) {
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
