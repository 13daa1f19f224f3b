//! Why the console cannot show a page or do what was asked.

use portcullis_identity::{Error, Outage};

pub(super) enum ConsoleError {
    SignedOut,
    /// The cluster refused, with this message for the visitor.
    Forbidden(String),
    /// The cluster did not answer, for this reason.
    Unavailable(String),
}

impl From<Outage> for ConsoleError {
    fn from(outage: Outage) -> Self {
        outage.log();
        Self::Unavailable(outage.public_message())
    }
}

impl From<ConsoleError> for Error {
    fn from(error: ConsoleError) -> Self {
        match error {
            ConsoleError::SignedOut => Self::SignedOut,
            ConsoleError::Forbidden(why) => Self::ClusterForbids(why),
            ConsoleError::Unavailable(why) => Self::ClusterUnavailable(why),
        }
    }
}
