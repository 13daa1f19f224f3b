//! What the admin commands and the console ask about people, grants and the history, and what they are told.
//!
//! These requests go to the cluster's API, below [`API_PATH`], so that kube-apiserver authenticates the caller.

use crate::access_grant::GrantPhase;
use crate::clusters::MemberState;
use crate::history::{ChangeEntry, LoginEntry};
use crate::user_state::Suspension;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::fmt;

pub const API_PATH: &str = "/apis/user.openshift.io/v1";
pub const PEOPLE: &str = "people";
pub const GRANTS: &str = "accessgrants";
pub const AUDIT_EVENTS: &str = "auditevents";

/// A User, or an account in a password file that has not logged in yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Person {
    pub name: String,
    pub full_name: String,
    pub providers: Vec<String>,
    pub identities: Vec<String>,
    pub state: PersonState,
    pub suspension: Option<Suspension>,
    /// The Groups that list them.
    pub groups: Vec<String>,
    /// Their grants that are active.
    pub grants: Vec<Grant>,
    pub factors: Vec<FactorSummary>,
    pub recovery_codes: usize,
    pub mfa_required: bool,
    /// Whether they have an account in a password file, whose password an invitation can set.
    pub has_password: bool,
    pub created_at: Option<Timestamp>,
    pub last_login: Option<Timestamp>,
    pub invitation_expires_at: Option<Timestamp>,
    /// This is `None` if it was not asked for, or if the caller may not list role bindings.
    pub bindings: Option<Vec<EffectiveBinding>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PersonState {
    #[default]
    Active,
    /// They have yet to set their password.
    Invited,
    /// They must have a factor and have none, so they cannot log in.
    NeedsFactor,
    Disabled,
    /// They have no account at any provider that is in force.
    NoAccount,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FactorSummary {
    pub id: String,
    /// `totp` or `passkey`.
    pub r#type: String,
    pub name: String,
    pub created_at: Timestamp,
    pub last_used_at: Option<Timestamp>,
}

/// A role that a person has, and how they come to have it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct EffectiveBinding {
    pub role: String,
    /// This is empty for a ClusterRoleBinding.
    pub namespace: String,
    /// The binding's name.
    pub binding: String,
    /// The group that the binding names. It is empty if the binding names the person.
    pub group: String,
    /// When the grant of that group ends, if they have the group only by a grant.
    pub until: Option<Timestamp>,
    /// The member that has the binding. It is empty for this cluster.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
}

/// Reads as in `edit in shop through oncall until 2027-01-05T17:00:00Z`.
impl fmt::Display for EffectiveBinding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.role)?;
        let until = self.until.map(|time| time.to_string()).unwrap_or_default();
        for (word, value) in
            [("in", &self.namespace), ("on", &self.cluster), ("through", &self.group), ("until", &until)]
        {
            if !value.is_empty() {
                write!(formatter, " {word} {value}")?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PeopleQuery {
    /// Text in a name, a full name, an Identity or a group, in any case.
    pub search: String,
    /// The page starts after this name.
    pub after: String,
    /// 0 means everyone.
    pub limit: usize,
    pub with_bindings: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PeoplePage {
    pub people: Vec<Person>,
    /// How many people match the search, on all pages.
    pub total: usize,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PersonDetails {
    #[serde(flatten)]
    pub person: Person,
    /// How many of their tokens and sessions have not ended.
    pub sessions: usize,
    /// Newest first.
    pub recent_logins: Vec<LoginEntry>,
}

/// Who can do what.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AccessReview {
    pub time: Timestamp,
    pub dormant_after_seconds: i64,
    pub people: Vec<ReviewedPerson>,
    /// The roles of everyone who logs in. They are left out of each person's own.
    pub everyone: Vec<EffectiveBinding>,
    /// At a hub, the members whose roles and accounts are included.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<ReviewedMember>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReviewedMember {
    pub name: String,
    pub state: MemberState,
    /// When its roles or accounts were last known to change.
    pub reported_at: Option<Timestamp>,
    /// Why the review may lack some of its roles or accounts. This is empty if it has them all.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub gap: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReviewedPerson {
    #[serde(flatten)]
    pub person: Person,
    /// They have not logged in for the review's period.
    pub dormant: bool,
    /// No account logs in under this name, which a User, a Group or a role binding still has.
    pub orphaned: bool,
    /// The member whose own account this is. It is empty for this cluster's people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct InvitationRequest {
    /// Whether the link sets a new password. The old one, and every session, then end at once.
    pub reset_password: bool,
    /// The password file's provider. It is needed only if the person has accounts in several.
    pub provider: String,
    /// The fingerprint of the account's line, if that was written a moment ago and may not be in force yet.
    pub fingerprint: String,
    /// 0 means three days.
    pub valid_seconds: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct InvitationLink {
    /// Whoever has this can take the account.
    pub invitation: String,
    pub expires_at: Timestamp,
    pub sets_password: bool,
}

/// The answer to `disable`, `enable`, `revoke` and `reset-mfa`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PersonChanged {
    pub person: Person,
    /// This is false if the person was in that state already.
    pub changed: bool,
    /// After `reset-mfa`, the link with which someone who must have a factor enrols a new one.
    pub link: Option<InvitationLink>,
}

/// The body of a request that takes nothing but an optional reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Comment {
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NewGrant {
    /// Whom the caller grants the group to. If it is empty, the caller asks for the group.
    pub user: String,
    pub group: String,
    pub seconds: i64,
    pub reason: String,
}

/// A grant or a request, as one caller sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Grant {
    pub id: String,
    pub user: String,
    pub group: String,
    pub seconds: i64,
    pub reason: String,
    pub state: GrantPhase,
    pub created_at: Option<Timestamp>,
    pub decided_by: String,
    pub ends_at: Option<Timestamp>,
    pub ended_by: String,
    /// The person has no factor, and so cannot log in while they have this group.
    pub needs_factor: bool,
    /// Whether the caller may approve or deny it.
    pub may_decide: bool,
    /// Whether the caller may end it.
    pub may_end: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GrantList {
    /// Newest first.
    pub grants: Vec<Grant>,
    /// What the caller may ask for.
    pub requestable: Vec<Requestable>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Requestable {
    pub group: String,
    pub max_seconds: i64,
    pub approvers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AuditQuery {
    /// Only what was done by or to this user.
    pub user: String,
    /// Text in any field, in any case.
    pub search: String,
    pub since: Option<Timestamp>,
    /// Only what happened before this time. The next page starts at the time of a page's last event.
    pub before: Option<Timestamp>,
    /// Whether logins are listed beside the changes.
    pub with_logins: bool,
    /// 0 means all.
    pub limit: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AuditPage {
    /// Newest first. A login has the event `login`.
    pub events: Vec<ChangeEntry>,
    /// The `before` of the next page, if there is one.
    pub next: Option<Timestamp>,
    /// How many changes of the period were dropped, because their day's record was full.
    pub dropped: u64,
}

/// A change that a command or the console has made in the cluster itself, where no replica sees who made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeReport {
    pub event: ReportedEvent,
    #[serde(default)]
    pub user: String,
    #[serde(default)]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReportedEvent {
    UserAdded,
    PasswordSet,
    UserRemoved,
    UserReleased,
    ProviderAdded,
    ProviderRemoved,
    SettingsChanged,
    Imported,
    Exported,
}
