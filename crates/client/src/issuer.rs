//! Requests to the issuer, as the public client `portcullis-cli`.

use super::trust::Peer;
use crate::terminal::one_line;
use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::Secret;
use portcullis_api::installation::Origin;
use portcullis_api::well_known::KUBECTL_CLIENT;
use portcullis_pki::outbound::read_body;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, RequestBuilder};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

const MAX_BODY_BYTES: usize = 1024 * 1024;
/// All attempts fit in the 30 s for which a refresh whose answer was lost can be repeated.
const ATTEMPT_DEADLINE: Duration = Duration::from_secs(8);
const ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const RENEW_BEFORE: SignedDuration = SignedDuration::from_secs(60);

/// What a session needs to know of its issuer. The cache holds this.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Issuer {
    pub url: String,
    /// PEM, or `None` for the system's roots.
    pub certificate_authority: Option<String>,
    pub token_endpoint: String,
    pub revocation_endpoint: String,
    pub userinfo_endpoint: String,
}

/// Times are by this machine's clock. The cache holds this.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tokens {
    pub access: Secret,
    pub refresh: Secret,
    pub obtained: Timestamp,
    pub renew_at: Timestamp,
    pub expires: Timestamp,
}

pub(super) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Debug)]
pub(super) enum Failure {
    /// An OAuth error, which asking again will not change.
    Refused {
        code: String,
        description: String,
    },
    Unavailable(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused { code, description } if description.is_empty() => formatter.write_str(code),
            Self::Refused { description: text, .. } | Self::Unavailable(text) => formatter.write_str(text),
        }
    }
}

impl std::error::Error for Failure {}

impl Answer {
    pub fn header(&self, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn failure(&self) -> Failure {
        let body: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let [code, description, message] =
            ["/error", "/error_description", "/message"].map(|field| one_line(crate::json::text(&body, field)));
        if matches!(self.status, 400 | 401 | 403) && !code.is_empty() {
            return Failure::Refused { code, description };
        }
        let why = [description, message].into_iter().find(|text| !text.is_empty());
        let why = why.unwrap_or_else(|| format!("HTTP {}", self.status));
        Failure::Unavailable(match self.header(RETRY_AFTER).and_then(|seconds| seconds.parse::<u32>().ok()) {
            Some(seconds @ 2..) => format!("{why} (try again in {seconds} s)"),
            _ => why,
        })
    }
}

pub(super) async fn send(request: RequestBuilder) -> Result<Answer, Failure> {
    let broken = |error: anyhow::Error| Failure::Unavailable(one_line(&error.root_cause().to_string()));
    let response = request.send().await.map_err(|error| broken(error.without_url().into()))?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = read_body(response, MAX_BODY_BYTES, drop).await.map_err(|error| broken(error.into()))?;
    Ok(Answer { status, headers, body })
}

/// For requests that are safe to repeat. Returns the body of a success.
pub(super) async fn persist(request: impl Fn() -> RequestBuilder) -> Result<Vec<u8>, Failure> {
    let mut attempts = 1;
    loop {
        let outcome = match send(request().timeout(ATTEMPT_DEADLINE)).await {
            Ok(Answer { status: 200..300, body, .. }) => Ok(body),
            Ok(answer) if answer.status < 500 => return Err(answer.failure()),
            Ok(answer) => Err(answer.failure()),
            Err(failure) => Err(failure),
        };
        if outcome.is_ok() || attempts == ATTEMPTS {
            return outcome;
        }
        tokio::time::sleep(RETRY_PAUSE * attempts).await;
        attempts += 1;
    }
}

/// An issuer, with a client that verifies it.
pub(super) struct Line<'a> {
    issuer: &'a Issuer,
    pub client: Client,
}

impl Issuer {
    pub fn line(&self) -> Result<Line<'_>> {
        let origin = Origin::parse(&self.url).context("the issuer is not an https URL")?;
        Ok(Line { issuer: self, client: Peer { origin, authority: self.certificate_authority.clone() }.client()? })
    }
}

impl Line<'_> {
    pub async fn post(&self, endpoint: &str, form: &[(&str, &str)]) -> Result<Vec<u8>, Failure> {
        persist(|| self.client.post(endpoint).form(&[form, &[("client_id", KUBECTL_CLIENT)]].concat())).await
    }

    pub async fn grant(&self, form: &[(&str, &str)]) -> Result<Tokens, Failure> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: Secret,
            refresh_token: Secret,
            expires_in: u32,
        }
        let obtained = Timestamp::now();
        // The parser's own message could quote a token.
        let granted: Granted = serde_json::from_slice(&self.post(&self.issuer.token_endpoint, form).await?)
            .map_err(|_| Failure::Unavailable("the issuer's answer holds no renewable token".to_owned()))?;
        let lifetime = SignedDuration::from_secs(granted.expires_in.into());
        let (expires, renew_at) = (obtained + lifetime, obtained + lifetime - RENEW_BEFORE.min(lifetime / 4));
        Ok(Tokens { access: granted.access_token, refresh: granted.refresh_token, obtained, renew_at, expires })
    }

    pub async fn refresh(&self, tokens: &Tokens) -> Result<Tokens, Failure> {
        self.grant(&[("grant_type", "refresh_token"), ("refresh_token", tokens.refresh.expose())]).await
    }

    /// Ends the whole session.
    pub async fn revoke(&self, tokens: &Tokens) -> Result<(), Failure> {
        self.post(&self.issuer.revocation_endpoint, &[("token", tokens.refresh.expose())]).await.map(drop)
    }

    /// False also if the issuer cannot say.
    pub async fn rejects(&self, tokens: &Tokens) -> bool {
        let request = self.client.get(&self.issuer.userinfo_endpoint).bearer_auth(tokens.access.expose());
        send(request.timeout(ATTEMPT_DEADLINE)).await.is_ok_and(|answer| answer.status == 401)
    }
}
