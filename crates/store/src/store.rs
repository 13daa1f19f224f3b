//! One replica's view of the records: reads from the index, and writes to the backend.

use crate::backend::Backend;
use crate::error::Error;
use crate::index::Index;
use crate::index_lock::{IndexGuard, IndexLock};
use crate::record;
use crate::records::Records;
use crate::watcher::Watcher;
use portcullis_api::{Kind, Object, Resource};
use portcullis_clock::Clock;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

/// An index that has not been shown to be current for this long answers nothing.
const STALENESS_BOUND: Duration = Duration::from_secs(15);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);
/// Pruning trims a user's tokens, but takes time. This bounds what one person can pile up meanwhile.
const MAX_TOKEN_RECORDS_PER_USER: usize = 5000;

/// The reads and writes are those of [`Records`], which says when each fails.
pub struct Store {
    records: Records,
    watcher: Watcher,
}

impl Store {
    /// The store answers nothing until [`Store::run`] has filled the index.
    pub fn new(backend: Arc<dyn Backend>, clock: Clock) -> Self {
        let index = Arc::<IndexLock>::default();
        let mut records = Records::new(backend, clock);
        records.index = Some(index.clone());
        Self { watcher: Watcher::new(records.clone(), index), records }
    }

    /// Keeps the index current. Never returns.
    pub async fn run(&self) {
        self.watcher.run().await;
    }

    /// The index, if it is known to be current. Do not hold it across an `await`.
    pub fn index(&self) -> Result<IndexGuard<'_>, Error> {
        let index = self.last_known_index();
        let is_current = index.current_as_of.is_some_and(|at| at.elapsed() < STALENESS_BOUND);
        if is_current { Ok(index) } else { Err(Error::Stale) }
    }

    /// The index, however old it is. Use it only to find reasons to refuse.
    pub fn last_known_index(&self) -> IndexGuard<'_> {
        self.watcher.index()
    }

    /// Signals each time that the index has taken in a change.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.watcher.revision.subscribe()
    }

    /// Ends every watch of the index, and lets none resume from a revision so far. Their clients then list again.
    pub fn expire_watches(&self) {
        self.watcher.edit_index(Index::forget_history);
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    pub async fn fetch_object(&self, kind: Kind, name: &str) -> Result<Option<Object>, Error> {
        self.records.fetch_object(kind, name).await
    }

    pub async fn fetch<R: Resource>(&self, name: &str) -> Result<Option<Arc<R>>, Error> {
        self.records.fetch(name).await
    }

    pub async fn create(&self, object: impl Into<Object>) -> Result<Object, Error> {
        let object = object.into();
        if let Object::OAuthAccessToken(token) = &object {
            require_room_for_token(&*self.index()?, &token.user_name)?;
        }
        self.records.create(object).await
    }

    pub async fn update(&self, object: impl Into<Object>) -> Result<Object, Error> {
        self.records.update(object).await
    }

    pub async fn delete(&self, object: &Object) -> Result<(), Error> {
        self.records.delete(object).await
    }

    pub async fn revoke(&self, object: &Object) -> Result<bool, Error> {
        self.records.revoke(object).await
    }

    /// Waits a few seconds at most for the index to reach `revision`, and returns whether it did.
    pub async fn wait_for_revision(&self, revision: u64) -> bool {
        self.wait_until(|index| index.revision() >= revision).await
    }

    /// Waits for the index to show an object that was just written, so that the writer's next read does too.
    pub async fn wait_for_write(&self, written: &Object) -> bool {
        self.wait_for_revision(record::revision(&written.meta().resource_version)).await
    }

    /// Waits for the index to show that an object has been deleted.
    pub async fn wait_for_deletion(&self, deleted: &Object) -> bool {
        let meta = deleted.meta();
        let is_gone = |index: &Index| {
            index.revision() >= record::revision(&meta.resource_version)
                && index.object(deleted.kind(), &meta.name).is_none_or(|found| found.meta().uid != meta.uid)
        };
        self.wait_until(is_gone).await
    }

    async fn wait_until(&self, condition: impl Fn(&Index) -> bool) -> bool {
        let mut changes = self.changes();
        let waiting = async {
            while !self.index().is_ok_and(|index| condition(&index)) {
                changes.changed().await?;
            }
            Ok::<_, watch::error::RecvError>(())
        };
        matches!(tokio::time::timeout(CATCH_UP_TIMEOUT, waiting).await, Ok(Ok(())))
    }
}

fn require_room_for_token(index: &Index, user: &str) -> Result<(), Error> {
    if index.token_record_count(user) < MAX_TOKEN_RECORDS_PER_USER { Ok(()) } else { Err(Error::TooManyTokens) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{FaultyBackend, MemoryBackend, token};
    use portcullis_api::meta::ObjectMeta;
    use portcullis_api::user::Group;
    use serde_json::json;
    use tokio::time::sleep;

    #[test]
    fn logging_out_makes_no_room_for_a_flood_of_logins_and_others_are_unaffected() {
        let mut index = Index::default();
        for count in 0..MAX_TOKEN_RECORDS_PER_USER {
            assert!(require_room_for_token(&index, "alice").is_ok());
            index.put_tombstone(token(&count.to_string(), 0, json!({})));
        }
        assert!(matches!(require_room_for_token(&index, "alice"), Err(Error::TooManyTokens)));
        assert!(require_room_for_token(&index, "bob").is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn an_index_that_may_be_stale_answers_nothing_and_recovers_by_itself() {
        let backend = Arc::new(FaultyBackend::new(Arc::new(MemoryBackend::default())));
        let store = Arc::new(Store::new(backend.clone(), Clock::system()));
        assert!(matches!(store.index(), Err(Error::Stale)));
        let running = store.clone();
        tokio::spawn(async move { running.run().await });
        sleep(10 * STALENESS_BOUND).await;
        assert!(store.index().is_ok(), "an idle index must stay current");

        backend.set_down(true);
        sleep(STALENESS_BOUND).await;
        assert!(matches!(store.index(), Err(Error::Stale)));
        backend.set_down(false);
        sleep(Duration::from_secs(1)).await;
        assert!(store.index().is_ok());
    }

    /// So it is on Kubernetes 1.30 if etcd sends no progress notices: reads see etcd, and watches lag behind it.
    #[tokio::test(start_paused = true)]
    async fn lists_keep_an_index_current_whose_watches_never_reach_the_clusters_revision() {
        let backend = Arc::new(FaultyBackend::new(Arc::new(MemoryBackend::default())));
        let store = Arc::new(Store::new(backend.clone(), Clock::system()));
        let running = store.clone();
        tokio::spawn(async move { running.run().await });
        backend.set_lagging(true);
        for second in 1..=60 {
            let group = Group { metadata: ObjectMeta::named(format!("group{second}")), ..Group::default() };
            store.records().create(group).await.unwrap();
            sleep(Duration::from_secs(1)).await;
            assert!(store.index().is_ok(), "stale after {second} s");
        }
        assert!(store.index().unwrap().object(Kind::Group, "group45").is_some());
    }
}
