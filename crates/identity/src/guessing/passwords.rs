//! Decides when a password, or a client's secret, may be checked.
//!
//! Wrong guesses space out later attempts, and never lock an account. Someone who has logged in from an address before is
//! not held up by guesses from other addresses. A sprayer of a few passwords holds up only those at its address whose own
//! password it tries, even if they have logged in from there, unless their browser is known. Someone who is new at an
//! address that tries ever new passwords cannot be told from it, and has to compete for turns.
//!
//! The limits hold for the whole cluster, although replicas share no counts. Each assumes that the others see as many
//! guesses as it does. So it counts a failure once for every replica, and makes its gaps that many times as long. That
//! takes no write, and no fault of the network can lift it.

use super::failures::{Count, FailureCounts, Key};
use crate::context::Context;
use icu_normalizer::ComposingNormalizerBorrowed;
use portcullis_api::Secret;
use portcullis_api::names::encode_account;
use portcullis_api::network::network_of;
use portcullis_api::well_known::KUBEADMIN;
use portcullis_providers::QueueRank;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

/// An attempt whose turn is further off than this, for each replica, is told to come back later.
const MAX_WAIT: Duration = Duration::from_secs(3);
/// Right passwords that arrive in a burst wait only for each other, and may do so for longer.
const MAX_WAIT_WITHOUT_FAILURES: Duration = Duration::from_secs(30);
/// With more, one slip of the finger would cost minutes.
const MAX_COUNTED_REPLICAS: usize = 10;
/// From this many failures, an address's checks wait behind everyone else's.
const NOISY_ADDRESS: u32 = 20;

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

/// This limits an address's guesses at all the accounts that have not logged in from it. Past its free failures, the
/// address is taken to be spraying passwords.
pub(super) const ADDRESS: Backoff = Backoff { free_failures: 100, step: ACCOUNT.max_gap, ..ACCOUNT };

/// This stops one password from being tried on many accounts, long before that would use up its address's failures.
const PASSWORD_AT_ADDRESS: Backoff = Backoff { free_failures: 20, ..ACCOUNT_AT_SPRAYING_ADDRESS };

enum Wait {
    /// Checks in progress may still turn out to be right, unless the count `is_spent` without them.
    ForOtherChecks {
        is_spent: bool,
    },
    Until(Instant),
}

impl Backoff {
    /// Checks in progress count as failures, or a burst would get past the limit. The gap is `stretch` times the usual.
    fn check(&self, count: Count, replicas: u32, stretch: u32, now: Instant) -> Result<(), Wait> {
        if count.failures + replicas * count.checks_in_progress < self.free_failures {
            return Ok(());
        }
        if count.checks_in_progress > 0 {
            return Err(Wait::ForOtherChecks { is_spent: count.failures >= self.free_failures });
        }
        let gap = self.step * (count.failures - self.free_failures + 1);
        let next_attempt = count.last_failure + gap.min(self.max_gap) * replicas * stretch;
        if now < next_attempt { Err(Wait::Until(next_attempt)) } else { Ok(()) }
    }
}

/// Who is trying a password.
#[derive(Clone, Copy)]
pub(crate) struct Guesser<'a> {
    pub name: &'a str,
    /// Without this, only the account and the address are counted.
    pub password: Option<&'a Secret>,
    pub source: IpAddr,
    /// The provider at which this browser has logged in under this very name.
    pub known_at: Option<&'a str>,
    /// Whether this name is expected at this address, usually because the history has such a login.
    pub is_expected: bool,
    pub replicas: u32,
}

impl<'a> Guesser<'a> {
    /// Nothing is known of their past.
    pub fn new(context: &Context, name: &'a str) -> Self {
        let replicas =
            context.settings.bundle.newest_spec().replica_count().min(MAX_COUNTED_REPLICAS).try_into().unwrap_or(1);
        Self { name, password: None, source: context.source, known_at: None, is_expected: false, replicas }
    }

