//! Holds a guest's objects between passes, until they are known to have changed or have grown old.
//!
//! They are held as JSON text, which takes far less memory than parsed values.

use crate::metadata_watch::Change;
use portcullis_api::bundle::POINTER;
use portcullis_api::kinds::{API_SERVICE, CONFIG_MAP, DEPLOYMENT, OAUTH_CLIENT, POD, SECRET, SERVICE};
use portcullis_operator::guest::CONTROL_PLANE_NAMESPACES;
use portcullis_operator::object::metadata;
use portcullis_operator::{Key, Objects, Observed, RequestError, Selection};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_AGE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Cache {
    entries: Vec<Entry>,
    /// When the cache was first filled after it last expired.
    filled_at: Option<Instant>,
}

/// The result of reading one key.
struct Entry {
    key: Key,
    result: Result<Vec<CachedObject>, RequestError>,
}

struct CachedObject {
    name: String,
    resource_version: String,
    json: Box<str>,
}

/// Whether `key` selects an object with this name, or might do so.
pub(super) fn may_select(key: &Key, name: &str) -> bool {
    match &key.selection {
        Selection::Name(selected) => selected == name,
        // The only Secrets that are selected by label are bundles, whose names have a common prefix.
        Selection::Labels(_) => name.starts_with(POINTER),
    }
}

impl Cache {
    pub fn store(&mut self, observed: BTreeMap<Key, Observed>, now: Instant) {
        self.entries = observed.into_iter().map(|(key, observed)| Entry::new(key, observed)).collect();
        self.filled_at.get_or_insert(now);
    }

    /// Empties the cache, and returns what it held.
    pub fn take(&mut self) -> BTreeMap<Key, Observed> {
        let mut observed = BTreeMap::new();
        for Entry { key, result } in std::mem::take(&mut self.entries) {
            match result.map(parse) {
                Ok(Some(objects)) => observed.insert(key, Observed { objects: Some(objects), error: None }),
                Ok(None) => continue,
                Err(error) => observed.insert(key, Observed { objects: None, error: Some(error) }),
            };
        }
        observed
    }

    /// Drops the entries that this change outdates. Returns true if there were any.
    pub fn invalidate(&mut self, change: &Change) -> bool {
        let count_before = self.entries.len();
        self.entries.retain(|entry| !entry.is_outdated_by(change));
        self.entries.len() < count_before
    }

    /// Drops failed reads, and the objects that may have changed without a watch to tell us.
    pub fn expire(&mut self, login_is_proven: bool, now: Instant) {
        if self.filled_at.is_some_and(|filled_at| now.duration_since(filled_at) > MAX_AGE) {
            *self = Self::default();
            return;
        }
        // Pods come and go even while all is well, and they are what is probed. Until login is proven, the planner also
        // waits for the status of the other kinds.
        let changing: &[_] =
            if login_is_proven { &[POD] } else { &[POD, DEPLOYMENT, SERVICE, API_SERVICE, OAUTH_CLIENT] };
        self.entries.retain(|entry| entry.result.is_ok() && !changing.contains(&entry.key.kind));
    }
}

impl Entry {
    fn new(key: Key, observed: Observed) -> Self {
        if let Some(error) = observed.error {
            return Self { key, result: Err(error) };
        }
        let objects = observed.objects.unwrap_or_default().into_iter().map(|(name, object)| CachedObject {
            name,
            resource_version: metadata(&object, "resourceVersion").to_owned(),
            // Copying the text leaves behind the spare capacity of the buffer that it was written to.
            json: object.to_string().as_str().into(),
        });
        Self { key, result: Ok(objects.collect()) }
    }

    fn is_outdated_by(&self, change: &Change) -> bool {
        let Change::Object { kind, name, resource_version } = change else {
            return [SECRET, CONFIG_MAP].contains(&self.key.kind);
        };
        let is_about_this_entry = self.key.kind == *kind
            && CONTROL_PLANE_NAMESPACES.contains(&self.key.namespace)
            && may_select(&self.key, name);
        // The watch also announces our own writes, whose results are already here.
        let cached = self.result.iter().flatten().find(|object| object.name == *name);
        is_about_this_entry && cached.map(|object| &object.resource_version) != resource_version.as_ref()
    }
}

fn parse(cached: Vec<CachedObject>) -> Option<Objects> {
    let mut objects = Objects::new();
    for CachedObject { name, json, .. } in cached {
        objects.insert(name, Arc::new(serde_json::from_str(&json).ok()?));
    }
    Some(objects)
}
