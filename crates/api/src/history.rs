//! The stored part of the audit log: changes to accounts and access, and recent logins.

use crate::defaults::is_default;
use crate::meta::ObjectMeta;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::net::IpAddr;

/// One record of the history. docs/architecture.md says how entries are spread over records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct History {
    pub metadata: ObjectMeta,
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<ChangeEntry>,
    #[serde(skip_serializing_if = "is_default")]
    pub logins: Vec<LoginEntry>,
    /// How many changes had to go, because their day's record was full.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: u64,
}

/// Entries sort by time. Every replica holds all of them in memory, so their texts are boxed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ChangeEntry {
    pub time: Timestamp,
    /// As in the audit log, such as `user_disabled`.
    pub event: Box<str>,
    /// Who did it. This is empty for what happened by itself.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub actor: Box<str>,
    /// Whom it was done to.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub user: Box<str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub group: Box<str>,
    /// The ID of the grant.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub grant: Box<str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub detail: Box<str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LoginEntry {
    pub time: Timestamp,
    pub user: Box<str>,
    pub provider: Box<str>,
    /// How the person proved who they are, such as `basic+totp`.
    pub method: Box<str>,
    pub source: Option<IpAddr>,
}
