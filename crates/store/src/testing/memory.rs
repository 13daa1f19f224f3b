//! A backend in memory that behaves as kube-apiserver does with a custom resource.

use crate::backend::{Backend, Page, Pending, WatchEvent, WatchStream};
use crate::error::Error;
use crate::record::Record;
use futures::{StreamExt, stream};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::yield_now;
use tokio::time::{Instant, timeout_at};

/// A cluster has a history before its first record, and watches cannot start there.
const FIRST_REVISION: u64 = 100;

/// Every request yields to the scheduler first, so that concurrent requests interleave as they would over a network.
#[derive(Default)]
pub struct MemoryBackend(watch::Sender<State>);

#[derive(Default)]
struct State {
    records: BTreeMap<String, Record>,
    /// Every change, oldest first. The first has the revision after [`FIRST_REVISION`].
    events: Vec<WatchEvent>,
}

impl State {
    fn revision(&self) -> u64 {
        FIRST_REVISION + self.events.len() as u64
    }

    fn event_after(&self, revision: u64) -> Option<&WatchEvent> {
        self.events.get((revision - FIRST_REVISION) as usize)
    }

    fn with_next_revision(&self, record: &Record) -> Record {
        let mut record = record.clone();
        record.metadata.resource_version = (self.revision() + 1).to_string();
        record
    }

    fn write(&mut self, record: &Record) -> Record {
        let record = self.with_next_revision(record);
        self.records.insert(record.metadata.name.clone(), record.clone());
        self.events.push(WatchEvent::Written(record.clone()));
        record
    }

    fn at_version(&self, name: &str, resource_version: &str) -> Result<&Record, Error> {
        let stored = self.records.get(name).ok_or(Error::NotFound)?;
        if stored.metadata.resource_version == resource_version { Ok(stored) } else { Err(Error::Conflict) }
    }
}

impl MemoryBackend {
    /// How many changes have been stored.
    pub fn write_count(&self) -> usize {
        self.0.borrow().events.len()
    }

    /// The size of all the records that have been written.
    pub fn bytes_written(&self) -> usize {
        let size = |event: &WatchEvent| match event {
            WatchEvent::Written(record) => serde_json::to_string(record).unwrap().len(),
            WatchEvent::Deleted(_) | WatchEvent::Bookmark(_) => 0,
        };
        self.0.borrow().events.iter().map(size).sum()
    }

    async fn edit<T>(&self, edit: impl FnOnce(&mut State) -> Result<T, Error>) -> Result<T, Error> {
        yield_now().await;
        let mut outcome = None;
        self.0.send_modify(|state| outcome = Some(edit(state)));
        outcome.unwrap()
    }

    async fn read<T>(&self, read: impl FnOnce(&State) -> T) -> Result<T, Error> {
        yield_now().await;
        Ok(read(&self.0.borrow()))
    }
}

impl Backend for MemoryBackend {
    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Record>> {
        Box::pin(self.read(|state| state.records.get(name).cloned()))
    }

    fn create<'a>(&'a self, record: &'a Record) -> Pending<'a, Record> {
        Box::pin(self.edit(|state| {
            if state.records.contains_key(&record.metadata.name) {
                return Err(Error::AlreadyExists);
            }
            Ok(state.write(record))
        }))
    }

    fn replace<'a>(&'a self, record: &'a Record) -> Pending<'a, Record> {
        Box::pin(self.edit(|state| {
            if record.metadata.resource_version.is_empty() {
                return Err(Error::Cluster("422: metadata.resourceVersion must be specified for an update".to_owned()));
            }
            let stored = state.at_version(&record.metadata.name, &record.metadata.resource_version)?;
            Ok(if stored.has_same_content(record) { stored.clone() } else { state.write(record) })
        }))
    }

    fn delete<'a>(&'a self, name: &'a str, resource_version: &'a str) -> Pending<'a, ()> {
        Box::pin(self.edit(|state| {
            let deleted = state.with_next_revision(state.at_version(name, resource_version)?);
            state.records.remove(name);
            state.events.push(WatchEvent::Deleted(deleted));
            Ok(())
        }))
    }

    fn list(&self, _continue_token: Option<String>) -> Pending<'_, Page> {
        Box::pin(self.read(|state| Page {
            revision: state.revision(),
            records: state.records.values().cloned().collect(),
            continue_token: None,
        }))
    }

    fn current_revision(&self) -> Pending<'_, u64> {
        Box::pin(self.read(State::revision))
    }

    fn watch(&self, from: u64, duration: Duration) -> Pending<'_, WatchStream> {
        let end = Instant::now() + duration;
        let next_event = move |(mut state, revision): (watch::Receiver<State>, u64)| async move {
            let waiting = state.wait_for(|state| state.event_after(revision).is_some());
            let event = timeout_at(end, waiting).await.ok()?.ok()?.event_after(revision)?.clone();
            Some((Ok(event), (state, revision + 1)))
        };
        let events = if from < FIRST_REVISION {
            stream::iter([Err(Error::WatchExpired)]).boxed()
        } else {
            stream::unfold((self.0.subscribe(), from), next_event).boxed()
        };
        Box::pin(async { Ok(events) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;

    #[tokio::test(start_paused = true)]
    async fn it_meets_the_contract() {
        crate::testing::contract::check(Arc::new(MemoryBackend::default())).await;
    }
}
