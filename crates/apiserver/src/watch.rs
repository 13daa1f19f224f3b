//! Watches, served from the index's recent history.
//!
//! Changes are not queued for a slow watcher. It falls behind the history, and then gets a 410.

use crate::protobuf;
use crate::query::number;
use crate::read::wait_for_requested_version;
use crate::render::Encoding;
use crate::render::View;
use crate::request::ResourceRequest;
use crate::selector::Selector;
use crate::websocket::Upgrade;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::header;
use portcullis_api::{Kind, Object};
use portcullis_replica::{Params, Status};
use portcullis_store::{Change, IndexedObject};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, Interval};

const MAX_TIMEOUT_SECONDS: u64 = 3600;
const DEFAULT_TIMEOUT_SECONDS: u64 = 1800;
/// This is also how soon a watch notices that the index has gone stale.
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(10);

enum Event {
    Object(&'static str, Object),
    /// An object that existed when the watch began. It stays in the index's compact form, because a watch that is not
    /// read holds all of these.
    Initial(IndexedObject),
    Bookmark {
        ends_initial_events: bool,
    },
}

struct Watch {
    request: ResourceRequest,
    kind: Kind,
    selector: Selector,
    /// Every change up to this revision has been sent, or is in `pending`.
    revision: u64,
    pending: VecDeque<Event>,
    changes: Receiver<u64>,
    bookmarks: Interval,
    end: Instant,
}

pub(crate) async fn start(request: ResourceRequest, kind: Kind, upgrade: Option<Upgrade>) -> Result<Response, Status> {
    let mut selector = Selector::parse(&request.query, request.resource)?;
    if !request.name.is_empty() {
        selector.require_name(&request.name);
    }
    let lifetime = lifetime(&request.query)?;
    let start_version = number::<u64>(&request.query, "resourceVersion")?.unwrap_or(0);
    // Without this parameter, a watch begins with the existing objects only if it names no version.
    let has_parameter = request.query.get("sendInitialEvents").is_some();
    let sends_initial_events =
        if has_parameter { request.query.is_true("sendInitialEvents") } else { start_version == 0 };
    if sends_initial_events {
        wait_for_requested_version(&request).await?;
    }

    let changes = request.store().changes();
    let mut pending = VecDeque::new();
    let revision = {
        let index = request.store().index()?;
        if sends_initial_events {
            let visible = index.select(kind, "", |object| request.can_see(object));
            let present = visible.filter(|indexed| selector.matches(&indexed.to_object()));
            pending.extend(present.map(Event::Initial));
        }
        if sends_initial_events || start_version == 0 { index.revision() } else { start_version }
    };
    if has_parameter && sends_initial_events {
        pending.push_back(Event::Bookmark { ends_initial_events: true });
    }

    let now = Instant::now();
    let bookmarks = tokio::time::interval_at(now + BOOKMARK_INTERVAL, BOOKMARK_INTERVAL);
    let end = now + lifetime;
    let encoding = request.encoding;
    let watch = Watch { request, kind, selector, revision, pending, changes, bookmarks, end };
    let events = futures::stream::unfold(Some(watch), async |watch| {
        let mut watch = watch?;
        match watch.next().await? {
            Ok(event) => Some((event, Some(watch))),
            Err(status) => Some((json!({"type": "ERROR", "object": status.into_object()}), None)),
        }
    });
    if let Some(upgrade) = upgrade {
        return Ok(upgrade.send(events, encoding));
    }
    let (media_type, frame): (_, fn(&Value) -> Vec<u8>) = match encoding {
        Encoding::Json => ("application/json", |event| format!("{event}\n").into_bytes()),
        Encoding::Protobuf => (protobuf::WATCH_MEDIA_TYPE, protobuf::frame),
    };
    let frames = events.map(move |event| Ok::<_, Infallible>(frame(&event)));
    Ok(([(header::CONTENT_TYPE, media_type)], Body::from_stream(frames)).into_response())
}

pub(crate) fn lifetime(query: &Params) -> Result<Duration, Status> {
    let requested = number::<u64>(query, "timeoutSeconds")?.filter(|&seconds| seconds > 0);
    Ok(Duration::from_secs(requested.unwrap_or(DEFAULT_TIMEOUT_SECONDS).min(MAX_TIMEOUT_SECONDS)))
}

impl Watch {
    /// Waits for the next event. Returns `None` when the watch has timed out.
    async fn next(&mut self) -> Option<Result<Value, Status>> {
        while Instant::now() < self.end {
            if self.pending.is_empty()
                && let Err(status) = self.catch_up()
            {
                return Some(Err(status));
            }
            if let Some(event) = self.pending.pop_front() {
                return Some(Ok(self.encode(event)));
            }
            tokio::select! {
                () = tokio::time::sleep_until(self.end) => {}
                changed = self.changes.changed() => changed.ok()?,
                _ = self.bookmarks.tick() => self.queue_bookmark(),
            }
        }
        None
    }

    fn queue_bookmark(&mut self) {
        if self.request.query.is_true("allowWatchBookmarks") && self.request.store().index().is_ok() {
            self.pending.push_back(Event::Bookmark { ends_initial_events: false });
        }
    }

    fn catch_up(&mut self) -> Result<(), Status> {
        let index = self.request.store().index()?;
        let changes = index.changes_since(self.kind, self.revision);
        let latest_revision = index.revision();
        drop(index);
        let changes = changes.ok_or_else(|| Status::expired(format!("too old resource version: {}", self.revision)))?;
        self.revision = self.revision.max(latest_revision);
        let events: Vec<Event> = changes.into_iter().filter_map(|change| self.event_for(change)).collect();
        self.pending.extend(events);
        Ok(())
    }

    /// An object that starts or stops matching is, to this watcher, added or deleted.
    fn event_for(&self, change: Change) -> Option<Event> {
        let is_watched = |object: &Object| self.request.can_see(object) && self.selector.matches(object);
        match (change.before.filter(is_watched), change.after.filter(is_watched)) {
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
        let ResourceRequest { view, resource, .. } = self.request;
        match event {
            // The garbage collector watches the metadata of every Group, and must not cost an encoding of its members.
            Event::Object(change, object) if view == View::Metadata => {
                json!({"type": change, "object": self.request.render(&json!({"metadata": object.meta()}))})
            }
            Event::Object(change, object) => json!({"type": change, "object": self.request.render(&object)}),
            Event::Initial(indexed) => self.encode(Event::Object("ADDED", indexed.to_object())),
            Event::Bookmark { ends_initial_events } => {
                let annotations =
                    if ends_initial_events { json!({"k8s.io/initial-events-end": "true"}) } else { json!({}) };
                let metadata = json!({"resourceVersion": self.revision.to_string(), "annotations": annotations});
                json!({"type": "BOOKMARK", "object": view.bookmark(resource, metadata)})
            }
        }
    }
}
