//! Where records are kept. `testing::contract` holds every backend to the same behaviour.

use crate::error::Error;
use crate::record::Record;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use std::time::Duration;

pub type Pending<'a, T> = BoxFuture<'a, Result<T, Error>>;
pub type WatchStream = BoxStream<'static, Result<WatchEvent, Error>>;

/// A set of records with Kubernetes' semantics: every change gets the next revision, and writes are conditional.
pub trait Backend: Send + Sync {
    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Record>>;

    /// Fails with [`Error::AlreadyExists`] if the name is taken.
    fn create<'a>(&'a self, record: &'a Record) -> Pending<'a, Record>;

    /// Fails with [`Error::Conflict`] unless the record's resource version is the stored one.
    fn replace<'a>(&'a self, record: &'a Record) -> Pending<'a, Record>;

    /// Fails with [`Error::Conflict`] unless `resource_version` is the stored one.
    fn delete<'a>(&'a self, name: &'a str, resource_version: &'a str) -> Pending<'a, ()>;

    /// The first page of all records, or the one that `continue_token` names. All pages show the same revision.
    fn list(&self, continue_token: Option<String>) -> Pending<'_, Page>;

    /// The latest revision, by a read that no cache may answer.
    fn current_revision(&self) -> Pending<'_, u64>;

    /// The changes after the revision `from`, in order. The stream ends by itself after `duration`.
    ///
    /// It yields [`Error::WatchExpired`] if those changes are no longer known.
    fn watch(&self, from: u64, duration: Duration) -> Pending<'_, WatchStream>;
}

pub struct Page {
    pub revision: u64,
    pub records: Vec<Record>,
    /// `None` on the last page.
    pub continue_token: Option<String>,
}

#[derive(Clone, Debug)]
pub enum WatchEvent {
    Written(Record),
    /// The record as it last was, with the revision of its deletion.
    Deleted(Record),
    /// Every change up to this revision has been sent.
    Bookmark(u64),
}
