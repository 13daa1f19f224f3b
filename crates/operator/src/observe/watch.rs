//! Keeps one key's part of the snapshot current. Each short watch follows a fresh list, so no failure goes unnoticed.

use crate::apply::request::within;
use crate::object::{items, metadata};
use crate::snapshot::{Key, Observed, RequestError, Selection, Snapshot};
use futures::StreamExt;
use kube::core::params::{ListParams, WatchParams};
use kube::core::{Request, WatchEvent};
use serde_json::{Value, json};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch::Sender;
use tokio::time::{Instant, timeout};

const WATCH_SECONDS: u32 = 20;
const WATCH_DEADLINE: Duration = Duration::from_secs(23);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// For a kind that the cluster does not have, or that the operator may not read.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(3);

struct Watch {
    client: kube::Client,
    key: Key,
    snapshot: Sender<Snapshot>,
}

pub(super) async fn run(client: kube::Client, key: Key, snapshot: Sender<Snapshot>) {
    let (watch, born) = (Watch { client, key, snapshot }, Instant::now());
    loop {
        let (started, mut pause) = (Instant::now(), RETRY_PAUSE);
        match watch.list().await {
            Ok(version) => drop(timeout(WATCH_DEADLINE, watch.follow(&version)).await),
            Err(error) => {
                if matches!(error.code, Some(403 | 404)) && born.elapsed() > WATCH_DEADLINE {
                    pause = PAUSE_AFTER_REFUSAL;
                }
                watch.edit(|observed| {
                    // Without its rights, the operator may be unable to say so in status.
                    if error.code == Some(403) && observed.error.as_ref() != Some(&error) {
                        tracing::warn!(object = %watch.key, error = ?error.message, "an input cannot be read");
                    }
                    observed.error = Some(error);
                });
            }
        }
        tokio::time::sleep_until(started + pause).await;
    }
}

/// Without what is bulky and never read. An update that lacks `managedFields` leaves them as they are.
fn slim(mut object: Value) -> Arc<Value> {
    json_patch::merge(&mut object, &json!({"metadata": {"managedFields": null}}));
    Arc::new(object)
}

impl Watch {
    fn selectors(&self) -> (Option<String>, Option<String>) {
        match &self.key.selection {
            Selection::Name(name) => (Some(format!("metadata.name={name}")), None),
            Selection::Labels(selector) => (None, Some((*selector).to_owned())),
        }
    }

    async fn list(&self) -> Result<String, RequestError> {
        let (field_selector, label_selector) = self.selectors();
        let params = ListParams { field_selector, label_selector, ..ListParams::default() };
        let list = within(&self.client, Request::new(self.key.collection_path()).list(&params)).await?;
        if list.get("items").is_none() {
            return Err(RequestError { code: None, message: "the answer is not a list".to_owned() });
        }
        let objects = items(&list, "/items").iter().map(|item| (metadata(item, "name").to_owned(), slim(item.clone())));
        self.edit(|observed| *observed = Observed { objects: Some(objects.collect()), error: None });
        Ok(metadata(&list, "resourceVersion").to_owned())
    }

    /// However it ends, the next list tells what is wrong.
    async fn follow(&self, version: &str) -> Option<()> {
        let (field_selector, label_selector) = self.selectors();
        let params = WatchParams { field_selector, label_selector, ..WatchParams::default().timeout(WATCH_SECONDS) };
        let request = Request::new(self.key.collection_path()).watch(&params, version).ok()?;
        let mut events = pin!(self.client.request_events::<Value>(request).await.ok()?);
        loop {
            let (object, exists) = match events.next().await?.ok()? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(_) => return None,
            };
            self.edit(|observed| {
                let (objects, name) = (observed.objects.get_or_insert_default(), metadata(&object, "name").to_owned());
                drop(if exists { objects.insert(name, slim(object)) } else { objects.remove(&name) });
            });
        }
    }

    fn edit(&self, edit: impl FnOnce(&mut Observed)) {
        self.snapshot.send_if_modified(|snapshot| {
            let Some(observed) = snapshot.observed.get_mut(&self.key) else { return false };
            let before = observed.clone();
            edit(observed);
            *observed != before
        });
    }
}
