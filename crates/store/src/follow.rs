//! Feeds the index, and proves without a write that it is current.
//!
//! A silent watch may be idle or dead. So each watch is short, and the index counts as current as of a watch's start
//! only if the API server could read from etcd then, and ended that watch cleanly with nothing left to send.

use crate::record::revision;
use crate::{Error, Index, Store, cluster};
use futures::StreamExt;
use kube::core::WatchEvent;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

const WATCH_SECONDS: u32 = 3;
const WATCH_DEADLINE: Duration = Duration::from_secs(5);
/// A watch that ends after this much silence had no backlog.
const QUIET: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

impl Store {
    pub(crate) async fn follow(&self) {
        let (mut must_list, mut failing) = (true, false);
        loop {
            let started = Instant::now();
            let outcome = if must_list { self.list().await } else { self.watch_once().await };
            match &outcome {
                Ok(()) if failing => tracing::info!("the index is being fed again"),
                Err(Error::WatchExpired) => tracing::info!("the watch has expired; listing records again"),
                Err(error) if !failing => tracing::warn!(%error, "the index is not being fed"),
                _ => {}
            }
            failing = !matches!(outcome, Ok(()) | Err(Error::WatchExpired));
            let just_listed = must_list && outcome.is_ok();
            must_list = matches!(outcome, Err(Error::WatchExpired)) || (must_list && failing);
            if !just_listed {
                tokio::time::sleep_until((started + RETRY_PAUSE).into()).await;
            }
        }
    }

    async fn list(&self) -> Result<(), Error> {
        let mut index = Index::default();
        index.current_as_of = Some(Instant::now());
        let mut continue_from = String::new();
        loop {
            let page = self.cluster.page(&continue_from).await?;
            index.listed_at = revision(&page.metadata.resource_version);
            page.items.iter().for_each(|record| index.absorb(record, false));
            continue_from = page.metadata.r#continue;
            if continue_from.is_empty() {
                index.revision = index.listed_at;
                self.edit_index(|current| *current = index);
                return Ok(());
            }
        }
    }

    async fn watch_once(&self) -> Result<(), Error> {
        let (started, from) = (Instant::now(), *self.revision.borrow());
        let both = async { tokio::join!(self.cluster.current_revision(), self.drain(from)) };
        let (current, caught_up) = tokio::time::timeout(WATCH_DEADLINE, both)
            .await
            .map_err(|_| Error::Cluster("it did not end a watch on time".to_owned()))?;
        let caught_up = caught_up?;
        // After etcd is restored from a backup, a watch from our revision would wait in silence.
        if current? < from {
            self.edit_index(|index| index.current_as_of = None);
            return Err(Error::WatchExpired);
        }
        if caught_up {
            self.edit_index(|index| index.current_as_of = Some(started));
        }
        Ok(())
    }

    /// Whether the watch reached the present.
    async fn drain(&self, from: u64) -> Result<bool, Error> {
        let mut events = self.cluster.watch(from, WATCH_SECONDS).await?;
        let (mut last_event, mut saw_bookmark) = (Instant::now(), false);
        while let Some(event) = events.next().await {
            match event? {
                WatchEvent::Added(record) | WatchEvent::Modified(record) => {
                    self.edit_index(|index| index.absorb(&record, false));
                }
                WatchEvent::Deleted(record) => self.edit_index(|index| index.absorb(&record, true)),
                WatchEvent::Bookmark(bookmark) => {
                    saw_bookmark = true;
                    let reached = revision(&bookmark.metadata.resource_version);
                    self.edit_index(|index| index.revision = index.revision.max(reached));
                }
                WatchEvent::Error(status) => return Err(cluster::classify(kube::Error::Api(status))),
            }
            last_event = Instant::now();
        }
        Ok(saw_bookmark || last_event.elapsed() >= QUIET)
    }

    fn edit_index(&self, edit: impl FnOnce(&mut Index)) {
        let mut index = self.index.write().unwrap_or_else(PoisonError::into_inner);
        edit(&mut index);
        let revision = index.revision;
        drop(index);
        self.revision.send_replace(revision);
    }
}
