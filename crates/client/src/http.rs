//! HTTPS requests to the cluster and to its issuer.

use crate::json::text;
use crate::terminal::one_line;
use anyhow::{Context, Result};
use portcullis_api::clusters::Address;
use portcullis_api::installation::Origin;
use portcullis_pki::proxy::Proxy;
use portcullis_pki::{Trust, outbound};
use reqwest::RequestBuilder;
use reqwest::header::{AsHeaderName, HeaderMap, RETRY_AFTER};
use std::fmt;
use std::time::Duration;

const MAX_BODY_BYTES: usize = 1024 * 1024;
/// This is long because a password check can wait behind others, and then for a directory.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A refresh whose response was lost can be repeated for 30 s, and all attempts must fit in that time.
pub(crate) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// A server's address, with the certificate authority that verifies it.
#[derive(Clone)]
pub(crate) struct Server {
    pub origin: Origin,
    /// PEM, or `None` for the system's roots.
    pub authority: Option<String>,
}

impl Server {
    pub fn at(address: &Address) -> Result<Self> {
        let origin = Origin::parse(&address.url).context("the hub names an address that is not an https URL")?;
        Ok(Self { origin, authority: Some(address.authority.clone()).filter(|pem| !pem.is_empty()) })
    }

    pub fn client(&self) -> Result<reqwest::Client> {
        let trust = trust_in(self.authority.as_deref())?;
        Ok(outbound::unpooled(&trust, proxy_for(&self.origin)?.as_ref(), REQUEST_TIMEOUT)?)
    }
}

pub(crate) fn trust_in(authority: Option<&str>) -> Result<Trust, portcullis_pki::Error> {
    match authority {
        Some(pem) => Trust::from_pem(pem),
        None => Ok(Trust::system()),
    }
}

/// Reads the same environment variables as kubectl.
pub(crate) fn proxy_for(origin: &Origin) -> Result<Option<Proxy>> {
    Proxy::from_environment(&origin.host, origin.port).context("cannot use $HTTPS_PROXY")
}

#[derive(Debug)]
pub(crate) enum RequestError {
    /// The server answered with an OAuth error, so trying again will not help.
    Refused { code: String, description: String },
    /// The request failed in any other way.
    Unavailable(String),
}

impl fmt::Display for RequestError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused { code, description } if description.is_empty() => formatter.write_str(code),
            Self::Refused { description, .. } => formatter.write_str(description),
            Self::Unavailable(reason) => formatter.write_str(reason),
        }
    }
}

impl std::error::Error for RequestError {}

/// Whether a server has answered with the OAuth error `wanted`.
pub(crate) fn is_refusal(error: &anyhow::Error, wanted: &str) -> bool {
    matches!(error.downcast_ref(), Some(RequestError::Refused { code, .. }) if code == wanted)
}

/// A response whose body has been read.
pub(crate) struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Reads the body as an OAuth error, or as a Kubernetes Status.
    pub fn to_error(&self) -> RequestError {
        let body: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let code = one_line(text(&body, "/error"));
        let description = one_line(text(&body, "/error_description"));
        let message = one_line(text(&body, "/message"));
        if matches!(self.status, 400 | 401 | 403) && !code.is_empty() {
            return RequestError::Refused { code, description };
        }
        let reason = if !description.is_empty() {
            description
        } else if !message.is_empty() {
            message
        } else {
            format!("HTTP {}", self.status)
        };
        match self.header(RETRY_AFTER).and_then(|seconds| seconds.parse::<u32>().ok()) {
            Some(seconds @ 2..) => RequestError::Unavailable(format!("{reason} (try again in {seconds} s)")),
            _ => RequestError::Unavailable(reason),
        }
    }
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Response, RequestError> {
    send_for_at_most(request, MAX_BODY_BYTES).await
}

pub(crate) async fn send_for_at_most(request: RequestBuilder, max_bytes: usize) -> Result<Response, RequestError> {
    let unavailable = |error: anyhow::Error| RequestError::Unavailable(one_line(&error.root_cause().to_string()));
    let response = request.send().await.map_err(|error| unavailable(error.without_url().into()))?;
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    let body = outbound::read_body(response, max_bytes, drop).await.map_err(|error| unavailable(error.into()))?;
    Ok(Response { status, headers, body })
}

/// Sends a request that is safe to repeat, and returns the body of a successful response.
pub(crate) async fn send_with_retries(request: impl Fn() -> RequestBuilder) -> Result<Vec<u8>, RequestError> {
    let mut attempts = 1;
    loop {
        let error = match send(request().timeout(ATTEMPT_TIMEOUT)).await {
            Ok(Response { status: 200..300, body, .. }) => return Ok(body),
            Ok(response) if response.status < 500 => return Err(response.to_error()),
            Ok(response) => response.to_error(),
            Err(error) => error,
        };
        if attempts == MAX_ATTEMPTS {
            return Err(error);
        }
        tokio::time::sleep(RETRY_PAUSE * attempts).await;
        attempts += 1;
    }
}
