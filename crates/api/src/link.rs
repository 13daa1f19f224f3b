//! The calls that a member makes to its hub's issuer. Each is a POST of JSON.
//!
//! A hub and its members are upgraded apart, so fields may be added here, but none may change.

use crate::Secret;
use crate::defaults::is_default;
use crate::login_method::Method;
use crate::people::{EffectiveBinding, Person};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// This takes the invitation's secret. The others take the member's credential.
pub const JOIN_PATH: &str = "/link/join";
pub const REDEEM_PATH: &str = "/link/redeem";
pub const POLL_PATH: &str = "/link/poll";
/// This takes one handle, and answers as a poll would. It is counted with the logins, and so cannot crowd out the
/// polls.
pub const CONFIRM_PATH: &str = "/link/confirm";
pub const REPORT_PATH: &str = "/link/report";
pub const LEAVE_PATH: &str = "/link/leave";
/// Where a hub sends a browser back to, at the member's issuer.
pub const CALLBACK_PATH: &str = "/link/callback";

/// The most sessions of the hub that may be in use at one member.
pub const MAX_SESSIONS: usize = 10_000;
/// A member reads no larger answer from its hub.
pub const MAX_ANSWER_BYTES: usize = 64 * 1024 * 1024;
pub const MAX_WAIT_SECONDS: u64 = 20;
pub const MAX_REPORT_BYTES: usize = 256 * 1024;
/// More than this would not fit in a report.
const MAX_PEOPLE: usize = 2000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Join {
    pub credential_hash: String,
    pub server: String,
    pub issuer: String,
    pub report: Report,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Redeem {
    pub ticket: Secret,
    /// The PKCE code verifier, for a ticket that came through a browser.
    pub code_verifier: Option<Secret>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Redeemed {
    /// Names the session in later polls. It works for this member alone, and is no token.
    pub handle: String,
    pub session: HubSession,
    /// For how long the member's access token may last.
    pub expires_in: i64,
    /// When the token that was shown for the ticket expires, in seconds since the epoch. No child may outlast that.
    pub subject_ends_at: Option<i64>,
}

/// What a hub says of one session that is in force. A member's token records hold it, so it is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HubSession {
    /// The person's name at the hub.
    pub user: String,
    pub uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
    /// The groups that they have only by a grant, each with the second at which that ends.
    #[serde(skip_serializing_if = "is_default")]
    pub grants: BTreeMap<String, i64>,
    pub methods: Vec<Method>,
    /// Seconds since the epoch, as is the next.
    pub auth_time: i64,
    pub expires_at: Option<i64>,
}

/// Asks about sessions. The hub answers once they differ from what the member knows, or after `wait_seconds`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Poll {
    pub handles: Vec<String>,
    /// The `digest` of the last answer.
    pub known: String,
    pub wait_seconds: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PollAnswer {
    pub digest: String,
    /// This is `None` if nothing differs from what the member knows.
    pub news: Option<News>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct News {
    /// One for each handle, in order. `None` means that the session is not in force.
    pub sessions: Vec<Option<HubSession>>,
    /// What verifies the hub's issuer. The member follows its rotation.
    pub authority: String,
}

/// What a member says of itself, whenever that changes. The hub stores it, and grants nothing because of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Report {
    pub version: String,
    pub server_authority: String,
    pub issuer_authority: String,
    /// The roles that are bound to the hub's people, by their names at the hub.
    pub by_user: BTreeMap<String, Vec<EffectiveBinding>>,
    pub by_group: BTreeMap<String, Vec<EffectiveBinding>>,
    /// The member's own accounts.
    #[serde(deserialize_with = "at_most_max_people")]
    pub people: Vec<Person>,
    /// Accounts or roles were left out, to keep within [`MAX_REPORT_BYTES`].
    pub is_cut: bool,
    /// Names were left out of `by_user`.
    pub lacks_users: bool,
}

/// A `Person` takes far more memory than the `{}` that stands for one, so the count is checked as they are read.
fn at_most_max_people<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Person>, D::Error> {
    struct People;
    impl<'de> Visitor<'de> for People {
        type Value = Vec<Person>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(formatter, "at most {MAX_PEOPLE} people")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<Person>, A::Error> {
            // The deserializer refuses a list whose end has not been read.
            std::iter::from_fn(|| items.next_element().transpose()).take(MAX_PEOPLE).collect()
        }
    }
    deserializer.deserialize_seq(People)
}
