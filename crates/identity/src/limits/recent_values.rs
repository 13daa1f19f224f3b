//! Counts that protect something. Unlike a cache's entries, they are never evicted to make room.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use tokio::time::Instant;

const LIFETIME: Duration = Duration::from_secs(5);

/// A value is forgotten five seconds after it was last written, and never sooner. Memory is bounded by the number of
/// requests that a replica can serve in twice that time.
pub(crate) struct RecentValues<K, V>(Mutex<State<K, V>>);

struct State<K, V> {
    /// Each value has the time at which it was written.
    values: HashMap<K, (Instant, V)>,
    pruned_at: Instant,
}

impl<K, V> Default for RecentValues<K, V> {
    fn default() -> Self {
        Self(Mutex::new(State { values: HashMap::new(), pruned_at: Instant::now() }))
    }
}

impl<K: Hash + Eq, V: Copy> RecentValues<K, V> {
    /// Stores what `change` makes of the value, in one atomic step, and returns the result.
    pub fn update(&self, key: K, change: impl FnOnce(Option<V>) -> V) -> V {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        if now - state.pruned_at >= LIFETIME {
            state.values.retain(|_, (written, _)| now - *written < LIFETIME);
            state.values.shrink_to_fit();
            state.pruned_at = now;
        }
        let earlier = state.values.get(&key).filter(|(written, _)| now - *written < LIFETIME);
        let value = change(earlier.map(|(_, value)| *value));
        state.values.insert(key, (now, value));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_count_outlasts_a_flood_of_other_keys_and_ends_only_with_time() {
        let counts = RecentValues::<u32, u32>::default();
        let add_one = |key| counts.update(key, |count| count.unwrap_or(0) + 1);
        assert_eq!(add_one(0), 1);
        for round in 1..=10 {
            for other in 0..1000 {
                add_one(1000 * round + other);
            }
            assert_eq!(add_one(0), round + 1);
        }
        tokio::time::sleep(LIFETIME).await;
        assert_eq!(add_one(0), 1);
        assert_eq!(counts.0.lock().unwrap().values.len(), 1);
    }
}
