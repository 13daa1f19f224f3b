//! Announces which Secrets or ConfigMaps of one namespace change.
//!
//! A control plane has about a hundred of them that do not concern us. So only their metadata is watched, none of it is
//! kept, and they are never listed in full, as kube's own watcher would do at every start.

use crate::api_client::ApiClient;
use futures::StreamExt;
use kube::core::params::{ListParams, WatchParams};
use kube::core::{Request, WatchEvent};
use portcullis_api::kinds::ApiKind;
use portcullis_operator::object::metadata;
use serde_json::Value;
use std::pin::pin;
use std::time::Duration;
use tokio::sync::broadcast::Sender;
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// The API server is asked to end each watch after this time.
const WATCH_SECONDS: u32 = 280;
/// A watch that is still open after this time has a dead connection.
const WATCH_DEADLINE: Duration = Duration::from_secs(290);
const OPEN_DEADLINE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) enum Change {
    /// Changes may have been missed, so any Secret or ConfigMap may be different.
    Missed,
    /// One object has changed. Its resource version is `None` if it was deleted.
    Object { kind: ApiKind, name: String, resource_version: Option<String> },
}

pub(crate) struct MetadataWatch<'a> {
    client: &'a ApiClient,
    kind: ApiKind,
    collection: Request,
    /// The resource version from which to go on watching. It is `None` after a failure.
    resume_from: Option<String>,
}

impl<'a> MetadataWatch<'a> {
    /// Every change that happens after this returns will be announced.
    pub async fn start(client: &'a ApiClient, kind: ApiKind, namespace: &str) -> Self {
        let mut watch = Self { client, kind, collection: Request::new(kind.path(namespace)), resume_from: None };
        watch.resume_from = watch.current_resource_version().await;
        watch
    }

    /// Sends each change to `listeners`, and never returns.
    pub async fn broadcast(mut self, listeners: &Sender<Change>) {
        loop {
            while self.resume_from.is_none() {
                sleep(RETRY_PAUSE).await;
                self.resume_from = self.current_resource_version().await;
                if self.resume_from.is_some() {
                    listeners.send(Change::Missed).ok();
                }
            }
            let started = Instant::now();
            self.resume_from = timeout(WATCH_DEADLINE, self.watch_once(listeners)).await.unwrap_or(None);
            // This bounds the rate of requests if the API server ends every watch at once.
            sleep_until(started + RETRY_PAUSE).await;
        }
    }

    async fn current_resource_version(&self) -> Option<String> {
        let list = self.client.request(self.collection.list_metadata(&ListParams::default().limit(1))).await.ok()?;
        Some(metadata(&list, "resourceVersion").to_owned())
    }

    /// Follows one watch to its end. Returns the resource version to resume from, or `None` if the watch failed.
    async fn watch_once(&self, listeners: &Sender<Change>) -> Option<String> {
        let mut latest = self.resume_from.clone()?;
        let request = self.collection.watch_metadata(&WatchParams::default().timeout(WATCH_SECONDS), &latest).ok()?;
        // Only the opening of a watch counts as a request in flight.
        let permit = self.client.in_flight.acquire().await;
        let opened = timeout(OPEN_DEADLINE, self.client.kube.request_events::<Value>(request)).await;
        drop(permit);

        let mut events = pin!(opened.ok()?.ok()?);
        while let Some(event) = events.next().await {
            let (object, exists) = match event.ok()? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Bookmark(bookmark) => {
                    latest = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(_) => return None,
            };
            latest = metadata(&object, "resourceVersion").to_owned();
            let name = metadata(&object, "name").to_owned();
            let resource_version = exists.then(|| latest.clone());
            listeners.send(Change::Object { kind: self.kind, name, resource_version }).ok();
        }
        Some(latest)
    }
}
