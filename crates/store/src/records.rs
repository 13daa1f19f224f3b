//! Objects in a backend, with no index. Commands use this directly, and the store builds on it.
//!
//! Each write takes effect in one conditional request, so writers need no lock between them.

use crate::backend::Backend;
use crate::error::Error;
use crate::index_lock::IndexLock;
use crate::record::{self, Entry, Record};
use jiff::Timestamp;
use portcullis_api::meta::whole_seconds;
use portcullis_api::private::GroupPart;
use portcullis_api::{Kind, Object, Resource};
use portcullis_clock::Clock;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// How long an authorization code may be exchanged, in seconds.
pub const CODE_LIFETIME: i64 = 300;
/// These seconds allow for replicas whose clocks differ, and for an exchange that is slow to write.
const CLOCK_MARGIN: i64 = 120;
const REVOKE_ATTEMPTS: usize = 10;

/// Gives an object the UID and times of a new one.
pub fn assign_uid(object: &mut Object, now: Timestamp) {
    let meta = object.meta_mut();
    meta.uid = uuid::Uuid::new_v4().to_string();
    meta.creation_timestamp = Some(whole_seconds(now));
    meta.deletion_timestamp = None;
    meta.resource_version.clear();
}

/// Whether `object` is a token whose code could still be presented. Its name must then stay taken.
pub fn needs_tombstone(object: &Object, now: i64) -> bool {
    let Object::OAuthAccessToken(token) = object else { return false };
    !token.authorize_token.is_empty() && now < token.metadata.created_second() + CODE_LIFETIME + CLOCK_MARGIN
}

#[derive(Clone)]
pub struct Records {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) clock: Clock,
    /// A replica's index, which spares it reading the parts of a large Group.
    pub(crate) index: Option<Arc<IndexLock>>,
    may_split_groups: Arc<AtomicBool>,
}

impl Records {
    pub fn new(backend: Arc<dyn Backend>, clock: Clock) -> Self {
        Self { backend, clock, index: None, may_split_groups: Arc::default() }
    }

    /// Until this is allowed, a Group that is in one record stays so, because release 0.1.0 can read no other.
    pub fn allow_split_groups(&self, is_allowed: bool) {
        self.may_split_groups.store(is_allowed, Ordering::Relaxed);
    }

    pub(crate) fn may_split_groups(&self) -> bool {
        self.may_split_groups.load(Ordering::Relaxed)
    }

    /// Reads from the backend, and so sees what anyone has just written. A tombstone reads as `None`.
    pub async fn fetch_object(&self, kind: Kind, name: &str) -> Result<Option<Object>, Error> {
        let Some(record) = self.backend.get(&record::name(kind, name)).await? else { return Ok(None) };
        if let Some(head) = record.open_head() {
            // This is boxed so that other reads do not carry its state.
            return Box::pin(self.read_group(head)).await;
        }
        let entry = record.open()?;
        Ok((!entry.tombstone).then_some(entry.object))
    }

    pub async fn fetch<R: Resource>(&self, name: &str) -> Result<Option<Arc<R>>, Error> {
        Ok(self.fetch_object(R::KIND, name).await?.as_ref().and_then(R::within).cloned())
    }

    /// Gives `take` every record, readable or not, all as of one revision. A large Group comes as one record.
    pub async fn each<E: From<Error>>(&self, mut take: impl FnMut(Value) -> Result<(), E>) -> Result<(), E> {
        let mut heads = Vec::new();
        let mut parts: BTreeMap<String, Arc<GroupPart>> = BTreeMap::new();
        let part_prefix = record::prefix(Kind::GroupPart);
        let sort = |_, record: &Record| {
            if let Some(head) = record.open_head() {
                heads.push(head);
            } else if record.metadata.name.starts_with(&part_prefix)
                && let Ok(Entry { object: Object::GroupPart(part), .. }) = record.open()
            {
                parts.insert(part.metadata.name.clone(), part);
            } else {
                return take(json!(record));
            }
            Ok(())
        };
        self.each_record(sort).await?;
        for head in heads {
            if let Some(group) = head.assemble(|name| parts.get(name).cloned()) {
                take(Entry { object: group.into(), tombstone: false }.to_record()?)?;
                continue;
            }
            // What is left of a damaged Group is passed on as it is, so that a backup does not lose it.
            take(json!(Record::of_head(&head)?))?;
            for part in head.parts.iter().filter_map(|name| parts.get(name)) {
                take(json!(Record::new(&Object::GroupPart(part.clone()), false)?))?;
            }
        }
        Ok(())
    }

    /// Gives `take` the revision of the list with each record, and returns that revision.
    pub(crate) async fn each_record<E: From<Error>>(
        &self,
        mut take: impl FnMut(u64, &Record) -> Result<(), E>,
    ) -> Result<u64, E> {
        let mut continue_token = None;
        loop {
            let page = self.backend.list(continue_token).await?;
            for record in &page.records {
                take(page.revision, record)?;
            }
            if page.continue_token.is_none() {
                return Ok(page.revision);
            }
            continue_token = page.continue_token;
        }
    }

    /// Stores the object with a new UID. Of several writers that create one name, exactly one succeeds.
    pub async fn create(&self, object: impl Into<Object>) -> Result<Object, Error> {
        let mut object = object.into();
        assign_uid(&mut object, self.clock.now());
        let stored = self.backend.create(&self.prepare(&object, false).await?).await?;
        Ok(with_version_of(stored, object))
    }

    /// Fails with [`Error::Conflict`] unless the object's resource version is the stored one.
    pub async fn update(&self, object: impl Into<Object>) -> Result<Object, Error> {
        let object = object.into();
        let stored = self.backend.replace(&self.prepare(&object, false).await?).await?;
        Ok(with_version_of(stored, object))
    }

    /// Stores an entry with the UID and times that it has, as a restore must. It replaces the record of the object's
    /// resource version, or creates one if the object has none.
    pub async fn write(&self, entry: &Entry) -> Result<(), Error> {
        let record = self.prepare(&entry.object, entry.tombstone).await?;
        if record.metadata.resource_version.is_empty() {
            self.backend.create(&record).await?;
        } else {
            self.backend.replace(&record).await?;
        }
        Ok(())
    }

    async fn prepare(&self, object: &Object, tombstone: bool) -> Result<Record, Error> {
        match object {
            Object::Group(group) if !tombstone => Box::pin(self.prepare_group(group)).await,
            _ => Record::new(object, tombstone),
        }
    }

    /// Fails with [`Error::Conflict`] unless the object's resource version is the stored one.
    pub async fn delete(&self, object: &Object) -> Result<(), Error> {
        if needs_tombstone(object, self.clock.now().as_second()) {
            return self.backend.replace(&Record::new(object, true)?).await.map(drop);
        }
        self.backend.delete(&record::name(object.kind(), object.name()), &object.meta().resource_version).await
    }

    /// Deletes `object`, however it is changed meanwhile. Returns false if it had gone already.
    pub async fn revoke(&self, object: &Object) -> Result<bool, Error> {
        let mut current = object.clone();
        for _ in 0..REVOKE_ATTEMPTS {
            match self.delete(&current).await {
                Ok(()) => return Ok(true),
                Err(error) if error.is_lost_race() => {}
                Err(error) => return Err(error),
            }
            match self.fetch_object(object.kind(), object.name()).await? {
                Some(newer) if newer.meta().uid == object.meta().uid => current = newer,
                _ => return Ok(false),
            }
        }
        Err(Error::Conflict)
    }
}

fn with_version_of(stored: Record, mut object: Object) -> Object {
    object.meta_mut().resource_version = stored.metadata.resource_version;
    object
}
