//! Tells which Secrets and ConfigMaps of one namespace change. Only their metadata is watched, and none of it is kept:
//! a control plane has a hundred that are not our business.

use super::remote::Remote;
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

const WATCH_SECONDS: u32 = 280;
const WATCH_DEADLINE: Duration = Duration::from_secs(290);
const OPEN_DEADLINE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) enum Change {
    /// Changes may have been missed.
    Any,
    /// `version` is empty for a deletion.
    One { kind: ApiKind, name: String, version: String },
}

pub(super) struct Changes<'a> {
    remote: &'a Remote,
    kind: ApiKind,
    request: Request,
    version: Option<String>,
}

impl<'a> Changes<'a> {
    /// Every change after this returns will be told.
    pub async fn from_now(remote: &'a Remote, kind: ApiKind, namespace: &str) -> Self {
        let mut changes = Self { remote, kind, request: Request::new(kind.path(namespace)), version: None };
        changes.version = changes.present().await;
        changes
    }

    async fn present(&self) -> Option<String> {
        let list = self.remote.ask(self.request.list_metadata(&ListParams::default().limit(1))).await.ok()?;
        Some(metadata(&list, "resourceVersion").to_owned())
    }

    pub async fn tell(mut self, listeners: &Sender<Change>) {
        loop {
            while self.version.is_none() {
                sleep(RETRY_PAUSE).await;
                self.version = self.present().await;
                self.version.as_ref().and_then(|_| listeners.send(Change::Any).ok());
            }
            let started = Instant::now();
            if !matches!(timeout(WATCH_DEADLINE, self.follow(listeners)).await, Ok(Some(()))) {
                self.version = None;
            }
            sleep_until(started + RETRY_PAUSE).await;
        }
    }

    /// `None` if the watch cannot go on from where it ended.
    async fn follow(&mut self, listeners: &Sender<Change>) -> Option<()> {
        let request =
            self.request.watch_metadata(&WatchParams::default().timeout(WATCH_SECONDS), self.version.as_ref()?);
        let turn = self.remote.turns.acquire().await;
        let opened = timeout(OPEN_DEADLINE, self.remote.client.request_events::<Value>(request.ok()?)).await;
        drop(turn);
        let mut events = pin!(opened.ok()?.ok()?);
        while let Some(event) = events.next().await {
            let (object, exists) = match event.ok()? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Bookmark(bookmark) => {
                    self.version = Some(bookmark.metadata.resource_version);
                    continue;
                }
                WatchEvent::Error(_) => return None,
            };
            let [name, version] = ["name", "resourceVersion"].map(|field| metadata(&object, field).to_owned());
            self.version = Some(version.clone());
            listeners
                .send(Change::One { kind: self.kind, name, version: if exists { version } else { String::new() } })
                .ok();
        }
        Some(())
    }
}
