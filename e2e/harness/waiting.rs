//! Waits for something to come true.

use std::time::{Duration, Instant};

/// For what has no stated bound: long enough for a busy machine.
pub const PATIENCE: u64 = 60;
/// For another project's server to start. That takes seconds of CPU, of which a busy machine gives it a small share.
pub const START_PATIENCE: u64 = 300;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Spaces out repeated checks, which would otherwise take the CPU from what they wait for.
pub struct Backoff {
    started: Instant,
    last_check: Instant,
    limit: Duration,
}

impl Backoff {
    pub fn for_seconds(seconds: u64) -> Self {
        let started = Instant::now();
        Self { started, last_check: started, limit: Duration::from_secs(seconds) }
    }

    /// Returns `false` if the time is up. The pause grows with the time waited, and with the cost of a check.
    pub async fn pause(&mut self) -> bool {
        let Some(remaining) = self.limit.checked_sub(self.started.elapsed()) else { return false };
        let wanted = (self.started.elapsed() / 8).max(self.last_check.elapsed());
        tokio::time::sleep(wanted.clamp(SHORTEST_PAUSE, LONGEST_PAUSE).min(remaining)).await;
        self.last_check = Instant::now();
        true
    }
}

/// Polls until `holds`, and fails the test after `seconds`.
pub async fn within(seconds: u64, what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let mut backoff = Backoff::for_seconds(seconds);
    while !holds().await {
        assert!(backoff.pause().await, "not within {seconds} s: {what}");
    }
}

pub async fn eventually(what: &str, holds: impl AsyncFnMut() -> bool) {
    within(PATIENCE, what, holds).await;
}