    pub fn person(context: &Context, name: &'a str, password: &'a Secret, known_at: Option<&'a str>) -> Self {
        let index = context.store().last_known_index();
        // The account for emergencies has too long a password to guess, and must work from any address.
        let is_kubeadmin = name == KUBEADMIN && context.settings.bundle.kubeadmin.is_some();
        let is_expected = is_kubeadmin || index.has_logged_in_from(&encode_account(name), context.source);
        Self { password: Some(password), known_at, is_expected, ..Self::new(context, name) }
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
    /// An IPv6 address is cut down to its network.
    address: IpAddr,
    /// This is `None` in a known browser, where a password is no spray.
    password: Option<Key>,
    /// A hash of the name exactly as it was typed.
    exact_name: u64,
    /// Whether the browser or the history shows that this name has logged in from here.
    is_known: bool,
    replicas: u32,
}

impl Attempt {
    /// The counts in which a check is in progress. An office's own logins must not hold up its newcomers.
    fn held_keys(self, is_stranger: bool) -> impl Iterator<Item = Key> {
        [self.own, self.account]
            .into_iter()
            .chain(self.password.into_iter().chain([Key::Address(self.address)]).filter(move |_| is_stranger))
    }
}

/// Permission to check one password. Dropping it records `outcome`.
pub(crate) struct CheckPermit<'a> {
    throttle: &'a PasswordThrottle,
    attempt: Attempt,
    is_stranger: bool,
    pub queue_rank: QueueRank,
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
    pub async fn acquire(&self, guesser: Guesser<'_>) -> Result<CheckPermit<'_>, Duration> {
        let attempt = self.attempt(guesser);
        let arrived = Instant::now();
        let max_wait = (MAX_WAIT * attempt.replicas).min(MAX_WAIT_WITHOUT_FAILURES);
        loop {
            let check_finished = self.check_finished.notified();
            match self.try_acquire(attempt) {
                Ok(permit) => return Ok(permit),
                Err(Wait::Until(turn)) if turn > arrived + max_wait => return Err(turn - Instant::now()),
                Err(Wait::Until(turn)) => sleep_until(turn).await,
                Err(Wait::ForOtherChecks { is_spent }) => {
                    let deadline = arrived + if is_spent { max_wait } else { MAX_WAIT_WITHOUT_FAILURES };
                    timeout_at(deadline, check_finished).await.map_err(|_| max_wait)?;
                }
            }
        }
    }

    fn attempt(&self, Guesser { name, password, source, known_at, is_expected, replicas }: Guesser<'_>) -> Attempt {
        // Directories take many spellings for one name, so those count as one account.
        let folded = ComposingNormalizerBorrowed::new_nfkc().normalize(name).to_uppercase().to_lowercase();
        let account = self.hasher.hash_one(folded.replace(|character: char| !character.is_alphanumeric(), ""));
        let address = network_of(source);
        let own = match known_at {
            Some(provider) => Key::AccountInKnownBrowser(self.hasher.hash_one((provider, name))),
            None => Key::AccountAtAddress(account, address),
        };
        let exact_name = self.hasher.hash_one(name);
        let password = password.filter(|_| known_at.is_none()).map(|password| self.hasher.hash_one(password.expose()));
        let password = password.map(|hash| Key::PasswordAtAddress(hash, address));
        let is_known = known_at.is_some() || is_expected;
        Attempt { own, account: Key::Account(account), address, password, exact_name, is_known, replicas }
    }

    fn try_acquire(&self, attempt: Attempt) -> Result<CheckPermit<'_>, Wait> {
        let mut counts = self.counts();
        let now = Instant::now();
        let own = counts.get(attempt.own, now);
        let address = counts.get(Key::Address(attempt.address), now);

        let Attempt { replicas, is_known, exact_name, .. } = attempt;
        let is_stranger = !is_known && own.logged_in_as != Some(exact_name);
        let is_from_spraying_address = is_stranger && address.failures >= ADDRESS.free_failures;
        let backoff = if is_from_spraying_address { &ACCOUNT_AT_SPRAYING_ADDRESS } else { &ACCOUNT_AT_ADDRESS };
        backoff.check(own, replicas, 1, now)?;
        if let Some(password) = attempt.password.map(|key| counts.get(key, now))
            && (is_stranger || password.failures >= PASSWORD_AT_ADDRESS.free_failures)
        {
            PASSWORD_AT_ADDRESS.check(password, replicas, 1, now)?;
        }
        if is_stranger {
            // Those who have been wrong wait twice as long, so the owner at a new address gets a turn before them.
            let stretch = if own.failures > 0 { 2 } else { 1 };
            ACCOUNT.check(counts.get(attempt.account, now), replicas, stretch, now)?;
            ADDRESS.check(address, replicas, 1, now)?;
        }
        for key in attempt.held_keys(is_stranger) {
            counts.edit(key, now, |count| count.checks_in_progress += 1);
        }
        let is_noisy = is_stranger && address.failures >= NOISY_ADDRESS;
        let suspicion = own.failures + if is_noisy { NOISY_ADDRESS } else { 0 };
        let queue_rank = QueueRank { suspicion, ..QueueRank::of(attempt.address) };
        Ok(CheckPermit {
            throttle: self,
            attempt,
            is_stranger,
            queue_rank,
            is_from_spraying_address,
            outcome: CheckOutcome::Wrong,
        })
    }

    pub(super) fn counts(&self) -> MutexGuard<'_, FailureCounts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for CheckPermit<'_> {
    fn drop(&mut self) {
        let Attempt { own, account, address, password, exact_name, replicas, .. } = self.attempt;
        let mut counts = self.throttle.counts();
        let now = Instant::now();
        for key in self.attempt.held_keys(self.is_stranger) {
            counts.edit(key, now, |count| count.checks_in_progress = count.checks_in_progress.saturating_sub(1));
        }
        match self.outcome {
            // A success forgives nothing, or a robot that logs in often would clear the way for a guesser.
            CheckOutcome::Right => counts.edit(own, now, |count| count.logged_in_as = Some(exact_name)),
            CheckOutcome::Wrong => {
                // A program that keeps trying one account is not spraying, so its password counts only once.
                let guess = self.throttle.hasher.hash_one(password);
                let is_repeated = counts.get(own, now).last_guess == guess;
                for key in [own, account, Key::Address(address)].into_iter().chain(password.filter(|_| !is_repeated)) {
                    counts.edit(key, now, |count| {
                        count.failures = (count.failures + replicas).min(key.max_failures());
                        count.last_failure = now;
                    });
                }
                counts.edit(own, now, |count| count.last_guess = guess);
            }
            CheckOutcome::Unchecked => {}
        }
        self.throttle.check_finished.notify_waiters();
    }
}
