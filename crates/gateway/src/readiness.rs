//! What the API servers' answers at `/readyz` say about them.

use http::StatusCode;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// An API server forbids everything until it has read its RBAC rules. One that goes on for longer means it.
const LONGEST_START: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Readiness(Mutex<HashMap<String, Check>>);

#[derive(Clone, Copy)]
struct Check {
    at: Instant,
    is_ready: bool,
    forbidding_since: Option<Instant>,
}

impl Readiness {
    /// Takes in the answer, if any, to a check that began `at`, and returns whether the server is ready.
    pub fn note(&self, url: &str, answer: Option<StatusCode>, at: Instant) -> bool {
        let mut checks = self.checks();
        let is_forbidden = answer == Some(StatusCode::FORBIDDEN);
        let forbidding_since = is_forbidden.then(|| checks.get(url).and_then(|it| it.forbidding_since).unwrap_or(at));
        // Where anonymous requests are off, a 401 is the best sign of life to be had.
        let is_ready = answer.is_some_and(|status| !status.is_server_error())
            && forbidding_since.is_none_or(|since| at.duration_since(since) >= LONGEST_START);
        checks.insert(url.to_owned(), Check { at, is_ready, forbidding_since });
        is_ready
    }

    /// By its last check, if that was within `age`.
    pub fn of(&self, url: &str, age: Duration) -> Option<bool> {
        self.checks().get(url).filter(|check| check.at.elapsed() < age).map(|check| check.is_ready)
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
        let (readiness, start) = (Readiness::default(), Instant::now());
        let steps = [(0, 200), (1, 401), (2, 500), (3, 403), (62, 403), (63, 403), (64, 0), (65, 403), (66, 200)];
        let verdicts = steps.map(|(second, code)| {
            readiness.note("a", StatusCode::from_u16(code).ok(), start + Duration::from_secs(second))
        });
        assert_eq!(verdicts, [true, true, false, false, false, true, false, false, true]);
    }
}
