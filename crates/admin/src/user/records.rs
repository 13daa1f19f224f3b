//! Reads and writes Users, Identities, Groups and tokens directly as records, so that these commands need no replica.

use super::rules::passwords;
use anyhow::{Context, Result, bail};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::private::RetiredPasswords;
use portcullis_api::{Object, Resource};
use portcullis_clock::Clock;
use portcullis_store::{Entry, Records, stamp_new};
use std::sync::Arc;

/// A write is repeated after a conflict. Conflicts are few, because only logins and other admins cause them.
const MAX_ATTEMPTS: usize = 20;
const REQUIREMENTS: &str = "this needs Portcullis installed, and the right to use records.store.portcullis.dev";

pub(super) struct UserRecords {
    records: Records,
    clock: Clock,
}

impl UserRecords {
    pub fn new(client: &kube::Client, clock: &Clock) -> Self {
        Self { records: Records::in_cluster(client, clock), clock: clock.clone() }
    }

    pub async fn get<R: Resource>(&self, name: &str) -> Result<Option<R>> {
        let found = self.records.fetch_object(R::KIND, name).await;
        let found = found.with_context(|| format!("cannot read {} {name} ({REQUIREMENTS})", R::KIND.name()))?;
        Ok(found.as_ref().and_then(R::within).cloned().map(Arc::unwrap_or_clone))
    }

    /// Returns every object that `is_wanted`, from one consistent list.
    pub async fn find(&self, is_wanted: impl Fn(&Object) -> bool) -> Result<Vec<Object>> {
        let mut found = Vec::new();
        let collect = |record| {
            // A record that cannot be read grants nothing, so it is skipped.
            if let Ok(entry) = Entry::open(&record)
                && !entry.tombstone
                && is_wanted(&entry.object)
            {
                found.push(entry.object);
            }
            anyhow::Ok(())
        };
        self.records
            .each(collect)
            .await
            .with_context(|| format!("cannot read the users and tokens ({REQUIREMENTS})"))?;
        Ok(found)
    }

    /// Replaces an object with what `change` makes of it, and returns that. `None` stands for no object, in both
    /// directions. An object without a UID is given a new one. After a conflict, the object is read again.
    pub async fn edit<R: Resource>(
        &self,
        name: &str,
        change: impl Fn(Option<R>) -> Option<R>,
    ) -> Result<Option<Object>> {
        for _ in 0..MAX_ATTEMPTS {
            let stored = self.get::<R>(name).await?;
            let mut wanted: Option<Object> = change(stored.clone()).map(Into::into);
            let stored: Option<Object> = stored.map(Into::into);
            let written = match (&mut wanted, &stored) {
                (None, None) => Ok(()),
                (None, Some(stored)) => self.records.delete(stored).await,
                (Some(wanted), Some(stored)) if wanted == stored => Ok(()),
                (Some(wanted), stored) => {
                    if wanted.meta().uid.is_empty() {
                        stamp_new(wanted, self.clock.now());
                    }
                    let version = stored.as_ref().map(|stored| stored.meta().resource_version.clone());
                    wanted.meta_mut().resource_version = version.unwrap_or_default();
                    self.records.write(&Entry { object: wanted.clone(), tombstone: false }).await
                }
            };
            match written {
                Ok(()) => return Ok(wanted),
                Err(error) if error.is_lost_race() => {}
                Err(error) => {
                    return Err(error).context(format!("cannot write {} {name} ({REQUIREMENTS})", R::KIND.name()));
                }
            }
        }
        bail!("{} {name} keeps changing; try again", R::KIND.name())
    }

    /// Deletes the object with this UID, even if it has changed since it was read, and whatever finalizers it has.
    pub async fn delete(&self, object: &Object) -> Result<()> {
        let task = || format!("cannot delete {} {}", object.kind().name(), object.name());
        self.records.revoke(object).await.map(drop).with_context(task)
    }

    /// Returns true also if the record cannot be read.
    pub async fn may_exist(&self, object: &Object) -> bool {
        !matches!(self.records.fetch_object(object.kind(), object.name()).await, Ok(None))
    }

    pub async fn retire_passwords(&self, identity: &str, fingerprints: &[String]) -> Result<()> {
        self.edit_retired_passwords(identity, |retired| passwords::retire(retired, fingerprints)).await
    }

    /// The record is deleted when its last fingerprint is.
    pub async fn edit_retired_passwords(&self, identity: &str, change: impl Fn(&mut Vec<String>)) -> Result<()> {
        let change = |stored: Option<RetiredPasswords>| {
            let new = || RetiredPasswords { metadata: ObjectMeta::named(identity), fingerprints: Vec::new() };
            let mut retired = stored.unwrap_or_else(new);
            change(&mut retired.fingerprints);
            (!retired.fingerprints.is_empty()).then_some(retired)
        };
        self.edit(identity, change).await.map(drop)
    }
}
