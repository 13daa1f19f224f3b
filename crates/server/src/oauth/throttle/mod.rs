//! Slows the guessing of passwords. docs/security.md states the rules.
//!
//! Wrong guesses space out later attempts, and never bar them. An address alone bars nobody, since a whole office, or
//! everyone behind a load balancer, may share it.

use icu_normalizer::ComposingNormalizerBorrowed;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

const MAX_TALLIES: usize = 50_000;
/// An attempt whose turn is further off than this is told to come back.
const PATIENCE: Duration = Duration::from_secs(3);
/// For a burst of right passwords, which wait only for each other.
const PATIENCE_IN_A_BURST: Duration = Duration::from_secs(30);
/// Failures and checks in progress from which an address's hashes go last, and from which it gets one guess per account.
const NOISY: u32 = 20;
const SPRAYING: u32 = 100;

struct Rule {
    free: u32,
    /// Added to the gap between attempts by each further failure.
    step: Duration,
    longest_gap: Duration,
}

const PAIR: Rule = Rule { free: 10, step: Duration::from_millis(250), longest_gap: Duration::from_secs(10) };
const PAIR_WHILE_SPRAYING: Rule = Rule { free: 1, step: Duration::from_millis(2500), ..PAIR };
/// Its gap is within everyone's patience, so one address alone cannot keep the others out.
const ACCOUNT: Rule = Rule { free: 30, step: PAIR.step, longest_gap: Duration::from_secs(2) };

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// Without an address, every browser that has logged in to the account before.
    Pair(u64, Option<IpAddr>),
    Account(u64),
    Source(IpAddr),
}

impl Key {
    /// How many failures are remembered, and how long each takes to be forgiven.
    fn memory(self) -> (u32, Duration) {
        match self {
            Self::Source(_) => (10 * SPRAYING, Duration::from_secs(1)),
            Self::Pair(..) | Self::Account(_) => (50, Duration::from_secs(60)),
        }
    }
}

#[derive(Clone, Copy)]
struct Tally {
    failures: u32,
    last_failure: Instant,
    forgiven_until: Instant,
    checking: u32,
    /// The exact name that has logged in from this address. One that only looks like it may be someone else's.
    familiar: Option<u64>,
}

enum Wait {
    ForOthers,
    Until(Instant),
}

impl Tally {
    /// Checks in progress count as failures, or a burst would get past the limit.
    fn wait(&self, rule: &Rule, now: Instant) -> Option<Wait> {
        if self.failures + self.checking < rule.free {
            return None;
        }
        if self.checking > 0 {
            return Some(Wait::ForOthers);
        }
        let turn = self.last_failure + (rule.step * (self.failures - rule.free + 1)).min(rule.longest_gap);
        (now < turn).then_some(Wait::Until(turn))
    }
}

#[derive(Default)]
struct Tallies(HashMap<Key, Tally>);

impl Tallies {
    fn get(&self, key: Key, now: Instant) -> Tally {
        let new = Tally { failures: 0, last_failure: now, forgiven_until: now, checking: 0, familiar: None };
        let (mut tally, period) = (self.0.get(&key).copied().unwrap_or(new), key.memory().1);
        let forgiven = u32::try_from((now - tally.forgiven_until).as_secs() / period.as_secs()).unwrap_or(u32::MAX);
        tally.failures = tally.failures.saturating_sub(forgiven);
        tally.forgiven_until = if tally.failures == 0 { now } else { tally.forgiven_until + period * forgiven };
        tally
    }

    fn edit(&mut self, key: Key, now: Instant, edit: impl FnOnce(&mut Tally)) {
        let mut tally = self.get(key, now);
        edit(&mut tally);
        if tally.failures + tally.checking > 0 || tally.familiar.is_some() {
            self.0.insert(key, tally);
        } else {
            self.0.remove(&key);
        }
        if self.0.len() > MAX_TALLIES {
            self.make_room(now);
        }
    }

