//! Counts the objects of a long task, and prints the count every few seconds.

use portcullis_client::terminal::note;
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Progress {
    /// The words that follow the count.
    label: String,
    count: usize,
    last_shown: Instant,
}

impl Progress {
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), count: 0, last_shown: Instant::now() }
    }

    pub fn advance(&mut self) {
        self.count += 1;
        if self.last_shown.elapsed() >= INTERVAL {
            note(format!("... {} {}", self.count, self.label));
            self.last_shown = Instant::now();
        }
    }
}
