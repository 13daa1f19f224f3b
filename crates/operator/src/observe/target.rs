//! One address to probe. Errors are worded the same from one round to the next, so that status is not rewritten while
//! a fault lasts.

use crate::probes::ProbeError;
use portcullis_api::installation::{Endpoint, Origin};
use portcullis_health::Reason;
use portcullis_pki::proxy::Proxy;
use portcullis_pki::{Trust, explain, outbound};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde_json::Value;
use std::error::Error;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(3);
const MAX_ANSWER_BYTES: usize = 64 * 1024;

pub(super) type Request = Result<RequestBuilder, String>;

pub(super) struct Target {
    client: Result<Client, String>,
    url: String,
}

impl Target {
    /// As people reach it.
    pub fn public(url: &str, trust: &Trust, proxy: Option<&Proxy>) -> Self {
        Self::new(outbound::unpooled(trust, proxy, DEADLINE), url.to_owned())
    }

    /// One process, directly.
    pub fn process(endpoint: &Endpoint, trust: &Trust) -> Self {
        match Origin::parse(&endpoint.url) {
            None => Self { client: Err("its address is not known".to_owned()), url: String::new() },
            Some(_) if endpoint.server_name.is_empty() => {
                Self::new(outbound::direct(trust, None, DEADLINE), endpoint.url.clone())
            }
            Some(Origin { host, port }) => Self::new(
                outbound::pinned_to(&host, trust, DEADLINE),
                Origin { host: endpoint.server_name.clone(), port }.url(),
            ),
        }
    }

    fn new(client: Result<Client, portcullis_pki::Error>, url: String) -> Self {
        Self { client: client.map_err(|error| explain(&error)), url }
    }

    pub fn request(&self, method: Method, path: &str) -> Request {
        Ok(self.client.clone()?.request(method, format!("{}{path}", self.url)))
    }

    pub fn get(&self, path: &str) -> Request {
        self.request(Method::GET, path)
    }
}

pub(super) async fn send(request: Request) -> Result<(StatusCode, Value), ProbeError> {
    let response = request?.send().await.map_err(|error| describe(&error))?;
    let status = response.status();
    let body = outbound::read_body(response, MAX_ANSWER_BYTES, drop).await.map_err(|error| error.to_string())?;
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}

pub(super) async fn fetch(request: Request) -> Result<Value, ProbeError> {
    let (status, body) = send(request).await?;
    if status.is_success() { Ok(body) } else { Err(format!("it answers {status}").into()) }
}

fn describe(error: &reqwest::Error) -> ProbeError {
    let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    let root = causes.last().map(ToString::to_string).unwrap_or_default();
    let says = |words: &[&str]| words.iter().any(|word| root.contains(word));
    let (message, reason) = match () {
        () if error.is_timeout() => ("no answer in time", None),
        // Which of these is seen depends on timing alone.
        () if says(&["handshake eof", "reset by peer", "Broken pipe", "close_notify", "connection closed"]) => {
            ("the connection is closed without an answer", None)
        }
        // These quote the present time.
        () if says(&["certificate expired", "certificate: Expired"]) => {
            ("its certificate has expired", Some(Reason::EndpointCertificateExpired))
        }
        () if says(&["certificate not valid yet", "NotValidYet"]) => {
            ("its certificate is not valid yet", Some(Reason::EndpointCertificateNotYetValid))
        }
        () if says(&["UnknownIssuer", "BadSignature"]) => {
            ("it presents a certificate that is not trusted", Some(Reason::EndpointCertificateUntrusted))
        }
        () if says(&["not valid for name", "NotValidForName"]) => (&*root, Some(Reason::EndpointCertificateUntrusted)),
        () if says(&["failed to lookup address"]) => (&*root, Some(Reason::EndpointHostNotFound)),
        () => (&*root, None),
    };
    ProbeError { message: message.to_owned(), reason }
}