    /// The least guessed-at go first, so that a flood of names cannot wipe the record of a target.
    fn make_room(&mut self, now: Instant) {
        let weigh = |&key: &Key| {
            let tally = self.get(key, now);
            ((tally.checking > 0, tally.failures + 2 * u32::from(tally.familiar.is_some())), key)
        };
        let mut ranked: Vec<_> = self.0.keys().map(weigh).collect();
        ranked.sort_unstable_by_key(|&(weight, _)| weight);
        for (_, key) in ranked.iter().take(MAX_TALLIES / 4) {
            self.0.remove(key);
        }
    }
}

#[derive(Default)]
pub(super) struct Throttle {
    tallies: Mutex<Tallies>,
    hasher: RandomState,
    finished: Notify,
}

/// Leave to check one password. Dropping it counts a failure, so hanging up early gains nothing.
pub(super) struct Turn<'a> {
    throttle: &'a Throttle,
    keys: [Key; 3],
    spelling: u64,
    pub suspicion: u32,
    pub is_from_a_sprayer: bool,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Wrong,
    Right,
    Unchecked,
}

/// One subscriber holds a whole IPv6 /64.
pub(super) fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        other => other,
    }
}

impl Throttle {
    /// Or how long to stay away. `known_at` is the provider at which this browser has logged in under this very name.
    pub async fn turn(&self, name: &str, source: IpAddr, known_at: Option<&str>) -> Result<Turn<'_>, Duration> {
        // Directories take many spellings for one name.
        let folded = ComposingNormalizerBorrowed::new_nfkc().normalize(name).to_uppercase().to_lowercase();
        let account = self.hasher.hash_one(folded.replace(|character: char| !character.is_alphanumeric(), ""));
        let spelling = self.hasher.hash_one(name);
        let pair = match known_at {
            Some(provider) => Key::Pair(self.hasher.hash_one((provider, name)), None),
            None => Key::Pair(account, Some(network(source))),
        };
        let keys = [pair, Key::Account(account), Key::Source(network(source))];
        let arrived = Instant::now();
        loop {
            let (finished, now) = (self.finished.notified(), Instant::now());
            let (wait, has_failed) = {
                let mut tallies = self.tallies();
                let [pair, account, source] = keys.map(|key| tallies.get(key, now));
                let is_familiar = known_at.is_some() || pair.familiar == Some(spelling);
                let is_from_a_sprayer = source.failures >= SPRAYING && !is_familiar;
                let wait = pair.wait(if is_from_a_sprayer { &PAIR_WHILE_SPRAYING } else { &PAIR }, now);
                match wait.or_else(|| account.wait(&ACCOUNT, now).filter(|_| !is_familiar)) {
                    Some(wait) => (wait, pair.failures > 0),
                    None => {
                        keys.into_iter().for_each(|key| tallies.edit(key, now, |tally| tally.checking += 1));
                        let is_noisy = source.failures + source.checking >= NOISY && !is_familiar;
                        let suspicion = pair.failures + NOISY * u32::from(is_noisy);
                        return Ok(Turn {
                            throttle: self,
                            keys,
                            spelling,
                            suspicion,
                            is_from_a_sprayer,
                            outcome: Outcome::Wrong,
                        });
                    }
                }
            };
            match wait {
                Wait::Until(turn) if turn > arrived + PATIENCE => return Err(turn - now),
                Wait::Until(turn) => tokio::time::sleep_until(turn).await,
                Wait::ForOthers => {
                    let deadline = arrived + if has_failed { PATIENCE } else { PATIENCE_IN_A_BURST };
                    timeout_at(deadline, finished).await.map_err(|_| PATIENCE)?;
                }
            }
        }
    }

    fn tallies(&self) -> MutexGuard<'_, Tallies> {
        self.tallies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let (mut tallies, now) = (self.throttle.tallies(), Instant::now());
        for key in self.keys {
            tallies.edit(key, now, |tally| {
                tally.checking = tally.checking.saturating_sub(1);
                // A success forgives nothing: a robot that logs in often would otherwise clear the way for a neighbour.
                if self.outcome == Outcome::Right && matches!(key, Key::Pair(..)) {
                    tally.familiar = Some(self.spelling);
                }
                if self.outcome == Outcome::Wrong {
                    (tally.failures, tally.last_failure) = ((tally.failures + 1).min(key.memory().0), now);
                }
            });
        }
        self.throttle.finished.notify_waiters();
    }
}

#[cfg(test)]
mod tests;
