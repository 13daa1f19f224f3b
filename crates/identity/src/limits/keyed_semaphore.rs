//! Bounds the work on any one name, so that a burst neither races itself nor crowds out others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Each key has `PERMITS` permits. With one, this is a lock for each key.
#[derive(Default)]
pub struct KeyedSemaphore<const PERMITS: usize = 1>(Mutex<HashMap<String, Weak<Semaphore>>>);

#[must_use]
pub struct Permit(#[expect(dead_code, reason = "held until it is dropped")] Option<OwnedSemaphorePermit>);

impl<const PERMITS: usize> KeyedSemaphore<PERMITS> {
    pub async fn acquire(&self, key: &str) -> Permit {
        // Acquiring fails only if a semaphore is closed, and none ever is.
        Permit(self.semaphore(key).acquire_owned().await.ok())
    }

    fn semaphore(&self, key: &str) -> Arc<Semaphore> {
        let mut semaphores = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
        let existing = semaphores.get(key).and_then(Weak::upgrade);
        let semaphore = existing.unwrap_or_else(|| Arc::new(Semaphore::new(PERMITS)));
        semaphores.insert(key.to_owned(), Arc::downgrade(&semaphore));
        semaphore
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[tokio::test]
    async fn a_key_without_permits_holds_up_no_other_key() {
        let semaphore = KeyedSemaphore::<2>::default();
        let first = semaphore.acquire("a").await;
        let _second = semaphore.acquire("a").await;
        assert!(semaphore.acquire("a").now_or_never().is_none());
        assert!(semaphore.acquire("b").now_or_never().is_some());
        drop(first);
        assert!(semaphore.acquire("a").now_or_never().is_some());
    }
}
