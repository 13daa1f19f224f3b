//! Spaces out binds with a password that the directory has refused. Directories lock an account after a few.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(30 * 60);
const GROWTH: u32 = 6;

#[derive(Default)]
pub(super) struct Backoff(Mutex<Option<Refusal>>);

struct Refusal {
    fault: String,
    pause: Duration,
    until: Instant,
}

impl Backoff {
    fn refusal(&self) -> MutexGuard<'_, Option<Refusal>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leave to bind, or the last refusal. When a pause ends, one caller gets leave and the next pause starts.
    pub fn claim(&self, now: Instant) -> Result<(), String> {
        match &mut *self.refusal() {
            Some(refusal) if now < refusal.until => return Err(refusal.fault.clone()),
            Some(refusal) => {
                refusal.pause = (refusal.pause * GROWTH).min(LONGEST_PAUSE);
                refusal.until = now + refusal.pause;
            }
            None => {}
        }
        Ok(())
    }

    /// Returns the fault, with what follows from it.
    pub fn refused(&self, fault: &str, now: Instant) -> String {
        let fault = format!("{fault}; so as not to lock that account, it is tried seldom until the settings change");
        let first = Refusal { fault: String::new(), pause: FIRST_PAUSE, until: now + FIRST_PAUSE };
        self.refusal().get_or_insert(first).fault.clone_from(&fault);
        fault
    }

    pub fn accepted(&self) {
        *self.refusal() = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_password_is_tried_ever_more_seldom_until_it_works() {
        let (backoff, start) = (Backoff::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        let tries = |&second: &u64| backoff.claim(at(second)).map(|()| backoff.refused("no", at(second))).is_ok();
        assert_eq!(Vec::from_iter((0..4100).filter(tries)), [0, 60, 420, 2220, 4020]);
        assert!(backoff.claim(at(6000)).is_ok() && backoff.claim(at(6000)).is_err_and(|fault| fault.starts_with("no")));
        backoff.accepted();
        assert!(backoff.claim(at(6000)).is_ok() && backoff.claim(at(6000)).is_ok());
    }
}
