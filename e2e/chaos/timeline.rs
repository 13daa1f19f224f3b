//! When each request was made, and how far off a replica's clock may have been meanwhile.

use std::cell::Cell;
use std::time::Instant;

/// All three are in seconds. The first two count from the start of the run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub start: f64,
    pub end: f64,
    pub clock_error: f64,
}

pub struct Timeline {
    began: Instant,
    pub clock_error: Cell<f64>,
}

impl Timeline {
    pub fn new() -> Self {
        Self { began: Instant::now(), clock_error: Cell::new(0.0) }
    }

    pub fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub async fn time<T>(&self, request: impl Future<Output = T>) -> (T, Span) {
        let (start, error_at_start) = (self.now(), self.clock_error.get());
        let outcome = request.await;
        (outcome, Span { start, end: self.now(), clock_error: self.clock_error.get().max(error_at_start) })
    }
}
