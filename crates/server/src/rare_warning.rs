//! Keeps a warning that anyone can cause from flooding the log.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct RareWarning(Mutex<Option<Instant>>);

impl RareWarning {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Returns true at most once a minute.
    pub fn is_due(&self) -> bool {
        let mut last_warning = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = last_warning.is_none_or(|time| time.elapsed() >= INTERVAL);
        if is_due {
            *last_warning = Some(Instant::now());
        }
        is_due
    }
}
