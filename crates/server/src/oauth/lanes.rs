//! Lets work on one name take turns within a replica, so that a burst does not race against itself in the cluster.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tokio::sync::{Mutex as Lane, OwnedMutexGuard};

#[derive(Default)]
pub(super) struct Lanes(Mutex<HashMap<String, Weak<Lane<()>>>>);

impl Lanes {
    pub async fn turn(&self, name: &str) -> OwnedMutexGuard<()> {
        let lane = {
            let mut lanes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            lanes.retain(|_, lane| lane.strong_count() > 0);
            let lane = lanes.get(name).and_then(Weak::upgrade).unwrap_or_default();
            lanes.insert(name.to_owned(), Arc::downgrade(&lane));
            lane
        };
        lane.lock_owned().await
    }
}
