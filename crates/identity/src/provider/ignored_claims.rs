//! The Groups that a provider has lately claimed but does not own. Status reports them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::Instant;

const MAX_GROUPS: usize = 20;
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// Each Group has the time of its latest claim.
#[derive(Default)]
pub(crate) struct IgnoredClaims(Mutex<BTreeMap<String, Instant>>);

impl IgnoredClaims {
    pub fn add(&self, group: &str) {
        let mut claims = self.claims();
        if claims.len() < MAX_GROUPS || claims.contains_key(group) {
            claims.insert(group.to_owned(), Instant::now());
        }
    }

    /// Forgets the claims that are old or would no longer be ignored, and returns the Groups of the others.
    pub fn current(&self, is_still_ignored: impl Fn(&str) -> bool) -> Vec<String> {
        let mut claims = self.claims();
        claims.retain(|group, claimed_at| claimed_at.elapsed() < LIFETIME && is_still_ignored(group));
        claims.keys().cloned().collect()
    }

    fn claims(&self) -> MutexGuard<'_, BTreeMap<String, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
