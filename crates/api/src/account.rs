//! What a person asks the issuer about their own account, and what they are told. Each request carries their token.

use crate::people::{FactorSummary, Grant};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// `GET` gives an [`OwnAccount`].
pub const ACCOUNT_PATH: &str = "/account";
/// `POST` with the field `password` ends every session, and gives `{}`.
pub const PASSWORD_PATH: &str = "/account/password";
/// `POST` gives a [`TotpOffer`].
pub const TOTP_PATH: &str = "/account/totp";
/// `POST` with the fields `state`, `code` and perhaps `name` gives a [`FactorAdded`].
pub const TOTP_CONFIRM_PATH: &str = "/account/totp/confirm";
/// `POST` with the field `id` gives the [`FactorSummary`] of the factor that was removed.
pub const REMOVE_FACTOR_PATH: &str = "/account/factors/remove";
/// `POST` gives new [`RecoveryCodes`].
pub const RECOVERY_CODES_PATH: &str = "/account/recovery-codes";
/// A refusal of HTTP Basic has this header if a code may have to follow the password.
pub const SECOND_FACTOR_HEADER: &str = "portcullis-second-factor";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct OwnAccount {
    pub user: String,
    pub identity: String,
    /// The groups that this token carries now.
    pub groups: Vec<String>,
    /// The grants that are active.
    pub grants: Vec<Grant>,
    /// How the person proved who they are, such as `basic` and `totp`.
    pub methods: Vec<String>,
    /// The same, in the words of RFC 8176.
    pub amr: Vec<String>,
    pub auth_time: Option<Timestamp>,
    pub session_ends_at: Option<Timestamp>,
    /// Until when this login counts as the fresh proof that a change of password or factor needs.
    pub fresh_until: Option<Timestamp>,
    pub factors: Vec<FactorSummary>,
    pub recovery_codes: usize,
    pub mfa_required: bool,
    /// Whether they logged in with an account in a password file, whose password they can change here.
    pub has_password: bool,
    /// Why this issuer cannot offer passkeys, if it cannot.
    pub passkeys_unavailable: Option<String>,
}

/// A new TOTP secret. Nothing is stored until a code confirms it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TotpOffer {
    /// The `otpauth:` URI, for a QR code.
    pub uri: String,
    /// The secret in base32, for typing.
    pub secret: String,
    /// To be sent back with the code.
    pub state: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FactorAdded {
    pub factor: FactorSummary,
    /// These come with a person's first factor, and are shown only this once.
    pub recovery_codes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RecoveryCodes {
    pub recovery_codes: Vec<String>,
}
