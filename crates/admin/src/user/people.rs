//! Users, Identities, Groups and tokens, read and written as records, so that these commands need no replica.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::private::RetiredPasswords;
use portcullis_api::{Object, Resource};
use portcullis_store::stamp_new;
use portcullis_store::transfer::{Entry, Records};
use std::sync::Arc;

/// Only logins and other admins race for a record.
const ATTEMPTS: usize = 20;
const RIGHTS: &str = "this needs Portcullis installed, and the right to use records.store.portcullis.dev";

pub(super) struct People(Records);

impl People {
    pub fn new(client: &kube::Client) -> Self {
        Self(Records::new(client.clone()))
    }

    pub async fn get<R: Resource>(&self, name: &str) -> Result<Option<R>> {
        let found = self.0.object(R::KIND, name).await;
        let found = found.with_context(|| format!("cannot read {} {name} ({RIGHTS})", R::KIND.name()))?;
        Ok(found.as_ref().and_then(R::within).cloned().map(Arc::unwrap_or_clone))
    }

    /// Every object that `is_wanted`, as of one moment.
    pub async fn find(&self, is_wanted: impl Fn(&Object) -> bool) -> Result<Vec<Object>> {
        let mut found = Vec::new();
        let take = |record| {
            // A record that cannot be read grants nothing.
            let entry = Entry::open(&record).ok().filter(|entry| !entry.tombstone && is_wanted(&entry.object));
            found.extend(entry.map(|entry| entry.object));
            anyhow::Ok(())
        };
        self.0.each(take).await.with_context(|| format!("cannot read the users and tokens ({RIGHTS})"))?;
        Ok(found)
    }

    /// Stores what `change` makes of an object, where `None` is no object, and starts afresh if someone else writes
    /// meanwhile. An object without a UID is given a new one. Returns what is stored.
    pub async fn edit<R: Resource>(
        &self,
        name: &str,
        change: impl Fn(Option<R>) -> Option<R>,
    ) -> Result<Option<Object>> {
        for _ in 0..ATTEMPTS {
            let stored = self.get::<R>(name).await?;
            let mut wanted: Option<Object> = change(stored.clone()).map(Into::into);
            let stored: Option<Object> = stored.map(Into::into);
            let written = match (&mut wanted, &stored) {
                (None, None) => Ok(()),
                (None, Some(stored)) => self.0.delete(stored).await,
                (Some(wanted), Some(stored)) if wanted == stored => Ok(()),
                (Some(wanted), stored) => {
                    if wanted.meta().uid.is_empty() {
                        stamp_new(wanted, Timestamp::now());
                    }
                    let version = stored.as_ref().map(|stored| stored.meta().resource_version.clone());
                    wanted.meta_mut().resource_version = version.unwrap_or_default();
                    self.0.write(&Entry { object: wanted.clone(), tombstone: false }).await
                }
            };
            match written {
                Ok(()) => return Ok(wanted),
                Err(error) if error.is_lost_race() => {}
                Err(error) => return Err(error).context(format!("cannot write {} {name} ({RIGHTS})", R::KIND.name())),
            }
        }
        bail!("{} {name} keeps changing; try again", R::KIND.name())
    }

    /// Deletes this very object, however it is changed meanwhile, and whatever finalizers it has.
    pub async fn delete(&self, object: &Object) -> Result<()> {
        let task = || format!("cannot delete {} {}", object.kind().name(), object.name());
        for _ in 0..ATTEMPTS {
            let stored = self.0.object(object.kind(), object.name()).await.with_context(task)?;
            let Some(stored) = stored.filter(|stored| stored.meta().uid == object.meta().uid) else { return Ok(()) };
            match self.0.delete(&stored).await {
                Err(error) if error.is_lost_race() => {}
                settled => return settled.with_context(task),
            }
        }
        bail!("{}: it keeps changing; try again", task())
    }

    pub async fn exists(&self, object: &Object) -> bool {
        !matches!(self.0.object(object.kind(), object.name()).await, Ok(None))
    }

    /// Has every replica refuse these passwords and their tokens, whatever file it still holds.
    pub async fn retire(&self, identity: &str, fingerprints: &[String]) -> Result<()> {
        self.edit_retired(identity, |retired| {
            retired.extend_from_slice(fingerprints);
            retired.sort();
            retired.dedup();
        })
        .await
    }

    pub async fn edit_retired(&self, identity: &str, change: impl Fn(&mut Vec<String>)) -> Result<()> {
        let change = |stored: Option<RetiredPasswords>| {
            let new = || RetiredPasswords { metadata: ObjectMeta::named(identity), fingerprints: Vec::new() };
            let mut retired = stored.unwrap_or_else(new);
            change(&mut retired.fingerprints);
            (!retired.fingerprints.is_empty()).then_some(retired)
        };
        self.edit(identity, change).await.map(drop)
    }
}
