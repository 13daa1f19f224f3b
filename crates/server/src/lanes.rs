//! Lets work on one name take turns within a replica, so that a burst neither races itself nor crowds out others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Each name has `WIDTH` turns at once.
#[derive(Default)]
pub(crate) struct Lanes<const WIDTH: usize = 1>(Mutex<HashMap<String, Weak<Semaphore>>>);

/// Lasts until it is dropped.
#[must_use]
pub(crate) struct Turn(#[expect(dead_code, reason = "held until it is dropped")] Option<OwnedSemaphorePermit>);

impl<const WIDTH: usize> Lanes<WIDTH> {
    pub async fn turn(&self, name: &str) -> Turn {
        let lane = {
            let mut lanes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            lanes.retain(|_, lane| lane.strong_count() > 0);
            let lane = lanes.get(name).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(WIDTH)));
            lanes.insert(name.to_owned(), Arc::downgrade(&lane));
            lane
        };
        // No lane is ever closed.
        Turn(lane.acquire_owned().await.ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[tokio::test]
    async fn a_full_lane_holds_up_only_its_own_name() {
        let lanes = Lanes::<2>::default();
        let (first, _second) = (lanes.turn("a").await, lanes.turn("a").await);
        assert!(lanes.turn("a").now_or_never().is_none() && lanes.turn("b").now_or_never().is_some());
        drop(first);
        assert!(lanes.turn("a").now_or_never().is_some());
    }
}
