//! The vocabulary of the audit log, which has one line for each decision. docs/monitoring.md lists the same words.

use crate::error_code::ErrorCode;
use jiff::Timestamp;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::people::ReportedEvent;
use serde::Serialize;
use std::net::IpAddr;

/// Where the core reports what it decides.
pub trait Telemetry: Send + Sync {
    fn audit(&self, line: &Line<'_>);

    /// Reviews are too frequent for the audit log, so they are only counted.
    fn count_review(&self, outcome: ReviewOutcome);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReviewOutcome {
    Accepted,
    Refused,
    Error,
}

pub struct Line<'a> {
    pub time: Timestamp,
    pub event: Event,
    pub decision: Decision,
    pub facts: Facts<'a>,
}

impl Serialize for Line<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            time: Timestamp,
            event: &'a str,
            decision: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            reason: Option<&'a str>,
            #[serde(flatten)]
            facts: Facts<'a>,
        }
        let Self { time, event, decision, facts } = *self;
        Fields { time, event: event.as_str(), decision: decision.as_str(), reason: decision.reason(), facts }
            .serialize(serializer)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Login,
    /// A provider has accepted the person, whose login now waits for a second factor.
    FactorAsked,
    Consent,
    DeviceApproval,
    TokenIssued,
    TokenRefreshed,
    RefreshRepeated,
    /// A hub has given a person a ticket for one member.
    TicketIssued,
    TokenRevoked,
    Impersonation,
    /// A write to one of our API groups that the gateway answered, and that kube-apiserver therefore did not see.
    ApiWrite,
    /// A request through the gateway that changes something, or that enters a container.
    ApiRequest,
    /// A request that its token's scopes do not cover.
    Scope,
    /// Any other request that ends in an OAuth error.
    Request,
    ProviderTested,
    /// A change to accounts or access. The stored history keeps those that were allowed.
    Change(Change),
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    UserDisabled,
    UserEnabled,
    UserRevoked,
    UserInvited,
    InvitationAccepted,
    PasswordChanged,
    FactorAdded,
    FactorRemoved,
    FactorsReset,
    RecoveryCodesReplaced,
    RecoveryCodeUsed,
    CodesThrottled,
    AccessRequested,
    AccessGranted,
    AccessApproved,
    AccessDenied,
    AccessEnded,
    AccessExpired,
    MemberAdded,
    MemberRemoved,
    ObjectCreated,
    ObjectUpdated,
    ObjectDeleted,
    ClusterInvited,
    ClusterJoined,
    ClusterRemoved,
    Reported(ReportedEvent),
}

impl Event {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Change(Change::Reported(event)) => event.into(),
            Self::Change(change) => change.into(),
            other => other.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Allow,
    /// The log shows this as `allow`, with the reason.
    Revoke(RevocationReason),
    Deny(Reason),
    /// Nothing could be decided.
    Error(Reason),
}

impl Decision {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow | Self::Revoke(_) => "allow",
            Self::Deny(_) => "deny",
            Self::Error(_) => "error",
        }
    }

    pub fn reason(self) -> Option<&'static str> {
        match self {
            Self::Allow => None,
            Self::Revoke(reason) => Some(reason.as_str()),
            Self::Deny(reason) | Self::Error(reason) => Some(reason.as_str()),
        }
    }
}

/// Why something was denied, or could not be decided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    WrongPassword,
    WrongCode,
    MissingCode,
    SpentCode,
    PasskeyRefused,
    FactorRequired,
    Disabled,
    Throttled,
    ProviderDenied,
    ProviderUnavailable,
    InvalidIdToken,
    ClaimMismatch,
    /// RBAC does not allow it.
    Forbidden,
    /// The caller was given this code, and there is nothing more to say.
    Code(ErrorCode),
}

impl Reason {
    fn as_str(self) -> &'static str {
        match self {
            Self::WrongPassword => "wrong_password",
            Self::WrongCode => "wrong_code",
            Self::MissingCode => "missing_code",
            Self::SpentCode => "spent_code",
            Self::PasskeyRefused => "passkey_refused",
            Self::FactorRequired => "factor_required",
            Self::Disabled => "disabled",
            Self::Throttled => "throttled",
            Self::ProviderDenied => "provider_denied",
            Self::ProviderUnavailable => "provider_unavailable",
            Self::InvalidIdToken => "invalid_id_token",
            Self::ClaimMismatch => "claim_mismatch",
            Self::Forbidden => "forbidden",
            Self::Code(code) => code.as_str(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RevocationReason {
    /// It was deleted through the API.
    Deleted,
    ClientRequest,
    RefreshTokenReused,
    AccountRefused,
    AccountRemoved,
    PasswordChanged,
    UserDisabled,
    /// All of the person's sessions were ended at once.
    SessionsEnded,
    ConsentWithdrawn,
    ClientRemoved,
    ParentEnded,
    RuleRemoved,
    HubSessionEnded,
    LinkEnded,
}

impl RevocationReason {
    fn as_str(self) -> &'static str {
        match self {
            Self::Deleted => "deleted",
            Self::ClientRequest => "client_request",
            Self::RefreshTokenReused => "refresh_token_reused",
            Self::AccountRefused => "account_refused",
            Self::AccountRemoved => "account_removed",
            Self::PasswordChanged => "password_changed",
            Self::UserDisabled => "user_disabled",
            Self::SessionsEnded => "sessions_ended",
            Self::ConsentWithdrawn => "consent_withdrawn",
            Self::ClientRemoved => "client_removed",
            Self::ParentEnded => "parent_ended",
            Self::RuleRemoved => "rule_removed",
            Self::HubSessionEnded => "hub_session_ended",
            Self::LinkEnded => "link_ended",
        }
    }
}

/// Who and what a decision was about. A name that was only typed does not belong here: it may be a password.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Facts<'a> {
    /// Who made a change, or tried to.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub actor: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub user: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub identity: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub provider: &'a str,
    /// How the person proved who they are.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub method: &'a str,
    /// The second factor that they gave.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub factor: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub client: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub scopes: &'a [String],
    /// The name of the OAuthAccessToken, which does not work as one.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub token: &'a str,
    /// The name of the token that a child token was made from.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub parent: &'a str,
    /// The token's [`OAuthAccessToken::purpose`].
    #[serde(skip_serializing_if = "str::is_empty")]
    pub purpose: &'a str,
    /// The name of a hub's member.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub cluster: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub impersonated_user: &'a str,
    /// What the user tried to do in the cluster.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub action: &'a str,
    /// The name of the object that `action` created.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub created: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub group: &'a str,
    /// The ID of a grant or a request.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub grant: &'a str,
    /// More about a change, in words, such as the reason that was given for it.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<IpAddr>,
}

impl<'a> Facts<'a> {
    pub fn of(token: &'a OAuthAccessToken) -> Self {
        Self {
            user: &token.user_name,
            identity: &token.identity,
            client: &token.client_name,
            scopes: &token.scopes,
            token: &token.metadata.name,
            parent: &token.parent,
            purpose: &token.purpose,
            ..Self::default()
        }
    }
}
