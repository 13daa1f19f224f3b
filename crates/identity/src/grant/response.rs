//! What a client is given (RFC 6749, section 5.1).

use crate::settings::Settings;
use portcullis_api::Secret;
use portcullis_api::clusters::Address;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient};
use serde::Serialize;

#[derive(Serialize)]
pub struct TokenResponse {
    pub access_token: Secret,
    pub expires_in: i64,
    pub scope: String,
    pub token_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<Secret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id_token: Option<String>,
    /// This is set for a token exchange.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issued_token_type: Option<&'static str>,
    /// With a ticket, the issuer at which to exchange it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member_issuer: Option<Address>,
    #[serde(skip)]
    pub user_name: String,
}

impl TokenResponse {
    pub(crate) fn new(token: &OAuthAccessToken, access_token: Secret, expires_in: i64) -> Self {
        Self {
            access_token,
            expires_in,
            scope: token.scopes.join(" "),
            token_type: "Bearer",
            refresh_token: None,
            id_token: None,
            issued_token_type: None,
            member_issuer: None,
            user_name: token.user_name.clone(),
        }
    }
}

/// How many seconds the client's tokens last. 0 means that they never expire.
pub(crate) fn token_lifetime(settings: &Settings, client: &OAuthClient) -> i64 {
    client.access_token_max_age_seconds.unwrap_or(settings.bundle.token_max_age_seconds).into()
}

/// Shortens `lifetime`, where 0 means no end, so that it does not go past `end`.
pub(crate) fn within(lifetime: i64, end: Option<i64>, now: i64) -> i64 {
    let Some(left) = end.map(|end| end.saturating_sub(now).max(1)) else { return lifetime };
    if lifetime > 0 { lifetime.min(left) } else { left }
}
