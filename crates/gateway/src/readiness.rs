//! Remembers which API servers are ready, from their answers at `/readyz`.

use http::StatusCode;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// An API server forbids everything until it has read its RBAC rules. If it forbids the check for longer than this, it
/// is taken to be ready, and configured to hide `/readyz`.
const MAX_STARTUP_TIME: Duration = Duration::from_secs(60);

/// The last check of each API server, by its URL.
#[derive(Default)]
pub(crate) struct Readiness(Mutex<HashMap<String, Check>>);

#[derive(Clone, Copy)]
struct Check {
    at: Instant,
    is_ready: bool,
    forbidden_since: Option<Instant>,
}

impl Readiness {
    /// Records the answer, if any, to a check that began `at`. Returns whether the server is ready.
    pub fn record(&self, url: &str, answer: Option<StatusCode>, at: Instant) -> bool {
        let mut checks = self.checks();
        let forbidden_since = if answer == Some(StatusCode::FORBIDDEN) {
            checks.get(url).and_then(|last| last.forbidden_since).or(Some(at))
        } else {
            None
        };
        let is_starting = forbidden_since.is_some_and(|since| at.duration_since(since) < MAX_STARTUP_TIME);
        // Where anonymous requests are off, a 401 is the best sign of life to be had.
        let is_alive = answer.is_some_and(|status| !status.is_server_error());
        let is_ready = is_alive && !is_starting;
        checks.insert(url.to_owned(), Check { at, is_ready, forbidden_since });
        is_ready
    }

    /// Whether the server was ready at its last check. Returns `None` if it has not been checked within `max_age`.
    pub fn last_result(&self, url: &str, max_age: Duration) -> Option<bool> {
        self.checks().get(url).filter(|check| check.at.elapsed() < max_age).map(|check| check.is_ready)
    }

    fn checks(&self) -> MutexGuard<'_, HashMap<String, Check>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_forbids_its_check_is_starting_unless_it_always_does() {
        let readiness = Readiness::default();
        let start = Instant::now();
        let steps = [(0, 200), (1, 401), (2, 500), (3, 403), (62, 403), (63, 403), (64, 0), (65, 403), (66, 200)];
        let verdicts = steps.map(|(second, code)| {
            readiness.record("a", StatusCode::from_u16(code).ok(), start + Duration::from_secs(second))
        });
        assert_eq!(verdicts, [true, true, false, false, false, true, false, false, true]);
    }
}
