//! Keeps the audit lines of all replicas for a test to read.

use crate::audit::{Line, ReviewOutcome, Telemetry};
use serde_json::{Value, json};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Default)]
pub struct AuditLog {
    lines: Mutex<Vec<Value>>,
    written: AtomicUsize,
}

impl AuditLog {
    /// How many lines have ever been written, with those that were taken.
    pub fn written(&self) -> usize {
        self.written.load(Ordering::Relaxed)
    }

    /// The lines since the last call, as they would be written.
    pub fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.lines.lock().unwrap())
    }

    /// The same lines in short, such as `login deny wrong_password`.
    pub fn take_summaries(&self) -> Vec<String> {
        let summary = |line: &Value| {
            let words = ["event", "decision", "reason"].into_iter().filter_map(|field| line[field].as_str());
            words.collect::<Vec<_>>().join(" ")
        };
        self.take().iter().map(summary).collect()
    }
}

impl Telemetry for AuditLog {
    fn audit(&self, line: &Line<'_>) {
        self.lines.lock().unwrap().push(json!(line));
        self.written.fetch_add(1, Ordering::Relaxed);
    }

    fn count_review(&self, _outcome: ReviewOutcome) {}
}
