//! Counts of wrong passwords, in bounded memory. No flood can lower a count.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::time::Duration;
use tokio::time::Instant;

pub(super) const MAX_COUNTS: usize = 50_000;
/// To raise the counts in all of these, a flood needs as many wrong passwords a minute. No replica checks that many.
const OVERFLOW_BUCKETS: usize = 1 << 20;

/// Accounts and passwords are known here only by a keyed hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    AccountAtAddress(u64, IpAddr),
    /// All the browsers that have logged in to the account before.
    AccountInKnownBrowser(u64),
    Account(u64),
    /// One wrong password, whichever accounts it was tried on.
    PasswordAtAddress(u64, IpAddr),
    Address(IpAddr),
}

impl Key {
    fn is_address(self) -> bool {
        matches!(self, Self::Address(_))
    }

    /// No more failures than this are remembered.
    pub fn max_failures(self) -> u32 {
        if self.is_address() { 200 } else { 50 }
    }

    /// One failure is forgiven in each such period.
    fn forgiveness_period(self) -> Duration {
        Duration::from_secs(if self.is_address() { 2 } else { 60 })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Count {
    pub failures: u32,
    pub last_failure: Instant,
    /// `failures` is already lowered for the time before this.
    forgiven_until: Instant,
    pub checks_in_progress: u32,
    /// A hash of the exact name that has logged in under this key. One that only looks like it may be someone else's.
    pub logged_in_as: Option<u64>,
    /// A keyed hash of the last wrong password, or 0.
    pub last_guess: u64,
}

impl Count {
    fn zero(now: Instant) -> Self {
        Self {
            failures: 0,
            last_failure: now,
            forgiven_until: now,
            checks_in_progress: 0,
            logged_in_as: None,
            last_guess: 0,
        }
    }

    fn forgive(mut self, period: Duration, now: Instant) -> Self {
        let periods = (now - self.forgiven_until).as_secs() / period.as_secs();
        let forgiven = u32::try_from(periods).unwrap_or(u32::MAX);
        self.failures = self.failures.saturating_sub(forgiven);
        self.forgiven_until = if self.failures == 0 { now } else { self.forgiven_until + period * forgiven };
        self
    }
}

#[derive(Default)]
pub(super) struct FailureCounts {
    by_key: HashMap<Key, Count>,
    /// This exists only once `by_key` has been full.
    overflow: Option<Overflow>,
}

impl FailureCounts {
    pub fn get(&self, key: Key, now: Instant) -> Count {
        match (self.by_key.get(&key), &self.overflow) {
            (Some(count), _) => count.forgive(key.forgiveness_period(), now),
            (None, Some(overflow)) => overflow.get(key, now),
            (None, None) => Count::zero(now),
        }
    }

    pub fn edit(&mut self, key: Key, now: Instant, edit: impl FnOnce(&mut Count)) {
        let mut count = self.get(key, now);
        edit(&mut count);
        if count.failures > 0 || count.checks_in_progress > 0 || count.logged_in_as.is_some() {
            self.by_key.insert(key, count);
        } else {
            self.by_key.remove(&key);
        }
        if self.by_key.len() > MAX_COUNTS {
            self.evict_lowest(now);
        }
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// The lowest counts go, so that those who share their buckets are held up as little as possible.
    fn evict_lowest(&mut self, now: Instant) {
        let mut counts: Vec<(Key, Count)> = self.by_key.keys().map(|&key| (key, self.get(key, now))).collect();
        counts.sort_unstable_by_key(|(_, count)| {
            (count.checks_in_progress > 0, count.failures + 2 * u32::from(count.logged_in_as.is_some()))
        });
        let overflow = self.overflow.get_or_insert_with(|| Overflow::new(now));
        for (key, count) in counts.into_iter().take(MAX_COUNTS / 4) {
            self.by_key.remove(&key);
            overflow.add(key, count.failures, now);
        }
    }
}

/// The counts of evicted keys, in buckets that keys share by their hash. A bucket keeps its highest count, so a key that
/// comes back may start too high, but never too low.
struct Overflow {
    /// Each holds the second, counted from `started`, by which all of its failures are forgiven.
    buckets: Vec<u32>,
    hasher: RandomState,
    started: Instant,
    /// No evicted key has failed later than this.
    last_eviction: Instant,
}

impl Overflow {
    fn new(now: Instant) -> Self {
        Self { buckets: vec![0; 2 * OVERFLOW_BUCKETS], hasher: RandomState::new(), started: now, last_eviction: now }
    }

    fn get(&self, key: Key, now: Instant) -> Count {
        let forgiven_by = self.buckets.get(self.bucket(key)).copied().unwrap_or(0);
        let remaining = self.time_until(forgiven_by, now);
        let failures = remaining.div_duration_f64(key.forgiveness_period()).ceil() as u32;
        Count { failures, last_failure: self.last_eviction, ..Count::zero(now) }
    }

    fn add(&mut self, key: Key, failures: u32, now: Instant) {
        if failures == 0 {
            return;
        }
        let forgiven_by = now - self.started + key.forgiveness_period() * failures;
        let bucket = self.bucket(key);
        if let Some(stored) = self.buckets.get_mut(bucket) {
            *stored = (forgiven_by.as_secs_f64().ceil() as u32).max(*stored);
        }
        self.last_eviction = now;
    }

    /// Addresses have buckets of their own, because their failures are forgiven at another rate.
    fn bucket(&self, key: Key) -> usize {
        let first = if key.is_address() { OVERFLOW_BUCKETS } else { 0 };
        first + self.hasher.hash_one(key) as usize % OVERFLOW_BUCKETS
    }

    fn time_until(&self, second: u32, now: Instant) -> Duration {
        Duration::from_secs(second.into()).saturating_sub(now - self.started)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_higher_counts_lowers_no_count() {
        let mut counts = FailureCounts::default();
        let now = Instant::now();
        counts.edit(Key::Account(0), now, |count| count.failures = 9);
        for other in 1..=MAX_COUNTS as u64 {
            counts.edit(Key::Account(other), now, |count| count.failures = 10);
        }
        assert!(!counts.by_key.contains_key(&Key::Account(0)), "the flood was meant to evict it");
        assert!(counts.get(Key::Account(0), now).failures >= 9);
        assert_eq!(counts.get(Key::Account(0), now + Duration::from_secs(600)).failures, 0);

        let newcomers = (0..1000).map(|number| counts.get(Key::AccountInKnownBrowser(number), now));
        assert!(newcomers.filter(|count| count.failures > 0).count() < 100, "the flood must not hold up others");
    }

    #[test]
    fn an_evicted_count_is_forgiven_at_its_own_rate_and_never_early() {
        let started = Instant::now();
        let after = |seconds| started + Duration::from_secs(seconds);
        let address = Key::Address([192, 0, 2, 1].into());
        let mut overflow = Overflow::new(started);
        overflow.add(address, 25, after(59));
        overflow.add(Key::Account(0), 5, after(59));
        assert_eq!(overflow.get(address, after(79)).failures, 15);
        assert_eq!(overflow.get(Key::Account(0), after(118)).failures, 5);
        assert_eq!(overflow.get(Key::Account(0), after(119)).failures, 4);
    }
}
