//! Reads and writes Users, Identities, Groups and tokens directly as records, and repeats a write after a conflict.

use super::error::CommandError;
use portcullis_api::{Object, Resource};
use portcullis_clock::Clock;
use portcullis_store::{Entry, Error as StoreError, Records, assign_uid};
use std::sync::Arc;

/// Conflicts are few, because only logins and other admins cause them.
const MAX_ATTEMPTS: usize = 20;

pub(super) struct AdminRecords {
    records: Records,
    clock: Clock,
}

impl AdminRecords {
    pub fn new(records: Records, clock: Clock) -> Self {
        Self { records, clock }
    }

    /// Unlike a login, a command also sees an object that is being deleted, because it must replace or delete that too.
    pub async fn get<R: Resource>(&self, name: &str) -> Result<Option<R>, CommandError> {
        match self.records.fetch::<R>(name).await {
            Ok(found) => Ok(found.map(Arc::unwrap_or_clone)),
            Err(cause) => Err(CommandError::Read { kind: R::KIND, name: name.to_owned(), cause }),
        }
    }

    /// Returns every object that `is_wanted`, from one consistent list.
    pub async fn find(&self, is_wanted: impl Fn(&Object) -> bool) -> Result<Vec<Object>, CommandError> {
        let mut found = Vec::new();
        let collect = |record| {
            // A record that cannot be read grants nothing, so it is skipped.
            if let Ok(entry) = Entry::open(&record)
                && !entry.tombstone
                && is_wanted(&entry.object)
            {
                found.push(entry.object);
            }
            Ok::<(), StoreError>(())
        };
        self.records.each(collect).await.map_err(CommandError::List)?;
        Ok(found)
    }

    /// Stores what `change` makes of an object, which may not exist yet, and returns that.
    pub async fn put<R: Resource>(&self, name: &str, change: impl Fn(Option<R>) -> R) -> Result<Object, CommandError> {
        for _ in 0..MAX_ATTEMPTS {
            let stored = self.get::<R>(name).await?;
            let mut wanted: Object = change(stored.clone()).into();
            if is_written::<R>(name, self.write(&mut wanted, stored.map(Into::into)).await)? {
                return Ok(wanted);
            }
        }
        Err(CommandError::KeepsChanging { kind: R::KIND, name: name.to_owned() })
    }

    /// Replaces an object with what `change` makes of it. `None` stands for no object, in both directions.
    pub async fn edit<R: Resource>(
        &self,
        name: &str,
        change: impl Fn(Option<R>) -> Option<R>,
    ) -> Result<(), CommandError> {
        for _ in 0..MAX_ATTEMPTS {
            let stored = self.get::<R>(name).await?;
            let wanted: Option<Object> = change(stored.clone()).map(Into::into);
            let stored: Option<Object> = stored.map(Into::into);
            let outcome = match (wanted, stored) {
                (None, None) => Ok(()),
                (None, Some(stored)) => self.records.delete(&stored).await,
                (Some(mut wanted), stored) => self.write(&mut wanted, stored).await,
            };
            if is_written::<R>(name, outcome)? {
                return Ok(());
            }
        }
        Err(CommandError::KeepsChanging { kind: R::KIND, name: name.to_owned() })
    }

    /// An object without a UID is given a new one.
    async fn write(&self, wanted: &mut Object, stored: Option<Object>) -> Result<(), StoreError> {
        if stored.as_ref() == Some(&*wanted) {
            return Ok(());
        }
        if wanted.meta().uid.is_empty() {
            assign_uid(wanted, self.clock.now());
        }
        let version = stored.map(|stored| stored.meta().resource_version.clone());
        wanted.meta_mut().resource_version = version.unwrap_or_default();
        self.records.write(&Entry { object: wanted.clone(), tombstone: false }).await
    }

    /// Deletes the object with this UID, even if it has changed since it was read, and whatever finalizers it has.
    pub async fn delete(&self, object: &Object) -> Result<(), CommandError> {
        match self.records.revoke(object).await {
            Ok(_) => Ok(()),
            Err(cause) => Err(CommandError::Delete { kind: object.kind(), name: object.name().to_owned(), cause }),
        }
    }

    /// Returns true also if the record cannot be read.
    pub async fn may_exist(&self, object: &Object) -> bool {
        !matches!(self.records.fetch_object(object.kind(), object.name()).await, Ok(None))
    }
}

/// Returns false if someone else wrote first, so that the object must be read again.
fn is_written<R: Resource>(name: &str, outcome: Result<(), StoreError>) -> Result<bool, CommandError> {
    match outcome {
        Ok(()) => Ok(true),
        Err(cause) if cause.is_lost_race() => Ok(false),
        Err(cause) => Err(CommandError::Write { kind: R::KIND, name: name.to_owned(), cause }),
    }
}
