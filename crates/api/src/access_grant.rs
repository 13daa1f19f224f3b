//! Membership of a group for a time, from its request to its end.

use crate::defaults::is_default;
use crate::meta::ObjectMeta;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A request that nobody has decided lapses after this long.
pub const REQUEST_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// Only its phase, and who changed that and when, ever change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AccessGrant {
    /// Its name is the ID that people type.
    pub metadata: ObjectMeta,
    pub user: String,
    #[serde(rename = "userUID")]
    pub user_uid: String,
    pub group: String,
    /// How long the membership lasts, from the approval.
    pub seconds: i64,
    pub reason: String,
    /// Use [`Self::phase_at`], because time ends a grant without any write.
    pub phase: GrantPhase,
    /// Who granted, approved or denied it.
    #[serde(skip_serializing_if = "is_default")]
    pub decided_by: String,
    #[serde(skip_serializing_if = "is_default")]
    pub ends_at: Option<Timestamp>,
    /// Who ended or withdrew it early.
    #[serde(skip_serializing_if = "is_default")]
    pub ended_by: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GrantPhase {
    #[default]
    Pending,
    Active,
    Denied,
    /// Someone ended the grant, or withdrew the request.
    Ended,
    /// The grant ran out, or nobody decided the request.
    Expired,
}

impl AccessGrant {
    /// `now` is in seconds since the epoch.
    pub fn phase_at(&self, now: i64) -> GrantPhase {
        match self.phase {
            GrantPhase::Pending | GrantPhase::Active if now >= self.last_second() => GrantPhase::Expired,
            phase => phase,
        }
    }

    /// When it ends or has ended, in seconds since the epoch. A request ends when it lapses.
    pub fn last_second(&self) -> i64 {
        match (self.ends_at, self.phase) {
            (Some(end), _) => end.as_second(),
            (None, GrantPhase::Pending) => self.metadata.created_second().saturating_add(REQUEST_LIFETIME.as_secs()),
            (None, _) => self.metadata.created_second(),
        }
    }
}
