//! The queue for the one write of each login, which is what limits the rate of logins.
//!
//! A login that would wait too long here is refused at its first request, before a password has been typed or hashed.

use portcullis_providers::{Backlog, FairSemaphore, Permit, QueueRank};
use portcullis_store::Error;
use std::net::IpAddr;
use std::time::Duration;
use tokio::time::timeout;

/// This is half of what the store allows, so that a flood of logins leaves room for revocations.
const PARALLEL_WRITES: usize = 64;
const MAX_WAITING: usize = 4096;
const MAX_WAIT: Duration = Duration::from_secs(5);
/// No login begins while the queue is this long, or while it is this slow.
const LONG_QUEUE: usize = 512;
const LONG_DELAY: Duration = Duration::from_secs(1);

pub(crate) struct TokenQueue(FairSemaphore);

impl Default for TokenQueue {
    fn default() -> Self {
        Self(FairSemaphore::new(PARALLEL_WRITES, MAX_WAITING))
    }
}

impl TokenQueue {
    /// Only those who would be served before `source` count, so another address's flood does not shut it out.
    pub fn admit(&self, source: IpAddr) -> Result<(), Error> {
        let Backlog { ahead, delay } = self.0.backlog(QueueRank::of(source));
        let is_overloaded = ahead >= LONG_QUEUE || (ahead >= PARALLEL_WRITES && delay >= LONG_DELAY);
        if is_overloaded { Err(Error::Overloaded) } else { Ok(()) }
    }

    pub async fn acquire(&self, source: IpAddr) -> Result<Permit, Error> {
        timeout(MAX_WAIT, self.0.acquire(QueueRank::of(source))).await.ok().flatten().ok_or(Error::Overloaded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::poll;

    #[tokio::test(start_paused = true)]
    async fn a_long_or_slow_queue_turns_away_its_own_source_at_once_and_no_other() {
        let (flood, other) = ([192, 0, 2, 1].into(), [192, 0, 2, 2].into());
        for (waiting, wait, is_admitted) in [
            (LONG_QUEUE - 1, Duration::ZERO, true),
            (LONG_QUEUE, Duration::ZERO, false),
            (PARALLEL_WRITES - 1, LONG_DELAY, true),
            (PARALLEL_WRITES, LONG_DELAY, false),
        ] {
            let queue = TokenQueue::default();
            let mut logins: Vec<_> = (0..PARALLEL_WRITES + waiting).map(|_| Box::pin(queue.acquire(flood))).collect();
            let mut outcomes = Vec::new();
            for login in &mut logins {
                outcomes.push(poll!(login));
            }
            tokio::time::sleep(wait).await;
            assert_eq!(queue.admit(flood).is_ok(), is_admitted, "{waiting} after {wait:?}");
            queue.admit(other).unwrap();
            assert!(matches!(logins.pop().unwrap().await, Err(Error::Overloaded)));
        }
    }
}
