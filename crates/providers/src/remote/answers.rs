//! Notices a provider that is up, and whose every answer to a login we refuse. No probe can show that.
//!
//! Only an answer that came from the provider itself is counted, so a forged callback never is.

use crate::Verdict;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Only a login can show that a provider works again, and the next one may go to another replica.
pub(crate) const FAULT_MEMORY: Duration = Duration::from_secs(15 * 60);
/// One refusal can be an accident, as when the provider changes its keys in the middle of a login.
const REFUSALS_IN_A_ROW: u32 = 2;

/// Whom a fault in one answer could be about.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    /// Neither an account nor a browser can bring it about, as with the signature's algorithm.
    Provider,
    /// It may be this account's alone, or come from a request that its owner altered.
    Account(&'a str),
    UnknownAccount,
}

#[derive(Default)]
pub(crate) struct Answers(Mutex<History>);

/// Since the last login that worked.
#[derive(Default)]
struct History {
    has_worked: bool,
    refusals: u32,
    refusals_of_provider: u32,
    first_account: Option<String>,
    has_second_account: bool,
    latest: Option<(Instant, String)>,
}

impl History {
    /// Where a login has worked with these settings, one account's trouble says nothing about the rest.
    fn blames_provider(&self) -> bool {
        self.has_second_account
            || self.refusals_of_provider >= REFUSALS_IN_A_ROW
            || (!self.has_worked && self.refusals >= REFUSALS_IN_A_ROW)
    }
}

impl Answers {
    fn history(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes note of what became of one answer, and passes that on.
    pub fn note(&self, subject: Subject<'_>, outcome: Result<Verdict, String>) -> Result<Verdict, String> {
        match &outcome {
            Ok(Verdict::Accepted(_)) => *self.history() = History { has_worked: true, ..History::default() },
            Ok(Verdict::Refused | Verdict::Denied(_)) => {}
            Err(fault) => self.refused(subject, fault),
        }
        outcome
    }

    pub fn refused(&self, subject: Subject<'_>, fault: &str) {
        let mut history = self.history();
        history.refusals = history.refusals.saturating_add(1);
        history.latest = Some((Instant::now(), fault.to_owned()));
        match subject {
            Subject::Provider => history.refusals_of_provider = history.refusals_of_provider.saturating_add(1),
            Subject::Account(account) => {
                let is_another = history.first_account.get_or_insert_with(|| account.to_owned()) != account;
                history.has_second_account |= is_another;
            }
            Subject::UnknownAccount => {}
        }
    }

    /// For probes.
    pub fn standing(&self) -> Result<(), String> {
        let history = self.history();
        match &history.latest {
            Some((at, fault)) if history.blames_provider() && at.elapsed() < FAULT_MEMORY => {
                Err(format!("its answers to logins are refused: {fault}"))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Subject::*;
    use super::*;

    fn log_in(answers: &Answers) {
        answers.note(Account("alice"), Ok(Verdict::Accepted(crate::Account::default()))).unwrap();
    }

    #[test]
    fn a_provider_is_blamed_only_when_no_single_account_explains_the_refusals() {
        for (case, has_worked, refusals, is_blamed) in [
            ("one refusal", false, &[Provider][..], false),
            ("settings that have never worked", false, &[Account("a"), Account("a")], true),
            ("the same without an account", false, &[UnknownAccount, UnknownAccount], true),
            ("one odd account", true, &[Account("a"); 20], false),
            ("strangers", true, &[UnknownAccount; 20], false),
            ("an odd account and an accident", true, &[Account("a"), Provider, Account("a")], false),
            ("two accounts", true, &[Account("a"), Account("b")], true),
            ("a signature, twice", true, &[Provider, Provider], true),
        ] {
            let answers = Answers::default();
            if has_worked {
                log_in(&answers);
            }
            refusals.iter().for_each(|&subject| answers.refused(subject, "why"));
            assert_eq!(answers.standing().is_err_and(|fault| fault.ends_with(": why")), is_blamed, "{case}");
        }
    }

    #[test]
    fn only_a_login_that_works_clears_it() {
        let answers = Answers::default();
        answers.refused(Account("a"), "why");
        answers.refused(Account("b"), "why");
        answers.note(Account("c"), Ok(Verdict::Refused)).unwrap();
        assert!(answers.standing().is_err());
        log_in(&answers);
        answers.refused(Account("b"), "why");
        assert_eq!(answers.standing(), Ok(()));
    }
}
