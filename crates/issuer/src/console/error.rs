//! Why the console cannot show a page or do what was asked.

use crate::request::Request;
use portcullis_identity::{Error, ErrorCode, Outage, Refusal};

pub(super) enum ConsoleError {
    SignedOut,
    /// The cluster refused, with this message for the visitor.
    Forbidden(String),
    /// The cluster did not answer, for this reason.
    Unavailable(String),
    /// What the visitor typed cannot be used, for this reason.
    Invalid(String),
    /// Someone else wrote first.
    Conflict(String),
    /// A rule of the identity core refused, and has audited that.
    Refused(Refusal),
}

impl ConsoleError {
    pub fn invalid(why: impl Into<String>) -> Self {
        Self::Invalid(why.into())
    }

    pub fn unknown_intent() -> Self {
        Self::invalid("this page has no such form")
    }

    /// Whether the fault is the cluster's, and not the request's.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Unavailable(_) => true,
            Self::Refused(refusal) => refusal.error().code() == ErrorCode::TemporarilyUnavailable,
            _ => false,
        }
    }

    /// Writes the error to the audit log, unless it is there already.
    pub fn audited(self, request: &Request) -> Refusal {
        request.refuse(match self {
            Self::Refused(refusal) => return refusal,
            Self::SignedOut => Error::SignedOut,
            Self::Forbidden(why) => Error::ClusterForbids(why),
            Self::Unavailable(why) => Error::ClusterUnavailable(why),
            Self::Invalid(why) => Error::Malformed(why),
            Self::Conflict(why) => Error::Conflict(why),
        })
    }
}

impl std::fmt::Display for ConsoleError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::SignedOut => Error::SignedOut.fmt(formatter),
            Self::Refused(refusal) => refusal.fmt(formatter),
            Self::Forbidden(why) | Self::Unavailable(why) | Self::Invalid(why) | Self::Conflict(why) => {
                why.fmt(formatter)
            }
        }
    }
}

impl From<Outage> for ConsoleError {
    fn from(outage: Outage) -> Self {
        outage.log();
        Self::Unavailable(outage.public_message())
    }
}

impl From<Refusal> for ConsoleError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}
