//! Detects a provider that is up, but whose responses to logins are all unusable. A probe cannot detect that, because
//! it has no account to log in with.
//!
//! Callers record only responses that came from the provider itself, so a forged callback cannot make it look broken.

use crate::contract::Verdict;
use portcullis_clock::Clock;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a failure is reported. Only a login can show that the provider works again, and the next login may go to
/// another replica, so failures have to expire.
pub(super) const FAILURE_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// A single failure can be an accident, as when the provider changes its keys in the middle of a login.
const FAILURES_TO_REPORT: u32 = 2;

/// Who may have caused a failure.
#[derive(Clone, Copy)]
pub(super) enum Cause<'a> {
    /// No account or browser can cause this failure. An unsupported signature algorithm is an example.
    Provider,
    /// The failure may affect only this account, or its owner may have altered the request.
    Account(&'a str),
    /// Like [`Cause::Account`], but it is not known which account.
    UnknownAccount,
}

pub(super) struct LoginFailures {
    history: Mutex<History>,
    clock: Clock,
}

/// The failures since the last successful login.
#[derive(Default)]
struct History {
    has_ever_succeeded: bool,
    failures: u32,
    provider_failures: u32,
    first_failed_account: Option<String>,
    has_second_failed_account: bool,
    latest: Option<(Instant, String)>,
}

impl History {
    /// Once a login has worked with these settings, the failures of a single account say nothing about the others.
    fn blames_provider(&self) -> bool {
        self.has_second_failed_account
            || self.provider_failures >= FAILURES_TO_REPORT
            || (!self.has_ever_succeeded && self.failures >= FAILURES_TO_REPORT)
    }
}

impl LoginFailures {
    pub fn new(clock: &Clock) -> Self {
        Self { history: Mutex::default(), clock: clock.clone() }
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records how a login ended. A success clears the failures, and a refusal by the provider changes nothing.
    pub fn record_outcome(&self, cause: Cause<'_>, outcome: &Result<Verdict, String>) {
        match outcome {
            Ok(Verdict::Accepted(_)) => *self.history() = History { has_ever_succeeded: true, ..History::default() },
            Ok(Verdict::Refused | Verdict::Denied(_)) => {}
            Err(fault) => self.record_failure(cause, fault),
        }
    }

    pub fn record_failure(&self, cause: Cause<'_>, fault: &str) {
        let mut history = self.history();
        history.failures = history.failures.saturating_add(1);
        history.latest = Some((self.clock.instant(), fault.to_owned()));
        match cause {
            Cause::Provider => history.provider_failures = history.provider_failures.saturating_add(1),
            Cause::Account(account) => {
                let first = history.first_failed_account.get_or_insert_with(|| account.to_owned());
                if first != account {
                    history.has_second_failed_account = true;
                }
            }
            Cause::UnknownAccount => {}
        }
    }

    /// Fails if recent logins show that the provider is at fault. Probes call this.
    pub fn check_health(&self) -> Result<(), String> {
        let history = self.history();
        let Some((failed_at, fault)) = &history.latest else { return Ok(()) };
        let is_recent = self.clock.instant().duration_since(*failed_at) < FAILURE_LIFETIME;
        if is_recent && history.blames_provider() {
            return Err(format!("its answers to logins are refused: {fault}"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Cause::*;
    use super::*;
    use jiff::Timestamp;
    use portcullis_clock::ManualClock;

    fn clock() -> ManualClock {
        ManualClock::starting_at(Timestamp::UNIX_EPOCH)
    }

    fn log_in(failures: &LoginFailures) {
        failures.record_outcome(Account("alice"), &Ok(Verdict::Accepted(crate::Account::default())));
    }

    #[test]
    fn a_provider_is_blamed_only_when_no_single_account_explains_the_refusals() {
        for (case, has_worked, causes, is_blamed) in [
            ("one refusal", false, &[Provider][..], false),
            ("settings that have never worked", false, &[Account("a"), Account("a")], true),
            ("the same without an account", false, &[UnknownAccount, UnknownAccount], true),
            ("one odd account", true, &[Account("a"); 20], false),
            ("strangers", true, &[UnknownAccount; 20], false),
            ("an odd account and an accident", true, &[Account("a"), Provider, Account("a")], false),
            ("two accounts", true, &[Account("a"), Account("b")], true),
            ("a signature, twice", true, &[Provider, Provider], true),
        ] {
            let failures = LoginFailures::new(&clock().clock());
            if has_worked {
                log_in(&failures);
            }
            for &cause in causes {
                failures.record_failure(cause, "why");
            }
            assert_eq!(failures.check_health().is_err_and(|fault| fault.ends_with(": why")), is_blamed, "{case}");
        }
    }

    #[test]
    fn only_a_login_that_works_clears_it() {
        let failures = LoginFailures::new(&clock().clock());
        failures.record_failure(Account("a"), "why");
        failures.record_failure(Account("b"), "why");
        failures.record_outcome(Account("c"), &Ok(Verdict::Refused));
        assert!(failures.check_health().is_err());
        log_in(&failures);
        failures.record_failure(Account("b"), "why");
        assert_eq!(failures.check_health(), Ok(()));
    }

    #[test]
    fn failures_are_no_longer_reported_after_fifteen_minutes() {
        let time = clock();
        let failures = LoginFailures::new(&time.clock());
        failures.record_failure(Provider, "why");
        failures.record_failure(Provider, "why");
        time.advance(Duration::from_secs(15 * 60 - 1));
        assert!(failures.check_health().is_err());
        time.advance(Duration::from_secs(1));
        assert_eq!(failures.check_health(), Ok(()));
    }
}
