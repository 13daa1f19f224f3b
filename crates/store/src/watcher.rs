//! Feeds the index, and proves without a write that it is current.
//!
//! A silent watch may be idle, dead, or served from a cache that has stalled. So each short watch is preceded by a
//! consistent read of the backend's revision, and the index counts as current as of that read only once it has reached
//! that revision. At rest it gets there by the bookmark that kube-apiserver sends before it ends a watch.

use crate::backend::WatchEvent;
use crate::error::Error;
use crate::index::Index;
use crate::index_lock::{IndexGuard, IndexLock};
use crate::records::Records;
use futures::StreamExt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

const WATCH_DURATION: Duration = Duration::from_secs(3);
const WATCH_DEADLINE: Duration = Duration::from_secs(5);
/// A read that ends within this leaves its connection to the watch, and so has just refreshed that API server's cache.
const READ_HEAD_START: Duration = Duration::from_millis(200);
/// When watches have proven nothing for this long, everything is listed again, well before the staleness bound.
const LIST_AFTER: Duration = Duration::from_secs(9);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(crate) struct Watcher {
    records: Records,
    index: Arc<IndexLock>,
    /// The index's revision, for those who wait on it.
    pub revision: watch::Sender<u64>,
}

impl Watcher {
    pub fn new(records: Records, index: Arc<IndexLock>) -> Self {
        Self { records, index, revision: watch::Sender::new(0) }
    }

    pub fn index(&self) -> IndexGuard<'_> {
        self.index.read()
    }

    /// Never returns.
    pub async fn run(&self) {
        // This is when the last list ended, because even a slow list must be followed by a watch.
        let mut listed_at: Option<Instant> = None;
        let mut was_failing = false;
        loop {
            let started = Instant::now();
            let is_old = |at: Option<Instant>| at.is_none_or(|at| at.elapsed() > LIST_AFTER);
            let must_list = listed_at.is_none() || (is_old(listed_at) && is_old(self.index().current_as_of));
            let outcome = if must_list { self.list().await } else { self.watch_once().await };
            match &outcome {
                Ok(()) if was_failing => tracing::info!("the index is being fed again"),
                Err(Error::WatchExpired) => tracing::info!("the watch has expired; listing records again"),
                Err(error) if !was_failing => tracing::warn!(%error, "the index is not being fed"),
                _ => {}
            }
            was_failing = !matches!(outcome, Ok(()) | Err(Error::WatchExpired));
            match outcome {
                Ok(()) if must_list => {
                    listed_at = Some(Instant::now());
                    continue;
                }
                Err(Error::WatchExpired) => listed_at = None,
                _ => {}
            }
            sleep_until(started + RETRY_PAUSE).await;
        }
    }

    async fn list(&self) -> Result<(), Error> {
        let started = Instant::now();
        let mut listed = Index::default();
        let listing = self.records.each_record(|revision, record| {
            listed.listed_at = revision;
            listed.insert(record);
            Ok::<_, Error>(())
        });
        listed.listed_at = listing.await?;
        tracing::debug!(revision = listed.listed_at, "listed all records");
        self.edit_index(|index| index.replace_with(listed, started));
        Ok(())
    }

    async fn watch_once(&self) -> Result<(), Error> {
        let from = *self.revision.borrow();
        let mut read = pin!(self.expect_current_revision(from));
        let early_outcome = timeout(READ_HEAD_START, &mut read).await;
        let rest_of_read = async {
            match early_outcome {
                Ok(outcome) => outcome,
                Err(_) => read.await,
            }
        };
        let both = async { tokio::try_join!(rest_of_read, self.apply_events(from)) };
        match timeout(WATCH_DEADLINE, both).await {
            Ok(outcome) => outcome.map(drop),
            Err(_) => Err(Error::Cluster("it did not end a watch on time".to_owned())),
        }
    }

    async fn expect_current_revision(&self, index_revision: u64) -> Result<(), Error> {
        let started = Instant::now();
        let current = self.records.backend.current_revision().await?;
        // After etcd is restored from a backup, a watch from our revision would wait in silence.
        if current < index_revision {
            self.edit_index(|index| index.current_as_of = None);
            return Err(Error::WatchExpired);
        }
        self.edit_index(|index| index.expect(current, started));
        Ok(())
    }

    async fn apply_events(&self, from: u64) -> Result<(), Error> {
        let mut events = self.records.backend.watch(from, WATCH_DURATION).await?;
        while let Some(event) = events.next().await {
            match event? {
                WatchEvent::Written(record) => self.edit_index(|index| index.insert(&record)),
                WatchEvent::Deleted(record) => self.edit_index(|index| index.remove(&record)),
                WatchEvent::Bookmark(revision) => self.edit_index(|index| index.advance(revision)),
            }
        }
        Ok(())
    }

    pub fn edit_index(&self, edit: impl FnOnce(&mut Index)) {
        let mut index = self.index.write();
        edit(&mut index);
        let revision = index.revision();
        drop(index);
        self.revision.send_replace(revision);
    }
}
