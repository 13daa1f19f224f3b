//! The one source of the current time. `clippy.toml` bans reading the system's clock anywhere else.
//!
//! A program makes one [`Clock`] where it starts and passes it down. A pure function takes a [`Timestamp`] instead.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

use jiff::Timestamp;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The system's clock, or one that a test moves with a [`ManualClock`].
#[derive(Clone, Debug)]
pub struct Clock(Option<ManualClock>);

impl Clock {
    pub const fn system() -> Self {
        Self(None)
    }

    /// The time of day, for anything that is stored or that another process must agree on.
    #[expect(clippy::disallowed_methods, reason = "this is the one place that reads the system's clock")]
    pub fn now(&self) -> Timestamp {
        match &self.0 {
            Some(manual) => manual.reading().timestamp,
            None => Timestamp::now(),
        }
    }

    /// Monotonic time, for intervals that must not jump when somebody sets the system's clock.
    pub fn instant(&self) -> Instant {
        match &self.0 {
            Some(manual) => manual.reading().instant,
            None => Instant::now(),
        }
    }
}

/// Stands still until it is advanced. Every [`Clock`] made from it shows the same time.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Mutex<Reading>>);

#[derive(Debug)]
struct Reading {
    timestamp: Timestamp,
    instant: Instant,
}

impl ManualClock {
    pub fn starting_at(timestamp: Timestamp) -> Self {
        Self(Arc::new(Mutex::new(Reading { timestamp, instant: Instant::now() })))
    }

    pub fn clock(&self) -> Clock {
        Clock(Some(self.clone()))
    }

    pub fn advance(&self, duration: Duration) {
        let mut reading = self.reading();
        reading.timestamp += duration;
        reading.instant += duration;
    }

    fn reading(&self) -> MutexGuard<'_, Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manual_clock_moves_only_when_it_is_advanced() {
        let manual = ManualClock::starting_at(Timestamp::UNIX_EPOCH);
        let clock = manual.clock();
        let start = clock.instant();
        assert_eq!(clock.now(), Timestamp::UNIX_EPOCH);

        manual.advance(Duration::from_secs(90));
        assert_eq!(clock.now().as_second(), 90);
        assert_eq!(clock.instant() - start, Duration::from_secs(90));
    }
}
