//! Where mapping reads and writes. A dry run follows the same rules as a login, and writes nothing.

use portcullis_api::{Kind, Object, Resource};
use portcullis_store::{Error, IndexGuard, Store};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

pub(super) struct MappingStore<'a> {
    store: &'a Store,
    /// In a dry run, what would have been deleted by now. Mapping never reads back anything else that it writes.
    dry_run: Option<Mutex<BTreeSet<(Kind, String)>>>,
}

impl<'a> MappingStore<'a> {
    pub fn writing(store: &'a Store) -> Self {
        Self { store, dry_run: None }
    }

    pub fn dry_run(store: &'a Store) -> Self {
        Self { store, dry_run: Some(Mutex::default()) }
    }

    pub fn index(&self) -> Result<IndexGuard<'a>, Error> {
        self.store.index()
    }

    pub fn would_have_deleted<R: Resource>(&self, name: &str) -> bool {
        self.dry_run.as_ref().is_some_and(|deleted| {
            deleted.lock().unwrap_or_else(PoisonError::into_inner).contains(&(R::KIND, name.to_owned()))
        })
    }

    pub async fn fetch<R: Resource>(&self, name: &str) -> Result<Option<Arc<R>>, Error> {
        if self.would_have_deleted::<R>(name) { Ok(None) } else { self.store.fetch(name).await }
    }

    /// In a dry run, the object gets no UID.
    pub async fn create(&self, object: impl Into<Object>) -> Result<Object, Error> {
        if self.dry_run.is_some() { Ok(object.into()) } else { self.store.create(object).await }
    }

    pub async fn update(&self, object: impl Into<Object>) -> Result<Object, Error> {
        if self.dry_run.is_some() { Ok(object.into()) } else { self.store.update(object).await }
    }

    pub async fn delete(&self, object: &Object) -> Result<(), Error> {
        let Some(deleted) = &self.dry_run else { return self.store.delete(object).await };
        deleted.lock().unwrap_or_else(PoisonError::into_inner).insert((object.kind(), object.name().to_owned()));
        Ok(())
    }

    pub async fn revoke(&self, object: &Object) -> Result<(), Error> {
        if self.dry_run.is_some() { self.delete(object).await } else { self.store.revoke(object).await.map(drop) }
    }

    pub async fn wait_for_write(&self, written: &Object) {
        if self.dry_run.is_none() {
            self.store.wait_for_write(written).await;
        }
    }

    pub async fn wait_for_deletion(&self, deleted: &Object) {
        if self.dry_run.is_none() {
            self.store.wait_for_deletion(deleted).await;
        }
    }
}
