//! Records in bulk, for backups. Unlike the store's other writes, these keep an object's UID and times.

use crate::Error;
use crate::cluster::Cluster;
use crate::record::Record;
use portcullis_api::Object;
use serde::Deserialize;
use serde_json::{Value, json};

/// What a record holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub object: Object,
    /// A deleted token whose code must stay spent.
    pub tombstone: bool,
}

impl Entry {
    pub fn open(record: &Value) -> Result<Self, Error> {
        let nameless = |_| Error::Unreadable { record: "without a name".to_owned(), why: "it is damaged".to_owned() };
        let stored = Record::deserialize(record).map_err(nameless)?.open()?;
        Ok(Self { object: stored.object, tombstone: stored.tombstone })
    }

    pub fn check_size(&self) -> Result<(), Error> {
        Record::new(&self.object, self.tombstone).map(drop)
    }
}

pub struct Records(Cluster);

impl Records {
    pub fn new(client: kube::Client) -> Self {
        Self(Cluster::new(client))
    }

    /// Gives `take` every record as it is stored, readable or not, all as of one moment.
    pub async fn each<E: From<Error>>(&self, mut take: impl FnMut(Value) -> Result<(), E>) -> Result<(), E> {
        let mut from = String::new();
        loop {
            let page = self.0.page(&from).await?;
            page.items.iter().try_for_each(|record| take(json!(record)))?;
            from = page.metadata.r#continue;
            if from.is_empty() {
                return Ok(());
            }
        }
    }

    /// Replaces the record of the object's resource version, or creates one if it has none.
    pub async fn write(&self, entry: &Entry) -> Result<(), Error> {
        let record = Record::new(&entry.object, entry.tombstone)?;
        let is_new = record.metadata.resource_version.is_empty();
        if is_new { self.0.create(&record).await } else { self.0.replace(&record).await }.map(drop)
    }
}
