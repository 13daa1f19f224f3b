//! Remembers whether a provider lets our client use the password grant, and when to test that again.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const RETRY_AFTER_NO_ANSWER: Duration = Duration::from_secs(60);
const RETRY_AFTER_REJECTION: Duration = Duration::from_secs(15 * 60);

pub(super) struct PasswordSupport {
    /// The option `passwordGrant`. If it is set, no trial overrides it.
    configured: Option<bool>,
    discovered: Mutex<Discovered>,
}

#[derive(Clone, Copy)]
enum Discovered {
    Untested,
    Offered,
    NotOffered { next_trial: Instant },
}

impl PasswordSupport {
    pub fn new(configured: Option<bool>) -> Self {
        Self { configured, discovered: Mutex::new(Discovered::Untested) }
    }

    fn discovered(&self) -> MutexGuard<'_, Discovered> {
        self.discovered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_offered(&self) -> bool {
        self.configured.unwrap_or_else(|| matches!(*self.discovered(), Discovered::Offered))
    }

    /// Returns true if the caller should run a trial now. The next trial is scheduled at once, so that only one caller
    /// runs this one, and so that a trial without an answer is repeated.
    pub fn start_trial_if_due(&self, now: Instant) -> bool {
        if self.configured.is_some() {
            return false;
        }
        let mut discovered = self.discovered();
        let is_due = match *discovered {
            Discovered::Untested => true,
            Discovered::Offered => false,
            Discovered::NotOffered { next_trial } => next_trial <= now,
        };
        if is_due {
            *discovered = Discovered::NotOffered { next_trial: now + RETRY_AFTER_NO_ANSWER };
        }
        is_due
    }

    pub fn record_offered(&self) {
        *self.discovered() = Discovered::Offered;
    }

    pub fn record_not_offered(&self, now: Instant) {
        *self.discovered() = Discovered::NotOffered { next_trial: now + RETRY_AFTER_REJECTION };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_is_repeated_until_the_grant_is_offered() {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let support = PasswordSupport::new(None);
        assert!(support.start_trial_if_due(at(0)));
        assert!(!support.start_trial_if_due(at(59)));
        assert!(support.start_trial_if_due(at(60)));

        support.record_not_offered(at(60));
        assert!(!support.is_offered());
        assert!(!support.start_trial_if_due(at(959)));
        assert!(support.start_trial_if_due(at(960)));

        support.record_offered();
        assert!(support.is_offered());
        assert!(!support.start_trial_if_due(at(10_000)));
    }

    #[test]
    fn a_trial_never_overrides_the_option() {
        let support = PasswordSupport::new(Some(false));
        assert!(!support.start_trial_if_due(Instant::now()));
        support.record_offered();
        assert!(!support.is_offered());
    }
}
