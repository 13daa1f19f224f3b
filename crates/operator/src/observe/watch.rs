//! Keeps one key's part of the snapshot current. Each short watch follows a fresh list, so no failure goes unnoticed.

use crate::snapshot::{Key, Observed, Snapshot, Which, metadata};
use futures::StreamExt;
use kube::core::params::{ListParams, WatchParams};
use kube::core::{Request, WatchEvent};
use serde_json::Value;
use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch::Sender;
use tokio::time::{Instant, timeout};

const LIST_DEADLINE: Duration = Duration::from_secs(5);
const WATCH_SECONDS: u32 = 20;
const WATCH_DEADLINE: Duration = Duration::from_secs(23);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

type Failure = Box<dyn Error + Send + Sync>;

struct Watch {
    client: kube::Client,
    key: Key,
    snapshot: Sender<Snapshot>,
}

pub(super) async fn run(client: kube::Client, key: Key, snapshot: Sender<Snapshot>) {
    let watch = Watch { client, key, snapshot };
    loop {
        let started = Instant::now();
        match watch.list().await {
            Ok(version) => drop(timeout(WATCH_DEADLINE, watch.follow(&version)).await),
            Err(error) => watch.edit(|observed| observed.error = Some(portcullis_pki::explain(&*error))),
        }
        tokio::time::sleep_until(started + RETRY_PAUSE).await;
    }
}

impl Watch {
    fn selectors(&self) -> (Option<String>, Option<String>) {
        match &self.key.which {
            Which::Named(name) => (Some(format!("metadata.name={name}")), None),
            Which::Labelled(label) => (None, Some((*label).to_owned())),
        }
    }

    async fn list(&self) -> Result<String, Failure> {
        let (field_selector, label_selector) = self.selectors();
        let params = ListParams { field_selector, label_selector, ..ListParams::default() };
        let request = Request::new(self.key.collection_path()).list(&params)?;
        let text = timeout(LIST_DEADLINE, self.client.request_text(request)).await?.map_err(crate::apply::describe)?;
        let list: Value = serde_json::from_str(&text)?;
        let items = list.get("items").and_then(Value::as_array).ok_or("the answer is not a list")?;
        let objects = items.iter().map(|item| (metadata(item, "name").to_owned(), Arc::new(item.clone()))).collect();
        self.edit(|observed| *observed = Observed { objects: Some(objects), error: None });
        Ok(metadata(&list, "resourceVersion").to_owned())
    }

    async fn follow(&self, version: &str) -> Result<(), Failure> {
        let (field_selector, label_selector) = self.selectors();
        let params = WatchParams { field_selector, label_selector, ..WatchParams::default().timeout(WATCH_SECONDS) };
        let request = Request::new(self.key.collection_path()).watch(&params, version)?;
        let mut events = pin!(self.client.request_events::<Value>(request).await?);
        while let Some(event) = events.next().await {
            let (object, exists) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(_) => break,
            };
            self.edit(|observed| {
                let (objects, name) = (observed.objects.get_or_insert_default(), metadata(&object, "name").to_owned());
                drop(if exists { objects.insert(name, Arc::new(object)) } else { objects.remove(&name) });
            });
        }
        Ok(())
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
