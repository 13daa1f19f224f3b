//! Decides when a password may be checked.
//!
//! Wrong guesses space out later attempts, and never bar them. An address alone bars nobody, since a whole office, or
//! everyone behind a load balancer, may share it.

use super::failures::{Count, FailureCounts, Key};
use super::network::network_of;
use icu_normalizer::ComposingNormalizerBorrowed;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

/// An attempt whose turn is further off than this is told to come back later.
const MAX_WAIT: Duration = Duration::from_secs(3);
/// Right passwords that arrive in a burst wait only for each other, and may do so for longer.
const MAX_WAIT_WITHOUT_FAILURES: Duration = Duration::from_secs(30);
/// From this many failures and checks in progress, an address's checks wait behind everyone else's.
const NOISY_ADDRESS: u32 = 20;
/// From this many failures, an address is taken to be spraying passwords, and gets one free guess for each account.
const SPRAYING_ADDRESS: u32 = 100;

pub(super) struct Backoff {
    free_failures: u32,
    /// Each further failure adds this to the gap between attempts.
    step: Duration,
    pub max_gap: Duration,
}

pub(super) const ACCOUNT_AT_ADDRESS: Backoff =
    Backoff { free_failures: 10, step: Duration::from_millis(250), max_gap: Duration::from_secs(10) };
const ACCOUNT_AT_SPRAYING_ADDRESS: Backoff =
    Backoff { free_failures: 1, step: Duration::from_millis(2500), ..ACCOUNT_AT_ADDRESS };
/// This gap is shorter than [`MAX_WAIT`], so one address alone cannot keep the others out.
pub(super) const ACCOUNT: Backoff =
    Backoff { free_failures: 30, max_gap: Duration::from_secs(2), ..ACCOUNT_AT_ADDRESS };

enum Wait {
    ForOtherChecks,
    Until(Instant),
}

impl Backoff {
    /// Checks in progress count as failures, or a burst would get past the limit.
    fn wait(&self, count: Count, now: Instant) -> Option<Wait> {
        if count.failures + count.checks_in_progress < self.free_failures {
            return None;
        }
        if count.checks_in_progress > 0 {
            return Some(Wait::ForOtherChecks);
        }
        let gap = self.step * (count.failures - self.free_failures + 1);
        let next_attempt = count.last_failure + gap.min(self.max_gap);
        (now < next_attempt).then_some(Wait::Until(next_attempt))
    }
}

#[derive(Default)]
pub(crate) struct PasswordThrottle {
    counts: Mutex<FailureCounts>,
    hasher: RandomState,
    check_finished: Notify,
}

/// The counts that one attempt touches.
#[derive(Clone, Copy)]
struct Attempt {
    /// The account at this address, or in its known browsers.
    own: Key,
    account: Key,
    address: Key,
    /// A hash of the name exactly as it was typed.
    exact_name: u64,
}

/// Permission to check one password. Dropping it records `outcome`.
pub(crate) struct CheckPermit<'a> {
    throttle: &'a PasswordThrottle,
    attempt: Attempt,
    /// Of the checks that wait for a processor, the one with the lowest rank goes first.
    pub queue_rank: u32,
    pub is_from_spraying_address: bool,
    /// This starts as a wrong password, so that hanging up early gains nothing.
    pub outcome: CheckOutcome,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CheckOutcome {
    Wrong,
    Right,
    /// No provider answered.
    Unchecked,
}

impl PasswordThrottle {
    /// Waits for this attempt's turn, or fails with the time to wait before the next attempt.
    ///
    /// `known_at` is the provider at which this browser has logged in under this very name.
    pub async fn acquire(
        &self,
        name: &str,
        source: IpAddr,
        known_at: Option<&str>,
    ) -> Result<CheckPermit<'_>, Duration> {
        let attempt = self.attempt(name, source, known_at);
        let arrived = Instant::now();
        loop {
            let check_finished = self.check_finished.notified();
            match self.try_acquire(attempt) {
                Ok(permit) => return Ok(permit),
                Err(Wait::Until(turn)) if turn > arrived + MAX_WAIT => return Err(turn - Instant::now()),
                Err(Wait::Until(turn)) => sleep_until(turn).await,
                Err(Wait::ForOtherChecks) => {
                    let has_failed = self.counts().get(attempt.own, Instant::now()).failures > 0;
                    let deadline = arrived + if has_failed { MAX_WAIT } else { MAX_WAIT_WITHOUT_FAILURES };
                    timeout_at(deadline, check_finished).await.map_err(|_| MAX_WAIT)?;
                }
            }
        }
    }

    fn attempt(&self, name: &str, source: IpAddr, known_at: Option<&str>) -> Attempt {
        // Directories take many spellings for one name, so those count as one account.
        let folded = ComposingNormalizerBorrowed::new_nfkc().normalize(name).to_uppercase().to_lowercase();
        let account = self.hasher.hash_one(folded.replace(|character: char| !character.is_alphanumeric(), ""));
        let address = network_of(source);
        let own = match known_at {
            Some(provider) => Key::AccountInKnownBrowser(self.hasher.hash_one((provider, name))),
            None => Key::AccountAtAddress(account, address),
        };
        let exact_name = self.hasher.hash_one(name);
        Attempt { own, account: Key::Account(account), address: Key::Address(address), exact_name }
    }

    fn try_acquire(&self, attempt: Attempt) -> Result<CheckPermit<'_>, Wait> {
        let mut counts = self.counts();
        let now = Instant::now();
        let own = counts.get(attempt.own, now);
        let address = counts.get(attempt.address, now);

        // Someone who has logged in from here before is not held up by what others do.
        let is_stranger =
            !matches!(attempt.own, Key::AccountInKnownBrowser(_)) && own.logged_in_as != Some(attempt.exact_name);
        let is_from_spraying_address = is_stranger && address.failures >= SPRAYING_ADDRESS;
        let backoff = if is_from_spraying_address { &ACCOUNT_AT_SPRAYING_ADDRESS } else { &ACCOUNT_AT_ADDRESS };
        if let Some(wait) = backoff.wait(own, now) {
            return Err(wait);
        }
        if is_stranger && let Some(wait) = ACCOUNT.wait(counts.get(attempt.account, now), now) {
            return Err(wait);
        }

        for key in [attempt.own, attempt.account, attempt.address] {
            counts.edit(key, now, |count| count.checks_in_progress += 1);
        }
        let is_noisy = is_stranger && address.failures + address.checks_in_progress >= NOISY_ADDRESS;
        let queue_rank = own.failures + if is_noisy { NOISY_ADDRESS } else { 0 };
        Ok(CheckPermit { throttle: self, attempt, queue_rank, is_from_spraying_address, outcome: CheckOutcome::Wrong })
    }

    pub(super) fn counts(&self) -> MutexGuard<'_, FailureCounts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for CheckPermit<'_> {
    fn drop(&mut self) {
        let Attempt { own, account, address, exact_name } = self.attempt;
        let mut counts = self.throttle.counts();
        let now = Instant::now();
        for key in [own, account, address] {
            counts.edit(key, now, |count| {
                count.checks_in_progress = count.checks_in_progress.saturating_sub(1);
                match self.outcome {
                    // A success forgives nothing, or a robot that logs in often would clear the way for a guesser.
                    CheckOutcome::Right if key == own => count.logged_in_as = Some(exact_name),
                    CheckOutcome::Wrong => {
                        count.failures = (count.failures + 1).min(key.max_failures());
                        count.last_failure = now;
                    }
                    CheckOutcome::Right | CheckOutcome::Unchecked => {}
                }
            });
        }
        self.throttle.check_finished.notify_waiters();
    }
}
