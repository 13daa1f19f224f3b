//! Answers from kube-apiserver that may be reused for a moment.

use moka::sync::Cache;
use std::time::Duration;

const LIFETIME: Duration = Duration::from_secs(5);
const MAX_ENTRIES: u64 = 4096;

/// A full cache evicts entries, so it is only for what can be asked for again. Never keep a count in it.
pub fn short_lived_cache<V: Clone + Send + Sync + 'static>() -> Cache<String, V> {
    Cache::builder().time_to_live(LIFETIME).max_capacity(MAX_ENTRIES).build()
}
