//! Requests to the issuer, as the public OAuth client `portcullis-cli`.

use crate::http::{self, ATTEMPT_TIMEOUT, RequestError, Server};
use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::Secret;
use portcullis_api::installation::Origin;
use portcullis_api::token_exchange::{self, Exchanged};
use portcullis_api::well_known::{KUBECTL_CLIENT, TOKEN_PATH};
use serde::{Deserialize, Serialize};

/// A token is renewed this long before it expires, or with a quarter of its lifetime left if that is later.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(60);
const RETRY_DELAY: SignedDuration = SignedDuration::from_secs(10);
/// If the clock has been set back further than this, the token's age is unknown.
const MAX_CLOCK_SETBACK: SignedDuration = SignedDuration::from_secs(5);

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
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tokens {
    pub access: Secret,
    /// This is empty for a token that came from an exchange.
    pub refresh: Secret,
    pub obtained: Timestamp,
    pub renew_at: Timestamp,
    pub expires: Timestamp,
}

impl Tokens {
    /// The token's lifetime is counted from `now`.
    pub fn new(access: Secret, refresh: Secret, expires_in: u32, now: Timestamp) -> Self {
        let lifetime = SignedDuration::from_secs(expires_in.into());
        let expires = now + lifetime;
        Self { access, refresh, obtained: now, renew_at: expires - RENEWAL_MARGIN.min(lifetime / 4), expires }
    }

    pub fn is_due_for_renewal(&self, now: Timestamp) -> bool {
        now >= self.renew_at || now + MAX_CLOCK_SETBACK < self.obtained
    }

    /// After a renewal has failed, a token that still works is used for a while before the next attempt.
    pub fn put_off_renewal(&mut self, now: Timestamp) {
        self.renew_at = (now + RETRY_DELAY).min(self.expires);
    }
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
        Ok(Tokens::new(response.access_token, response.refresh_token, response.expires_in, now))
    }

    pub async fn refresh(&self, tokens: &Tokens, now: Timestamp) -> Result<Tokens, RequestError> {
        self.request_tokens(&[("grant_type", "refresh_token"), ("refresh_token", tokens.refresh.expose())], now).await
    }

    /// Revoking any token of a session ends all of it.
    pub async fn revoke(&self, tokens: &Tokens) -> Result<(), RequestError> {
        let token = if tokens.refresh.is_empty() { &tokens.access } else { &tokens.refresh };
        self.post(&self.issuer.revocation_endpoint, &[("token", token.expose())]).await?;
        Ok(())
    }

    /// Returns true only if the issuer answers, and says that the access token is not valid.
    pub async fn rejects(&self, tokens: &Tokens) -> bool {
        is_rejected_at(&self.http, &self.issuer.userinfo_endpoint, tokens).await
    }
}

pub(crate) async fn is_rejected_at(client: &reqwest::Client, userinfo_endpoint: &str, tokens: &Tokens) -> bool {
    let request = client.get(userinfo_endpoint).bearer_auth(tokens.access.expose());
    http::send(request.timeout(ATTEMPT_TIMEOUT)).await.is_ok_and(|response| response.status == 401)
}

/// Makes a token exchange (RFC 8693) at `issuer`. `parameters` say what is wanted.
pub(crate) async fn exchange(
    issuer: &Server,
    token_type: &str,
    token: &Secret,
    parameters: &[(&str, &str)],
) -> Result<Exchanged> {
    let client = issuer.client()?;
    let url = format!("{}{TOKEN_PATH}", issuer.origin.url());
    let form = [
        ("grant_type", token_exchange::GRANT_TYPE),
        ("client_id", KUBECTL_CLIENT),
        ("subject_token_type", token_type),
        ("subject_token", token.expose()),
    ];
    let form = [&form, parameters].concat();
    let body = http::send_with_retries(|| client.post(&url).form(&form)).await?;
    // The parser's own message could quote a token.
    serde_json::from_slice(&body).ok().context("the issuer's answer holds no token")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_renewed_when_it_is_due_or_the_clock_was_set_back() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let tokens =
            Tokens { access: "a".into(), refresh: "r".into(), obtained: at(100), renew_at: at(160), expires: at(180) };
        for (now, is_due) in [(94, true), (95, false), (159, false), (160, true)] {
            assert_eq!(tokens.is_due_for_renewal(at(now)), is_due, "at {now}");
        }
    }
}
