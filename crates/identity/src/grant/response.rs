//! What a client is given (RFC 6749, section 5.1).

use crate::settings::Settings;
use portcullis_api::Secret;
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
    #[serde(skip)]
    pub user_name: String,
}

impl TokenResponse {
    pub(super) fn new(token: &OAuthAccessToken, access_token: Secret, expires_in: i64) -> Self {
        Self {
            access_token,
            expires_in,
            scope: token.scopes.join(" "),
            token_type: "Bearer",
            refresh_token: None,
            id_token: None,
            user_name: token.user_name.clone(),
        }
    }
}

/// How many seconds the client's tokens last. 0 means that they never expire.
pub(super) fn token_lifetime(settings: &Settings, client: &OAuthClient) -> i64 {
    client.access_token_max_age_seconds.unwrap_or(settings.bundle.token_max_age_seconds).into()
}
