//! Puts faults between one replica and a backend.

use crate::backend::{Backend, Page, Pending, WatchStream};
use crate::error::Error;
use crate::record::Record;
use futures::StreamExt;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

pub struct FaultyBackend {
    inner: Arc<dyn Backend>,
    faults: watch::Sender<Faults>,
}

#[derive(Default)]
struct Faults {
    is_down: bool,
    is_lagging: bool,
    /// A watch that began under a lower number has been lost.
    watch_generation: u64,
}

impl FaultyBackend {
    pub fn new(inner: Arc<dyn Backend>) -> Self {
        Self { inner, faults: watch::Sender::default() }
    }

    /// While it is down, every request fails.
    pub fn set_down(&self, is_down: bool) {
        self.faults.send_modify(|faults| faults.is_down = is_down);
    }

    /// While it lags, watch events are held back. Reads and writes still work.
    pub fn set_lagging(&self, is_lagging: bool) {
        self.faults.send_modify(|faults| faults.is_lagging = is_lagging);
    }

    /// The open watch delivers no further event, and reports that its history has gone.
    pub fn lose_watch(&self) {
        self.faults.send_modify(|faults| faults.watch_generation += 1);
    }

    fn unless_down<'a, T: 'a>(&'a self, request: Pending<'a, T>) -> Pending<'a, T> {
        Box::pin(async move {
            if self.faults.borrow().is_down {
                return Err(outage());
            }
            request.await
        })
    }
}

fn outage() -> Error {
    Error::Cluster("it is down".to_owned())
}

impl Backend for FaultyBackend {
    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Record>> {
        self.unless_down(self.inner.get(name))
    }

    fn create<'a>(&'a self, record: &'a Record) -> Pending<'a, Record> {
        self.unless_down(self.inner.create(record))
    }

    fn replace<'a>(&'a self, record: &'a Record) -> Pending<'a, Record> {
        self.unless_down(self.inner.replace(record))
    }

    fn delete<'a>(&'a self, name: &'a str, resource_version: &'a str) -> Pending<'a, ()> {
        self.unless_down(self.inner.delete(name, resource_version))
    }

    fn list(&self, continue_token: Option<String>) -> Pending<'_, Page> {
        self.unless_down(self.inner.list(continue_token))
    }

    fn current_revision(&self) -> Pending<'_, u64> {
        self.unless_down(self.inner.current_revision())
    }

    fn watch(&self, from: u64, duration: Duration) -> Pending<'_, WatchStream> {
        let faults = self.faults.subscribe();
        let generation = faults.borrow().watch_generation;
        let deliver = move |event| {
            let mut faults = faults.clone();
            async move {
                let faults = faults.wait_for(|faults| !faults.is_lagging).await.map_err(|_| outage())?;
                if faults.is_down {
                    return Err(outage());
                }
                if faults.watch_generation == generation { event } else { Err(Error::WatchExpired) }
            }
        };
        self.unless_down(Box::pin(async move { Ok(self.inner.watch(from, duration).await?.then(deliver).boxed()) }))
    }
}
