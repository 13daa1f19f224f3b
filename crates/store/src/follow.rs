//! Feeds the index, and proves without a write that it is current.
//!
//! A silent watch may be idle, dead, or served from a cache that has stalled. So each short watch is preceded by a
//! consistent read of the cluster's revision, and the index counts as current as of that read only once it has reached
//! that revision. At rest it gets there by the bookmark that kube-apiserver sends before it ends a watch.

use crate::record::{Record, revision};
use crate::{Error, Index, Store, cluster};
use futures::StreamExt;
use kube::core::WatchEvent;
use std::pin::pin;
use std::sync::PoisonError;
use std::time::{Duration, Instant};
use tokio::time::timeout;

const WATCH_SECONDS: u32 = 3;
const WATCH_DEADLINE: Duration = Duration::from_secs(5);
/// A read that ends within this leaves its connection to the watch, and so has just refreshed that API server's cache.
const READ_HEAD_START: Duration = Duration::from_millis(200);
/// When watches have proven nothing for this long, a full list does, well before the staleness bound.
const LIST_AFTER: Duration = Duration::from_secs(9);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

impl Store {
    pub(crate) async fn follow(&self) {
        // The end of the last list, since a list that was slow must still be followed by a watch.
        let mut listed: Option<Instant> = None;
        let mut failing = false;
        loop {
            let started = Instant::now();
            let is_old = |at: Option<Instant>| at.is_none_or(|at| at.elapsed() > LIST_AFTER);
            let must_list =
                listed.is_none() || (is_old(listed) && is_old(self.edit_index(|index| index.current_as_of)));
            let outcome = if must_list { self.list().await } else { self.watch_once().await };
            match &outcome {
                Ok(()) if failing => tracing::info!("the index is being fed again"),
                Err(Error::WatchExpired) => tracing::info!("the watch has expired; listing records again"),
                Err(error) if !failing => tracing::warn!(%error, "the index is not being fed"),
                _ => {}
            }
            failing = !matches!(outcome, Ok(()) | Err(Error::WatchExpired));
            match outcome {
                Ok(()) if must_list => {
                    listed = Some(Instant::now());
                    continue;
                }
                Err(Error::WatchExpired) => listed = None,
                _ => {}
            }
            tokio::time::sleep_until((started + RETRY_PAUSE).into()).await;
        }
    }

    async fn list(&self) -> Result<(), Error> {
        let (started, mut listed) = (Instant::now(), Index::default());
        let absorb = |revision, records: Vec<Record>| {
            listed.listed_at = revision;
            records.into_iter().for_each(|record| listed.absorb(&record, false));
            Ok::<_, Error>(())
        };
        self.cluster.pages(absorb).await?;
        tracing::debug!(revision = listed.listed_at, "listed all records");
        self.edit_index(|index| index.adopt(listed, started));
        Ok(())
    }

    async fn watch_once(&self) -> Result<(), Error> {
        let (started, from) = (Instant::now(), *self.revision.borrow());
        let mut read = pin!(async {
            let current = self.cluster.current_revision().await?;
            // After etcd is restored from a backup, a watch from our revision would wait in silence.
            if current < from {
                self.edit_index(|index| index.current_as_of = None);
                return Err(Error::WatchExpired);
            }
            self.edit_index(|index| index.expect(current, started));
            Ok(())
        });
        let early = timeout(READ_HEAD_START, &mut read).await.ok();
        let rest_of_read = async { if let Some(outcome) = early { outcome } else { read.await } };
        let both = timeout(WATCH_DEADLINE, async { tokio::try_join!(rest_of_read, self.drain(from)) }).await;
        both.map_err(|_| Error::Cluster("it did not end a watch on time".to_owned()))?.map(drop)
    }

    async fn drain(&self, from: u64) -> Result<(), Error> {
        let mut events = self.cluster.watch(from, WATCH_SECONDS).await?;
        while let Some(event) = events.next().await {
            match event? {
                WatchEvent::Added(record) | WatchEvent::Modified(record) => {
                    self.edit_index(|index| index.absorb(&record, false))
                }
                WatchEvent::Deleted(record) => self.edit_index(|index| index.absorb(&record, true)),
                WatchEvent::Bookmark(bookmark) => {
                    self.edit_index(|index| index.advance(revision(&bookmark.metadata.resource_version)))
                }
                WatchEvent::Error(status) => return Err(cluster::classify(kube::Error::Api(status))),
            }
        }
        Ok(())
    }

    fn edit_index<T>(&self, edit: impl FnOnce(&mut Index) -> T) -> T {
        let mut index = self.index.write().unwrap_or_else(PoisonError::into_inner);
        let (result, revision) = (edit(&mut index), index.revision);
        drop(index);
        self.revision.send_replace(revision);
        result
    }
}
