//! What Portcullis keeps about a person beside their User. It is stored, but the API never shows it.

use crate::Secret;
use crate::defaults::is_default;
use crate::login_method::Method;
use crate::meta::ObjectMeta;
use crate::user::User;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// All of it is one record, so that one conditional write both spends a code or a link and has its effect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct UserState {
    /// Its name is the user name.
    pub metadata: ObjectMeta,
    /// The User's UID when this was last written.
    #[serde(rename = "userUID")]
    pub user_uid: String,
    /// The User's Identities when this was last written.
    #[serde(skip_serializing_if = "is_default")]
    pub identities: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub suspension: Option<Suspension>,
    /// When a suspension was last lifted, in seconds since the epoch.
    #[serde(skip_serializing_if = "is_default")]
    pub enabled_at: i64,
    /// How many times all of the person's sessions have been ended. A login remembers this number, and counts only
    /// while it has not grown. Unlike a time, it does not depend on the replicas' clocks.
    #[serde(skip_serializing_if = "is_default")]
    pub revocations: u32,
    /// When that last happened, in seconds since the epoch.
    #[serde(skip_serializing_if = "is_default")]
    pub revoked_at: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub passwords: Vec<ChosenPassword>,
    #[serde(skip_serializing_if = "is_default")]
    pub invitation: Option<Invitation>,
    #[serde(skip_serializing_if = "is_default")]
    pub factors: Vec<Factor>,
    /// The hashes of the recovery codes that have not been used.
    #[serde(skip_serializing_if = "is_default")]
    pub recovery_codes: Vec<Secret>,
    /// The wrong TOTP codes since the last right one.
    #[serde(skip_serializing_if = "is_default")]
    pub wrong_codes: u32,
    /// When the last of those was tried, in seconds since the epoch.
    #[serde(skip_serializing_if = "is_default")]
    pub wrong_code_at: i64,
    /// The passkey challenges that have been answered, and have yet to expire.
    #[serde(skip_serializing_if = "is_default")]
    pub spent_challenges: Vec<SpentChallenge>,
}

impl UserState {
    /// A User that is deleted and made again by the same account's login is the same person. They must not shed a
    /// suspension or a factor that way.
    pub fn belongs_to(&self, user: &User) -> bool {
        self.user_uid == user.metadata.uid || self.identities.iter().any(|identity| user.identities.contains(identity))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Suspension {
    pub by: String,
    pub at: Timestamp,
    pub reason: String,
}

/// A password that a person has set for an account in a password file. Replicas may not write to that file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ChosenPassword {
    pub identity: String,
    /// The fingerprint of the line that this stands in for. Once an admin changes the line, the line counts again.
    pub replaces: String,
    /// This is empty while the account waits for its invitation to be accepted. No password works then.
    pub hash: Secret,
}

/// A link that works once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Invitation {
    /// The hash of the link's secret.
    pub hash: Secret,
    pub expires_at: Timestamp,
    /// The link works only for this very User.
    #[serde(rename = "userUID")]
    pub user_uid: String,
    /// The Identity whose password the link sets. It is empty if the link only enrols a factor.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Factor {
    pub id: String,
    /// What its owner calls it.
    pub name: String,
    pub created_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_used_at: Option<Timestamp>,
    #[serde(flatten)]
    pub key: FactorKey,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum FactorKey {
    Totp {
        sealed_secret: String,
        /// The time step of the last code that was accepted. No code up to it is accepted again.
        last_step: u64,
    },
    Passkey {
        /// WebAuthn's user handle, which is derived from the UID of the User that enrolled the passkey.
        user_handle: String,
        /// The public key and its counter, as webauthn-rs serialises them.
        credential: Value,
    },
}

impl FactorKey {
    pub fn method(&self) -> Method {
        match self {
            Self::Totp { .. } => Method::Totp,
            Self::Passkey { .. } => Method::Passkey,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SpentChallenge {
    pub id: String,
    /// Seconds since the epoch.
    pub expires_at: i64,
}
