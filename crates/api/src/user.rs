//! The `user.openshift.io` group.

use crate::defaults::is_default;
use crate::members::Members;
use crate::meta::{ObjectMeta, ObjectReference};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A person known to the cluster. Role bindings and Groups refer to its name. Deleting it ends its tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct User {
    pub metadata: ObjectMeta,
    /// The person's name, for display.
    #[serde(skip_serializing_if = "is_default")]
    pub full_name: String,
    /// The Identities that log in as this User.
    #[serde(skip_serializing_if = "is_default")]
    pub identities: Vec<String>,
    /// Filled only in `users/~`, and dropped on write. Use Group objects to set membership.
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
}

/// An account at an identity provider, and the User that it logs in as.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Identity {
    pub metadata: ObjectMeta,
    /// The identity provider's name.
    pub provider_name: String,
    /// The account's ID at that provider.
    pub provider_user_name: String,
    /// The User, by name and UID.
    pub user: ObjectReference,
    /// What the provider said about the account at its first login.
    #[serde(skip_serializing_if = "is_default")]
    pub extra: BTreeMap<String, String>,
}

impl Identity {
    /// An annotation that distinguishes this account from a later one with the same ID. Its value is an LDAP entry's
    /// UUID, or the host of an OAuth server.
    pub const ORIGIN: &str = "portcullis.dev/origin";

    pub fn origin(&self) -> Option<&str> {
        self.metadata.annotations.get(Self::ORIGIN).map(String::as_str)
    }

    /// Whether `origin` differs from the recorded one, so that an account with the same ID is someone else's. It is
    /// false if either is unknown.
    pub fn has_other_origin(&self, origin: &str) -> bool {
        !origin.is_empty() && self.origin().is_some_and(|known| known != origin)
    }

    pub fn name_for(provider: &str, account: &str) -> String {
        format!("{provider}:{account}")
    }
}

/// A named set of users, for role bindings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Group {
    pub metadata: ObjectMeta,
    /// The members' user names.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<String>")]
    pub users: Members,
}

/// A view of the link between an Identity and a User. Writing it edits both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct UserIdentityMapping {
    pub metadata: ObjectMeta,
    /// The Identity, whose name this mapping shares.
    pub identity: ObjectReference,
    /// The User that it logs in as.
    pub user: ObjectReference,
}
