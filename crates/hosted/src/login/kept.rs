//! What was read, between passes. It is kept as text, which is far smaller, until it is known to have
//! changed or has aged.

use crate::changes::Change;
use portcullis_api::bundle::POINTER;
use portcullis_api::kinds::{API_SERVICE, CONFIG_MAP, DEPLOYMENT, OAUTH_CLIENT, POD, SECRET, SERVICE};
use portcullis_operator::guest::CONTROL_PLANE_NAMESPACES;
use portcullis_operator::object::metadata;
use portcullis_operator::{Key, Observed, RequestError, Selection};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

const READ_AGAIN_AFTER: Duration = Duration::from_secs(300);

struct Packed {
    name: String,
    version: String,
    json: Box<str>,
}

#[derive(Default)]
pub(super) struct Kept {
    entries: Vec<(Key, Result<Vec<Packed>, RequestError>)>,
    oldest: Option<Instant>,
}

/// Whether an object of this name is, or could be, among those of `key`. The only Secrets read by label are bundles.
pub(super) fn covers(key: &Key, name: &str) -> bool {
    match &key.selection {
        Selection::Name(named) => named == name,
        Selection::Labels(_) => name.starts_with(POINTER),
    }
}

impl Kept {
    pub fn pack(&mut self, observed: BTreeMap<Key, Observed>) {
        let pack = |(name, object): (String, Arc<Value>)| Packed {
            name,
            version: metadata(&object, "resourceVersion").to_owned(),
            json: object.to_string().as_str().into(),
        };
        let entry = |(key, Observed { objects, error })| {
            (key, error.map_or_else(|| Ok(objects.into_iter().flatten().map(pack).collect()), Err))
        };
        self.entries = observed.into_iter().map(entry).collect();
        self.oldest.get_or_insert_with(Instant::now);
    }

    pub fn unpack(&mut self) -> BTreeMap<Key, Observed> {
        let unpack = |Packed { name, json, .. }| Some((name, Arc::new(serde_json::from_str(&json).ok()?)));
        let entry = |(key, kept): (Key, Result<Vec<Packed>, _>)| match kept {
            Ok(objects) => Some((
                key,
                Observed { objects: Some(objects.into_iter().map(unpack).collect::<Option<_>>()?), error: None },
            )),
            Err(error) => Some((key, Observed { objects: None, error: Some(error) })),
        };
        std::mem::take(&mut self.entries).into_iter().filter_map(entry).collect()
    }

    /// True if anything was forgotten.
    pub fn forget_changed(&mut self, change: &Change) -> bool {
        let before = self.entries.len();
        self.entries.retain(|(key, kept)| match change {
            Change::Any => ![SECRET, CONFIG_MAP].contains(&key.kind),
            Change::One { kind, name, version } => {
                let held = kept.iter().flatten().find(|object| object.name == *name);
                !(key.kind == *kind && CONTROL_PLANE_NAMESPACES.contains(&key.namespace) && covers(key, name))
                    || held.map_or("", |object| &object.version) == version
            }
        });
        self.entries.len() < before
    }

    pub fn forget_aged(&mut self, is_proven: bool) {
        let is_old = self.oldest.take_if(|oldest| oldest.elapsed() > READ_AGAIN_AFTER).is_some();
        // Pods come and go even while all is well, and it is they that are probed.
        let moving: &[_] = if is_proven { &[POD] } else { &[POD, DEPLOYMENT, SERVICE, API_SERVICE, OAUTH_CLIENT] };
        self.entries.retain(|(key, kept)| kept.is_ok() && !is_old && !moving.contains(&key.kind));
    }
}
