//! The values of OAuth's `error` parameter.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorCode {
    // RFC 6749 defines these.
    InvalidRequest,
    InvalidGrant,
    InvalidScope,
    UnauthorizedClient,
    UnsupportedGrantType,
    UnsupportedResponseType,
    AccessDenied,
    ServerError,
    TemporarilyUnavailable,
    // RFC 6750 defines these for bearer tokens.
    InvalidToken,
    InsufficientScope,
    // RFC 8628 defines these for the device flow.
    AuthorizationPending,
    SlowDown,
    ExpiredToken,
    // RFC 8693 defines this for a token exchange.
    InvalidTarget,
    // A hub tells a member that it has been removed with this.
    MemberRemoved,
    // OpenID Connect defines this.
    LoginRequired,
    // These are OpenShift's own.
    MappingClaimError,
    MappingLookupError,
}

impl ErrorCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidRequest => "invalid_request",
            Self::InvalidGrant => "invalid_grant",
            Self::InvalidScope => "invalid_scope",
            Self::UnauthorizedClient => "unauthorized_client",
            Self::UnsupportedGrantType => "unsupported_grant_type",
            Self::UnsupportedResponseType => "unsupported_response_type",
            Self::AccessDenied => "access_denied",
            Self::ServerError => "server_error",
            Self::TemporarilyUnavailable => "temporarily_unavailable",
            Self::InvalidToken => "invalid_token",
            Self::InsufficientScope => "insufficient_scope",
            Self::AuthorizationPending => "authorization_pending",
            Self::SlowDown => "slow_down",
            Self::ExpiredToken => "expired_token",
            Self::InvalidTarget => "invalid_target",
            Self::MemberRemoved => "member_removed",
            Self::LoginRequired => "login_required",
            Self::MappingClaimError => "mapping_claim_error",
            Self::MappingLookupError => "mapping_lookup_error",
        }
    }
}
