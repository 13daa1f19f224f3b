//! Records in the cluster, and the index that answers reads.
//!
//! Every object is one record of one CRD, so a single watch delivers all changes in the order they happened: a token
//! is never seen before its User, nor a revocation after what followed it. `follow` owns that watch and is the index's
//! only writer.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod activity;
pub mod bindings;
mod cluster;
mod follow;
mod groups;
mod index;
mod people;
mod probe;
mod prune;
mod record;
mod review;
mod tokens;
pub mod transfer;
mod write;

pub use groups::ProviderMark;
pub use index::{Change, Handle, Index};
pub use review::{Claim, Policy, Refusal, Session};
pub use write::stamp_new;

use governor::DefaultDirectRateLimiter;
use portcullis_api::{Kind, Object, Resource};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// An index not shown to be current for this long answers nothing.
const STALENESS_BOUND: Duration = Duration::from_secs(15);
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(3);
/// How long a code may be exchanged, in seconds.
pub const CODE_LIFETIME: i64 = 300;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the object does not exist")]
    NotFound,
    #[error("the object already exists")]
    AlreadyExists,
    #[error("the object has been modified")]
    Conflict,
    #[error("the object is larger than 1 MiB")]
    TooLarge,
    #[error("this replica's copy of users and tokens is not known to be current")]
    Stale,
    #[error("too many unknown tokens are being looked up")]
    LookupsExhausted,
    #[error("too many requests are waiting for the cluster")]
    Overloaded,
    #[error("this user has been issued too many tokens in the last few minutes")]
    TooManyTokens,
    #[error("record {record} cannot be read: {why}")]
    Unreadable { record: String, why: String },
    #[error("the watch is older than the cluster's history")]
    WatchExpired,
    #[error("the cluster's API failed: {0}")]
    Cluster(String),
}

impl Error {
    /// Someone else wrote first; reading again and retrying may succeed.
    pub fn is_lost_race(&self) -> bool {
        matches!(self, Self::NotFound | Self::AlreadyExists | Self::Conflict)
    }
}

pub struct Store {
    cluster: cluster::Cluster,
    index: RwLock<Index>,
    /// The index's revision, for those who wait on it.
    revision: watch::Sender<u64>,
    activity: activity::Activity,
    lookups: DefaultDirectRateLimiter,
}

impl Store {
    /// Answers nothing until [`Store::run`] has filled the index.
    pub fn new(client: kube::Client) -> Self {
        Self {
            cluster: cluster::Cluster::new(client),
            index: RwLock::default(),
            revision: watch::Sender::new(0),
            activity: activity::Activity::default(),
            lookups: review::lookup_budget(),
        }
    }

    /// Keeps the index current, records token use and prunes. Never returns.
    pub async fn run(&self) {
        tokio::join!(self.follow(), self.record_activity(), self.prune());
    }

    /// The index, if it is known to be current. Do not hold it across an `await`.
    pub fn index(&self) -> Result<RwLockReadGuard<'_, Index>, Error> {
        let index = self.last_known_index();
        let is_current = index.current_as_of.is_some_and(|at: Instant| at.elapsed() < STALENESS_BOUND);
        if is_current { Ok(index) } else { Err(Error::Stale) }
    }

    /// The index however old it is. Only for reasons to refuse.
    pub fn last_known_index(&self) -> RwLockReadGuard<'_, Index> {
        self.index.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Signals each time the index has taken in a change.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.revision.subscribe()
    }

    /// Reads from the cluster, so it sees what any replica has just written.
    pub async fn fetch_object(&self, kind: Kind, name: &str) -> Result<Option<Object>, Error> {
        self.cluster.object(kind, name).await
    }

    pub async fn fetch<R: Resource>(&self, name: &str) -> Result<Option<Arc<R>>, Error> {
        Ok(self.fetch_object(R::KIND, name).await?.as_ref().and_then(R::within).cloned())
    }

    /// Whether the index reached `revision` within a few seconds.
    pub async fn reaches(&self, revision: u64) -> bool {
        self.await_index(CATCH_UP_PATIENCE, |index| index.revision >= revision).await
    }

    /// Whether the index came to satisfy `condition` within `patience`.
    async fn await_index(&self, patience: Duration, condition: impl Fn(&Index) -> bool) -> bool {
        let mut changes = self.changes();
        let satisfied =
            async { while !self.index().is_ok_and(|index| condition(&index)) && changes.changed().await.is_ok() {} };
        tokio::time::timeout(patience, satisfied).await.is_ok()
    }
}
