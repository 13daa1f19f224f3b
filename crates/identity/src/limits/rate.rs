//! Token buckets.

use crate::error::{Error, Limit};
use governor::Quota;
use governor::middleware::NoOpMiddleware;
use governor::state::keyed::DefaultKeyedStateStore;
use governor::state::{InMemoryState, NotKeyed};
use std::num::NonZeroU32;
use std::time::Instant;

/// Beyond this many keys, those whose bucket is full again are forgotten.
const MAX_IDLE_KEYS: usize = 1024;

struct TokioClock;

impl governor::clock::Clock for TokioClock {
    type Instant = Instant;

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}

type Governor<Key, State> = governor::RateLimiter<Key, State, TokioClock, NoOpMiddleware<Instant>>;

pub(crate) struct RateLimiter(Governor<NotKeyed, InMemoryState>);

impl RateLimiter {
    pub fn new(per_second: NonZeroU32, burst: NonZeroU32) -> Self {
        Self(Governor::direct_with_clock(Quota::per_second(per_second).allow_burst(burst), TokioClock))
    }

    pub fn try_acquire(&self) -> bool {
        self.0.check().is_ok()
    }
}

/// Each key, such as a user or an address, has a bucket of its own.
pub(crate) struct KeyedRateLimiter(Governor<String, DefaultKeyedStateStore<String>>);

impl KeyedRateLimiter {
    pub fn new(per_second: NonZeroU32, burst: NonZeroU32) -> Self {
        Self::with_quota(Quota::per_second(per_second).allow_burst(burst))
    }

    pub fn per_minute(per_minute: NonZeroU32, burst: NonZeroU32) -> Self {
        Self::with_quota(Quota::per_minute(per_minute).allow_burst(burst))
    }

    fn with_quota(quota: Quota) -> Self {
        Self(Governor::new(quota, DefaultKeyedStateStore::default(), TokioClock))
    }

    /// Like [`Self::try_acquire`], with the error that names `limit`.
    pub fn require(&self, key: &String, limit: Limit) -> Result<(), Error> {
        if self.try_acquire(key) { Ok(()) } else { Err(Error::RateLimited { limit, wait: std::time::Duration::ZERO }) }
    }

    pub fn try_acquire(&self, key: &String) -> bool {
        if self.0.len() > MAX_IDLE_KEYS {
            self.0.retain_recent();
        }
        self.0.check_key(key).is_ok()
    }
}
