//! Kinds that are stored and never served. Each is a reason to refuse, or bookkeeping between replicas.

use crate::is_default;
use crate::meta::ObjectMeta;
use serde::{Deserialize, Serialize};

/// A user name whose holder has gone. Groups and role bindings refer to names, so the next holder would get its rights.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RemovedUser {
    /// Its name is the user name.
    pub metadata: ObjectMeta,
    pub cause: RemovalCause,
    /// Empty if the holder had no User yet.
    #[serde(rename = "userUID", skip_serializing_if = "is_default")]
    pub user_uid: String,
    /// The Identities that logged in under this name.
    #[serde(skip_serializing_if = "is_default")]
    pub identities: Vec<String>,
    /// For [`RemovalCause::LeftPasswordFile`]: the fingerprint of the line that went.
    #[serde(skip_serializing_if = "is_default")]
    pub password: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RemovalCause {
    /// `portcullis user remove`. Nobody gets the name until an admin releases it.
    #[default]
    Removed,
    /// The User was deleted through the API, which is also how an admin ends all of someone's sessions. Or it lost its
    /// last Identity there.
    UserDeleted,
    /// The account's line was taken out of its password file by hand, perhaps by mistake.
    LeftPasswordFile,
}

/// Passwords that a command has replaced or removed, and that replicas may still hold, as while the operator is stopped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RetiredPasswords {
    /// Its name is that of the account's Identity.
    pub metadata: ObjectMeta,
    pub fingerprints: Vec<String>,
}

/// The latest round of questions to one provider about its accounts. The replica that writes it runs the round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RecheckRound {
    /// Its name is the provider's.
    pub metadata: ObjectMeta,
    /// Seconds since the epoch.
    pub started_at: i64,
}
