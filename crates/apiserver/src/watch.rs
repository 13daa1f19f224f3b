//! Watches, served from the index's recent history. A slow watcher holds no queue: it falls behind, and gets a 410.

use super::read::{await_version, number};
use super::render::Encoding;
use super::selector::Selector;
use super::{Call, is_set, protobuf};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header;
use portcullis_api::{Kind, Object};
use portcullis_replica::Status;
use portcullis_store::{Change, IndexedObject};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, Interval};

const LONGEST_SECONDS: u64 = 3600;
const DEFAULT_SECONDS: u64 = 1800;
/// Also how soon a watch notices that the index has gone stale.
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(10);

enum Event {
    Object(&'static str, Object),
    /// Still packed, since a watch that is not read holds all of these.
    Initial(IndexedObject),
    Bookmark {
        ends_initial_events: bool,
    },
}

struct Watch {
    call: Call,
    kind: Kind,
    selector: Selector,
    /// Everything up to here is sent or in `ready`.
    revision: u64,
    ready: VecDeque<Event>,
    changes: Receiver<u64>,
    bookmarks: Interval,
    end: Instant,
}

pub(super) async fn start(call: Call, kind: Kind) -> Result<Response, Status> {
    let mut selector = Selector::parse(&call.query, call.resource)?;
    if !call.name.is_empty() {
        selector.require_name(&call.name);
    }
    let seconds = number::<u64>(&call, "timeoutSeconds")?.filter(|&seconds| seconds > 0).unwrap_or(DEFAULT_SECONDS);
    let from = number::<u64>(&call, "resourceVersion")?.unwrap_or(0);
    let asks_initial = call.query.get("sendInitialEvents").map(|_| is_set(&call.query, "sendInitialEvents"));
    let sends_initial = asks_initial.unwrap_or(from == 0);
    if sends_initial {
        await_version(&call).await?;
    }

    let (changes, mut ready) = (call.store().changes(), VecDeque::new());
    let revision = {
        let index = call.store().index()?;
        if sends_initial {
            let present = index.select(kind, "", |it| call.can_see(it)).filter(|it| selector.matches(&it.to_object()));
            ready.extend(present.map(Event::Initial));
        }
        if sends_initial || from == 0 { index.revision() } else { from }
    };
    ready.extend((asks_initial == Some(true)).then_some(Event::Bookmark { ends_initial_events: true }));

    let now = Instant::now();
    let bookmarks = tokio::time::interval_at(now + BOOKMARK_INTERVAL, BOOKMARK_INTERVAL);
    let end = now + Duration::from_secs(seconds.min(LONGEST_SECONDS));
    let (media_type, frame): (_, fn(&Value) -> Vec<u8>) = match call.encoding {
        Encoding::Json => ("application/json", |event| format!("{event}\n").into_bytes()),
        Encoding::Protobuf => (protobuf::WATCH_MEDIA_TYPE, protobuf::frame),
    };
    let watch = Watch { call, kind, selector, revision, ready, changes, bookmarks, end };
    let frames = futures::stream::unfold(Some(watch), move |watch| async move {
        let mut watch = watch?;
        let (event, rest) = match watch.next().await? {
            Ok(event) => (event, Some(watch)),
            Err(status) => (json!({"type": "ERROR", "object": status.to_json()}), None),
        };
        Some((Ok::<_, Infallible>(frame(&event)), rest))
    });
    Ok(([(header::CONTENT_TYPE, media_type)], Body::from_stream(frames)).into_response())
}

impl Watch {
    /// `None` when the time is up.
    async fn next(&mut self) -> Option<Result<Value, Status>> {
        while Instant::now() < self.end {
            if self.ready.is_empty()
                && let Err(status) = self.catch_up()
            {
                return Some(Err(status));
            }
            if let Some(event) = self.ready.pop_front() {
                return Some(Ok(self.encode(event)));
            }
            tokio::select! {
                () = tokio::time::sleep_until(self.end) => {}
                changed = self.changes.changed() => changed.ok()?,
                _ = self.bookmarks.tick() => if is_set(&self.call.query, "allowWatchBookmarks") && self.call.store().index().is_ok() {
                    self.ready.push_back(Event::Bookmark { ends_initial_events: false });
                },
            }
        }
        None
    }

    fn catch_up(&mut self) -> Result<(), Status> {
        let (changes, reached) =
            self.call.store().index().map(|index| (index.changes_since(self.kind, self.revision), index.revision()))?;
        let changes = changes.ok_or_else(|| Status::expired(format!("too old resource version: {}", self.revision)))?;
        self.revision = self.revision.max(reached);
        let events: Vec<Event> = changes.into_iter().filter_map(|change| self.event_for(change)).collect();
        self.ready.extend(events);
        Ok(())
    }

    /// An object that starts or stops matching is, to this watcher, added or deleted.
    fn event_for(&self, change: Change) -> Option<Event> {
        let shown = |object: &Object| self.call.can_see(object) && self.selector.matches(object);
        match (change.before.filter(shown), change.after.filter(shown)) {
            (None, None) => None,
            (None, Some(after)) => Some(Event::Object("ADDED", after)),
            (Some(_), Some(after)) => Some(Event::Object("MODIFIED", after)),
            (Some(mut before), None) => {
                before.meta_mut().resource_version = change.revision.to_string();
                Some(Event::Object("DELETED", before))
            }
        }
    }

    fn encode(&self, event: Event) -> Value {
        let Call { view, resource, .. } = self.call;
        match event {
            Event::Object(change, object) => json!({"type": change, "object": self.call.render(&object)}),
            Event::Initial(handle) => self.encode(Event::Object("ADDED", handle.to_object())),
            Event::Bookmark { ends_initial_events } => {
                let annotations =
                    if ends_initial_events { json!({"k8s.io/initial-events-end": "true"}) } else { json!({}) };
                let metadata = json!({"resourceVersion": self.revision.to_string(), "annotations": annotations});
                json!({"type": "BOOKMARK", "object": view.bookmark(resource, metadata)})
            }
        }
    }
}
