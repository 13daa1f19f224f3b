//! Records for commands, which have no index. Unlike the store's other writes, these keep an object's UID and times.

use crate::Error;
use crate::cluster::Cluster;
pub use crate::record::Entry;
use crate::record::Record;
use portcullis_api::{Kind, Object};
use serde::Deserialize;
use serde_json::{Value, json};

impl Entry {
    pub fn open(record: &Value) -> Result<Self, Error> {
        let nameless = |_| Error::Unreadable { record: "without a name".to_owned(), why: "it is damaged".to_owned() };
        Record::deserialize(record).map_err(nameless)?.open()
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

    pub async fn object(&self, kind: Kind, name: &str) -> Result<Option<Object>, Error> {
        self.0.object(kind, name).await
    }

    /// Gives `take` every record as it is stored, readable or not, all as of one moment.
    pub async fn each<E: From<Error>>(&self, mut take: impl FnMut(Value) -> Result<(), E>) -> Result<(), E> {
        self.0.pages(|_, records| records.iter().try_for_each(|record| take(json!(record)))).await
    }

    /// Fails with [`Error::Conflict`] unless the object's resource version is the stored one.
    pub async fn delete(&self, object: &Object) -> Result<(), Error> {
        self.0.delete_object(object).await
    }

    /// Replaces the record of the object's resource version, or creates one if it has none.
    pub async fn write(&self, entry: &Entry) -> Result<(), Error> {
        let record = Record::new(&entry.object, entry.tombstone)?;
        let is_new = record.metadata.resource_version.is_empty();
        if is_new { self.0.create(&record).await } else { self.0.replace(&record).await }.map(drop)
    }
}
