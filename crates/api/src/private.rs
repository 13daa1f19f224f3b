//! Kinds that are stored, but that the API never shows. They record why a login must be refused, coordinate the
//! replicas, or hold a large Group's members.

use crate::defaults::is_default;
use crate::members::Chunk;
use crate::meta::ObjectMeta;
use serde::{Deserialize, Serialize};

/// Records that a user name is no longer in use. Groups and role bindings refer to names, so someone else who got this
/// name would inherit its rights.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RemovedUser {
    /// Its name is the user name.
    pub metadata: ObjectMeta,
    pub cause: RemovalCause,
    /// This is empty if the person had no User yet.
    #[serde(rename = "userUID", skip_serializing_if = "is_default")]
    pub user_uid: String,
    /// The Identities that logged in under this name.
    #[serde(skip_serializing_if = "is_default")]
    pub identities: Vec<String>,
    /// For [`RemovalCause::LeftPasswordFile`], the fingerprint of the hash in the line that was removed.
    #[serde(skip_serializing_if = "is_default")]
    pub password: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RemovalCause {
    /// An admin ran `portcullis user remove`. Nobody gets the name until an admin releases it.
    #[default]
    Removed,
    /// The User, or its last Identity, was removed through the API. Deleting a User is also how an admin ends all of
    /// someone's sessions.
    UserDeleted,
    /// The account's line was taken out of its password file by hand, perhaps by mistake.
    LeftPasswordFile,
    /// A rule in `spec.workloadIdentities` has given the name to a job.
    Workload,
}

/// Passwords that a command has replaced or removed. Replicas may still have the old file, for example while the
/// operator is stopped, and must refuse these passwords all the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RetiredPasswords {
    /// Its name is that of the account's Identity.
    pub metadata: ObjectMeta,
    pub fingerprints: Vec<String>,
}

/// Records when one provider's accounts were last rechecked. The replica that manages to write this object runs the
/// round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RecheckRound {
    /// Its name is the provider's.
    pub metadata: ObjectMeta,
    /// Seconds since the epoch.
    pub started_at: i64,
}

/// Some of the members of a Group that is too large for one record. It never changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupPart {
    /// Its name is random.
    pub metadata: ObjectMeta,
    pub group: String,
    pub users: Chunk,
}
