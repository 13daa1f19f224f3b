//! Requests to the issuer, as the public OAuth client `portcullis-cli`.

use crate::http::{self, ATTEMPT_TIMEOUT, RequestError, Server};
use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::Secret;
use portcullis_api::installation::Origin;
use portcullis_api::well_known::KUBECTL_CLIENT;
use serde::{Deserialize, Serialize};

/// A token is renewed this long before it expires, or with a quarter of its lifetime left if that is later.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(60);

/// What a session needs to know about its issuer. This is stored in the session cache.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Issuer {
    pub url: String,
    /// PEM, or `None` for the system's roots.
    pub certificate_authority: Option<String>,
    pub token_endpoint: String,
    pub revocation_endpoint: String,
    pub userinfo_endpoint: String,
}

/// A session's tokens, with times by this machine's clock. This is stored in the session cache.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tokens {
    pub access: Secret,
    pub refresh: Secret,
    pub obtained: Timestamp,
    pub renew_at: Timestamp,
    pub expires: Timestamp,
}

/// RFC 6749, section 5.1.
#[derive(Deserialize)]
struct TokenResponse {
    access_token: Secret,
    refresh_token: Secret,
    expires_in: u32,
}

pub(crate) struct IssuerClient<'a> {
    issuer: &'a Issuer,
    pub http: reqwest::Client,
}

impl Issuer {
    pub fn server(&self) -> Result<Server> {
        let origin = Origin::parse(&self.url).context("the issuer is not an https URL")?;
        Ok(Server { origin, authority: self.certificate_authority.clone() })
    }

    pub fn client(&self) -> Result<IssuerClient<'_>> {
        Ok(IssuerClient { issuer: self, http: self.server()?.client()? })
    }
}

impl IssuerClient<'_> {
    pub async fn post(&self, endpoint: &str, form: &[(&str, &str)]) -> Result<Vec<u8>, RequestError> {
        let form = [form, &[("client_id", KUBECTL_CLIENT)]].concat();
        http::send_with_retries(|| self.http.post(endpoint).form(&form)).await
    }

    /// Presents a grant at the token endpoint. The token's lifetime is counted from `now`.
    pub async fn request_tokens(&self, grant: &[(&str, &str)], now: Timestamp) -> Result<Tokens, RequestError> {
        let body = self.post(&self.issuer.token_endpoint, grant).await?;
        // The parser's own message could quote a token.
        let response: TokenResponse = serde_json::from_slice(&body)
            .map_err(|_| RequestError::Unavailable("the issuer's answer holds no renewable token".to_owned()))?;
        let lifetime = SignedDuration::from_secs(response.expires_in.into());
        let expires = now + lifetime;
        Ok(Tokens {
            access: response.access_token,
            refresh: response.refresh_token,
            obtained: now,
            renew_at: expires - RENEWAL_MARGIN.min(lifetime / 4),
            expires,
        })
    }

    pub async fn refresh(&self, tokens: &Tokens, now: Timestamp) -> Result<Tokens, RequestError> {
        self.request_tokens(&[("grant_type", "refresh_token"), ("refresh_token", tokens.refresh.expose())], now).await
    }

    /// Revokes the refresh token, which ends the whole session.
    pub async fn revoke(&self, tokens: &Tokens) -> Result<(), RequestError> {
        self.post(&self.issuer.revocation_endpoint, &[("token", tokens.refresh.expose())]).await?;
        Ok(())
    }

    /// Returns true only if the issuer answers, and says that the access token is not valid.
    pub async fn rejects(&self, tokens: &Tokens) -> bool {
        let request = self.http.get(&self.issuer.userinfo_endpoint).bearer_auth(tokens.access.expose());
        http::send(request.timeout(ATTEMPT_TIMEOUT)).await.is_ok_and(|response| response.status == 401)
    }
}
