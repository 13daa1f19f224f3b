//! Slows down the binds as `bindDN` after the directory has refused its password. Directories lock an account after a
//! few wrong passwords, and every login and probe would otherwise send one.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(30 * 60);
const GROWTH_FACTOR: u32 = 6;

#[derive(Default)]
pub(super) struct Backoff(Mutex<Option<Refusal>>);

struct Refusal {
    message: String,
    pause: Duration,
    next_attempt: Instant,
}

impl Backoff {
    fn refusal(&self) -> MutexGuard<'_, Option<Refusal>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Succeeds if the caller may bind now. During a pause, it fails with the message of the last refusal. When a pause
    /// has ended, one caller may bind, and the next pause starts at once.
    pub fn start_attempt(&self, now: Instant) -> Result<(), String> {
        if let Some(refusal) = &mut *self.refusal() {
            if now < refusal.next_attempt {
                return Err(refusal.message.clone());
            }
            refusal.pause = (refusal.pause * GROWTH_FACTOR).min(LONGEST_PAUSE);
            refusal.next_attempt = now + refusal.pause;
        }
        Ok(())
    }

    /// Starts the first pause, unless pauses have already begun. Returns the message to report.
    pub fn record_refusal(&self, fault: &str, now: Instant) -> String {
        let message = format!("{fault}; so as not to lock that account, it is tried seldom until the settings change");
        let first = Refusal { message: String::new(), pause: FIRST_PAUSE, next_attempt: now + FIRST_PAUSE };
        self.refusal().get_or_insert(first).message.clone_from(&message);
        message
    }

    pub fn record_success(&self) {
        *self.refusal() = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_password_is_tried_ever_more_seldom_until_it_works() {
        let backoff = Backoff::default();
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);

        let mut attempts = Vec::new();
        for second in 0..4100 {
            if backoff.start_attempt(at(second)).is_ok() {
                backoff.record_refusal("no", at(second));
                attempts.push(second);
            }
        }
        assert_eq!(attempts, [0, 60, 420, 2220, 4020]);

        assert!(backoff.start_attempt(at(6000)).is_ok());
        assert!(backoff.start_attempt(at(6000)).is_err_and(|fault| fault.starts_with("no")));
        backoff.record_success();
        assert!(backoff.start_attempt(at(6000)).is_ok());
        assert!(backoff.start_attempt(at(6000)).is_ok());
    }
}
