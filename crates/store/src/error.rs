//! What can go wrong with a read or a write.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the object does not exist")]
    NotFound,
    #[error("the object already exists")]
    AlreadyExists,
    #[error("the object has been modified")]
    Conflict,
    #[error("the object is larger than 1 MiB, or is a Group with more than 8 MiB of members")]
    TooLarge,
    #[error("this replica's copy of users and tokens is not known to be current")]
    Stale,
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
    /// Whether someone else wrote first, so that reading again and retrying may succeed.
    pub fn is_lost_race(&self) -> bool {
        matches!(self, Self::NotFound | Self::AlreadyExists | Self::Conflict)
    }
}
