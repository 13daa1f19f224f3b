//! Every reason for which the core refuses a request, mapped once to OAuth's codes and once to the audit log.
//!
//! The message of each variant is shown to the caller. It never repeats what the caller sent.

use crate::audit::{Decision, Event, Reason, RevocationReason};
use crate::denial::Denial;
use crate::error_code::ErrorCode;
use crate::invalid_token::InvalidToken;
use crate::mapping_fault::MappingFault;
use crate::outage::Outage;
use portcullis_api::oauth::OAuthAccessToken;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    // Any request can fail in these ways.
    /// The listener could not make sense of the request, and says why.
    #[error("{0}")]
    Malformed(String),
    #[error("{0} is given more than once")]
    RepeatedParameter(&'static str),
    #[error("the form has expired or came from another site; go back and reload it")]
    ForeignForm,
    #[error("{}", InvalidToken::StoodDown)]
    StoodDown,
    #[error("{limit}; try again in {} s", whole_seconds(*.wait))]
    RateLimited { limit: Limit, wait: Duration },
    #[error("{}", .0.public_message())]
    Unavailable(#[from] Outage),
    #[error("the request was interrupted; try again")]
    Interrupted,

    // These concern the client and what it asks for.
    #[error("client_id is missing")]
    MissingClientId,
    #[error("there is no OAuthClient with this client_id")]
    UnknownClient,
    #[error("the client is unknown or its secret is wrong")]
    WrongClientCredentials,
    #[error("the service account has no redirect URI; annotate it with {annotation_prefix}NAME")]
    ServiceAccountWithoutRedirectUri { annotation_prefix: &'static str },
    #[error("redirect_uri {0}")]
    InvalidRedirectUri(&'static str),
    #[error("response_type must be code or token")]
    UnsupportedResponseType,
    #[error("code_challenge {0}")]
    InvalidCodeChallenge(&'static str),
    #[error("{0}")]
    InvalidScope(&'static str),
    #[error("a requested scope is outside the client's scopeRestrictions")]
    ScopeOutsideRestrictions,
    #[error("nonce must be at most 512 bytes")]
    NonceTooLong,
    #[error("no login is remembered from one application to the next")]
    LoginRequired,
    #[error("the user refused")]
    UserRefused,

    // These concern a login.
    #[error("No identity provider is configured. An administrator can add one to the cluster's login settings.")]
    NoProviders,
    #[error("No identity provider has a login page. Log in with oc login.")]
    NoLoginPage,
    #[error("No identity provider takes a password here. Log in with oc login --web, or portcullis login.")]
    NoPasswordProvider,
    #[error("A non-empty X-CSRF-Token header is required to receive basic-auth challenges")]
    MissingCsrfHeader,
    /// The text says where the name was, such as "idp".
    #[error("{0} names no identity provider")]
    UnknownProvider(&'static str),
    #[error("that user name and password do not match")]
    WrongPassword,
    #[error("this login has expired, or was started in another browser; start again")]
    ForeignCallback,
    #[error("{provider} did not accept this login; start again")]
    ProviderRefused { provider: String },
    #[error(transparent)]
    LoginDenied(#[from] Denial),
    #[error("{}", .0.public_message())]
    ProviderUnavailable(Outage),
    #[error("{}", .0.public_message())]
    LoginInterrupted(Outage),
    #[error("the client hung up before its password had been checked")]
    LoginAbandoned,
    /// A login that was saved in a code or a device's approval is no longer in force.
    #[error("the code's user no longer exists, or must log in again")]
    LoginEnded,

    // These concern a second factor.
    #[error("no code followed the password")]
    MissingFactor,
    #[error("that code is wrong")]
    WrongCode,
    #[error("that code has been used; wait for the next one")]
    SpentCode,
    #[error("the passkey was not accepted")]
    PasskeyRefused,
    #[error("your provider cannot vouch for you without a login; log in there first, and then use your passkey")]
    PasskeyAloneNotEnough,
    #[error("{0}")]
    PasskeysUnavailable(&'static str),
    #[error("the secret of your authenticator app cannot be read; use a recovery code, or ask an administrator")]
    FactorUnreadable,

    // These concern a person's own account.
    #[error(
        "this needs a login from the last 5 minutes, with your factor if you have one, and not by a device code; log in again"
    )]
    StaleProof,
    #[error("this link has been used, has expired or was replaced; ask an administrator for a new one")]
    InvalidInvitation,
    #[error("this took too long; start again")]
    EnrolmentExpired,

    // These concern what an admin or an approver asks for. Each says why in its own words.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    /// The request is well formed, but does not fit the present state.
    #[error("{0}")]
    Conflict(String),

    // These concern the exchange of a code.
    #[error("this grant type is not allowed")]
    GrantTypeNotAllowed,
    #[error("grant_type must be authorization_code, refresh_token, that of a device or that of a token exchange")]
    UnsupportedGrantType,
    #[error("code is missing")]
    MissingCode,
    #[error("the code is unknown, expired or already used")]
    InvalidCode,
    #[error("the code was issued to another client")]
    CodeOfAnotherClient,
    #[error("redirect_uri differs from the one that the code was sent to")]
    RedirectUriMismatch,
    #[error("the client may no longer have the code's scopes")]
    CodeScopesWithdrawn,
    #[error("the user has withdrawn the consent that the code came from")]
    ConsentWithdrawn,
    #[error("code_verifier is missing")]
    MissingCodeVerifier,
    #[error("code_verifier does not match the code's challenge")]
    WrongCodeVerifier,

    // These concern a refresh.
    #[error("refresh_token is missing, or is not one of ours")]
    InvalidRefreshToken,
    #[error("the refresh token was issued to another client")]
    RefreshTokenOfAnotherClient,
    #[error("the client may no longer have the session's scopes")]
    SessionScopesWithdrawn,
    #[error("a session cannot gain scopes")]
    SessionCannotGainScopes,
    #[error("the session is over: {0}")]
    SessionOver(InvalidToken),
    /// This request has revoked the session.
    #[error("the session is over: this refresh token was used before, so someone else may hold it")]
    RefreshTokenReused(Arc<OAuthAccessToken>),
    /// This request has revoked the session.
    #[error("the session is over: the identity provider no longer accepts the account")]
    AccountRefused(Arc<OAuthAccessToken>),
    #[error("the session's identity provider is not configured; if it has gone for good, log in again")]
    SessionProviderAbsent,
    #[error("this replica is loading new settings; try again")]
    LoadingSettings,

    // These concern the device flow.
    #[error("a service account cannot use the device flow")]
    DeviceFlowForServiceAccount,
    #[error("that code is mistyped or has expired")]
    InvalidUserCode,
    #[error("this code has been used already")]
    UserCodeUsed,
    #[error("device_code is missing, or is not this client's")]
    InvalidDeviceCode,
    #[error("the code is unknown, expired or already used")]
    DeviceCodeUsed,
    #[error("the code was not entered in time")]
    DeviceCodeExpired,
    #[error("the code has not been approved yet")]
    AuthorizationPending,
    #[error("the code has not been approved yet")]
    PollingTooFast,

    // These concern a token exchange.
    #[error("the subject token is not valid: {0}")]
    InvalidSubjectToken(InvalidToken),
    /// The token is valid, but may not be exchanged for what is asked.
    #[error("{0}")]
    ExchangeRefused(&'static str),
    #[error("the ClusterRole {0} does not exist, or has only wildcard rules, which a child token does not follow")]
    RoleCoversNothing(String),
    #[error("the ID token {0}")]
    InvalidIdToken(&'static str),
    /// The values that a rule asks for are not a stranger's to learn.
    #[error("no rule in spec.workloadIdentities admits this ID token; the replicas' log says which claim differs")]
    ClaimMismatch,
    #[error("the rule's user name is a person's, or was; an administrator must give the rule another")]
    WorkloadNameTaken,

    // These concern a hub and its members.
    #[error("that cluster is not a member of this hub")]
    UnknownTarget,
    #[error("the hub knows no member with this credential")]
    UnknownMember,
    #[error("the hub has removed this member")]
    MemberRemoved,
    #[error("the invitation has been used, has expired or was replaced; make another with `portcullis cluster invite`")]
    InvalidClusterInvitation,
    #[error("the ticket has expired or been used, is for another cluster, or its session has ended")]
    InvalidTicket,

    // These concern a token that is presented.
    #[error("the token was issued to another client")]
    TokenOfAnotherClient,
    #[error("only a client with a secret may introspect")]
    PublicClientCannotIntrospect,
    #[error("the token is missing or not valid")]
    NoTokenInfo,
    #[error("the token is missing or not valid")]
    InvalidBearerToken,
    #[error("the token's scopes do not cover this")]
    InsufficientScope,
    #[error("{0}")]
    CannotCopyToken(InvalidToken),

    // These concern the issuer's own clients: the token page and the console.
    #[error("OAuthClient openshift-browser-client is missing")]
    BrowserClientMissing,
    #[error("OAuthClient console is missing, or is another application's")]
    ConsoleClientMissing,
    #[error("the login did not finish, or was started in another browser")]
    LoginUnfinished,
    #[error("you are no longer signed in to the console")]
    SignedOut,
    /// The cluster refused what the console asked of it, in these words.
    #[error("{0}")]
    ClusterForbids(String),
    /// The cluster did not answer the console, for this reason.
    #[error("{0}")]
    ClusterUnavailable(String),
}

/// docs/limits.md and docs/security.md give the figures.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Limit {
    #[error("too many wrong passwords have been tried")]
    WrongPasswords,
    #[error("too many wrong client secrets have been tried")]
    WrongClientSecrets,
    #[error("too many logins from your address have failed")]
    FailedCallbacks,
    #[error("too many wrong codes have been tried")]
    WrongUserCodes,
    #[error("you have answered for too many devices")]
    DeviceDecisions,
    #[error("this user's sessions renew too often")]
    Refreshes,
    #[error("too many wrong codes have been tried")]
    WrongCodes,
    #[error("you have made too many changes")]
    OwnChanges,
    #[error("you have listed grants too often")]
    GrantLists,
    #[error("too many tokens are being exchanged")]
    Exchanges,
    #[error("this member calls the hub too often")]
    MemberCalls,
}

/// Rounds up, so that a caller who waits this long is let in.
fn whole_seconds(wait: Duration) -> u64 {
    wait.as_secs() + 1
}

impl Error {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Malformed(_)
            | Self::RepeatedParameter(_)
            | Self::ForeignForm
            | Self::MissingCsrfHeader
            | Self::InvalidRedirectUri(_)
            | Self::InvalidCodeChallenge(_)
            | Self::NonceTooLong
            | Self::UnknownProvider(_)
            | Self::ForeignCallback
            | Self::RedirectUriMismatch
            | Self::MissingCodeVerifier
            | Self::InvalidUserCode
            | Self::UserCodeUsed
            | Self::PasskeysUnavailable(_)
            | Self::InvalidInvitation
            | Self::EnrolmentExpired
            | Self::NotFound(_)
            | Self::Conflict(_)
            | Self::InvalidSubjectToken(_)
            | Self::ExchangeRefused(_)
            | Self::InvalidIdToken(_)
            | Self::ClaimMismatch
            | Self::WorkloadNameTaken
            | Self::InvalidClusterInvitation
            | Self::InvalidTicket
            | Self::NoTokenInfo => ErrorCode::InvalidRequest,

            Self::LoginEnded
            | Self::MissingCode
            | Self::CodeOfAnotherClient
            | Self::CodeScopesWithdrawn
            | Self::ConsentWithdrawn
            | Self::WrongCodeVerifier
            | Self::InvalidRefreshToken
            | Self::RefreshTokenOfAnotherClient
            | Self::SessionScopesWithdrawn
            | Self::SessionOver(_)
            | Self::RefreshTokenReused(_)
            | Self::AccountRefused(_)
            | Self::InvalidDeviceCode
            | Self::DeviceCodeUsed => ErrorCode::InvalidGrant,

            // OpenShift answers an invalid code in this way too, where RFC 6749 has `invalid_grant`.
            Self::InvalidCode
            | Self::UnknownClient
            | Self::UnknownMember
            | Self::WrongClientCredentials
            | Self::DeviceFlowForServiceAccount
            | Self::TokenOfAnotherClient
            | Self::PublicClientCannotIntrospect
            | Self::BrowserClientMissing => ErrorCode::UnauthorizedClient,

            Self::StoodDown
            | Self::ScopeOutsideRestrictions
            | Self::UserRefused
            | Self::NoProviders
            | Self::NoLoginPage
            | Self::NoPasswordProvider
            | Self::WrongPassword
            | Self::MissingFactor
            | Self::WrongCode
            | Self::SpentCode
            | Self::PasskeyRefused
            | Self::PasskeyAloneNotEnough
            | Self::FactorUnreadable
            | Self::Forbidden(_)
            | Self::ProviderRefused { .. }
            | Self::GrantTypeNotAllowed
            | Self::CannotCopyToken(_)
            | Self::LoginUnfinished
            | Self::SignedOut
            | Self::ClusterForbids(_) => ErrorCode::AccessDenied,

            Self::Unavailable(_)
            | Self::Interrupted
            | Self::ProviderUnavailable(_)
            | Self::LoginInterrupted(_)
            | Self::LoginAbandoned
            | Self::SessionProviderAbsent
            | Self::LoadingSettings
            | Self::ConsoleClientMissing
            | Self::ClusterUnavailable(_) => ErrorCode::TemporarilyUnavailable,

            // These are OpenShift's codes, where RFC 6749 has `invalid_request`.
            Self::MissingClientId | Self::ServiceAccountWithoutRedirectUri { .. } => ErrorCode::ServerError,

            Self::InvalidScope(_) | Self::SessionCannotGainScopes | Self::RoleCoversNothing(_) => {
                ErrorCode::InvalidScope
            }
            Self::UnknownTarget => ErrorCode::InvalidTarget,
            Self::MemberRemoved => ErrorCode::MemberRemoved,
            Self::RateLimited { .. } | Self::PollingTooFast => ErrorCode::SlowDown,
            Self::UnsupportedResponseType => ErrorCode::UnsupportedResponseType,
            Self::UnsupportedGrantType => ErrorCode::UnsupportedGrantType,
            Self::LoginRequired | Self::StaleProof => ErrorCode::LoginRequired,
            Self::DeviceCodeExpired => ErrorCode::ExpiredToken,
            Self::AuthorizationPending => ErrorCode::AuthorizationPending,
            Self::InvalidBearerToken => ErrorCode::InvalidToken,
            Self::InsufficientScope => ErrorCode::InsufficientScope,
            Self::LoginDenied(denial) => denial.code(),
        }
    }

    /// The line that this error gets in the audit log. A variant that is not listed gets a `request` line.
    pub(crate) fn audit_entry(&self) -> Option<(Event, Decision)> {
        let code = self.code();
        Some(match self {
            // A device that is told to go on waiting has not been refused anything.
            Self::AuthorizationPending | Self::PollingTooFast => return None,

            Self::WrongPassword => (Event::Login, Decision::Deny(Reason::WrongPassword)),
            Self::MissingFactor => (Event::Login, Decision::Deny(Reason::MissingCode)),
            Self::WrongCode => (Event::Login, Decision::Deny(Reason::WrongCode)),
            Self::SpentCode => (Event::Login, Decision::Deny(Reason::SpentCode)),
            Self::PasskeyRefused | Self::PasskeyAloneNotEnough => {
                (Event::Login, Decision::Deny(Reason::PasskeyRefused))
            }
            Self::FactorUnreadable => (Event::Login, Decision::Error(Reason::Code(ErrorCode::ServerError))),
            Self::RateLimited { limit: Limit::WrongPasswords | Limit::WrongCodes, .. } => {
                (Event::Login, Decision::Deny(Reason::Throttled))
            }
            Self::InvalidIdToken(_) => (Event::Login, Decision::Deny(Reason::InvalidIdToken)),
            Self::ClaimMismatch => (Event::Login, Decision::Deny(Reason::ClaimMismatch)),
            Self::WorkloadNameTaken => (Event::Login, Decision::Deny(Reason::Code(ErrorCode::MappingClaimError))),
            Self::ProviderRefused { .. } => (Event::Login, Decision::Deny(Reason::ProviderDenied)),
            Self::LoginDenied(denial) => (Event::Login, Decision::Deny(denial.audit_reason())),
            Self::ProviderUnavailable(_) => (Event::Login, Decision::Error(Reason::ProviderUnavailable)),
            Self::LoginInterrupted(_) | Self::LoginAbandoned => (Event::Login, Decision::Error(Reason::Code(code))),

            Self::RefreshTokenReused(_) => {
                (Event::TokenRevoked, Decision::Revoke(RevocationReason::RefreshTokenReused))
            }
            Self::AccountRefused(_) => (Event::TokenRevoked, Decision::Revoke(RevocationReason::AccountRefused)),

            Self::Forbidden(_) => (Event::Request, Decision::Deny(Reason::Forbidden)),
            _ if code == ErrorCode::TemporarilyUnavailable => (Event::Request, Decision::Error(Reason::Code(code))),
            _ => (Event::Request, Decision::Deny(Reason::Code(code))),
        })
    }

    /// Whether a client that sends password and code together must be told no more than that they were refused.
    /// Otherwise it would learn that the password alone is right.
    pub fn is_about_credentials(&self) -> bool {
        matches!(
            self,
            Self::WrongPassword
                | Self::MissingFactor
                | Self::WrongCode
                | Self::SpentCode
                | Self::FactorUnreadable
                | Self::RateLimited { limit: Limit::WrongCodes, .. }
                | Self::LoginDenied(Denial::FactorRequired)
        )
    }

    /// The seconds after which the same request may succeed.
    pub fn retry_after_seconds(&self) -> Option<u64> {
        match self {
            Self::RateLimited { wait, .. } => Some(whole_seconds(*wait)),
            _ => (self.code() == ErrorCode::TemporarilyUnavailable).then_some(1),
        }
    }
}

impl From<MappingFault> for Error {
    fn from(fault: MappingFault) -> Self {
        Denial::Unmapped(fault).into()
    }
}

impl From<portcullis_store::Error> for Error {
    fn from(error: portcullis_store::Error) -> Self {
        Self::Unavailable(error.into())
    }
}

impl From<portcullis_pki::Error> for Error {
    fn from(error: portcullis_pki::Error) -> Self {
        Self::Unavailable(error.into())
    }
}
