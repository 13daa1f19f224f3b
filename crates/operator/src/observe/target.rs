//! One address to probe. Errors are worded the same from one round to the next, so that status is not rewritten while
//! a fault lasts.

use crate::probes::ProbeError;
use portcullis_api::installation::{Endpoint, Origin};
use portcullis_health::Reason;
use portcullis_pki::proxy::Proxy;
use portcullis_pki::{Trust, explain, outbound};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use rustls::CertificateError;
use serde_json::Value;
use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(3);
const MAX_ANSWER_BYTES: usize = 64 * 1024;

pub(super) type Request = Result<RequestBuilder, String>;

pub(super) struct Target {
    client: Result<Client, String>,
    url: String,
}

impl Target {
    /// A public address, reached as a new client would reach it.
    pub fn public(url: &str, trust: &Trust, proxy: Option<&Proxy>) -> Self {
        Self::new(outbound::unpooled(trust, proxy, DEADLINE), url.to_owned())
    }

    /// One API server or replica, reached directly.
    pub fn direct(endpoint: &Endpoint, trust: &Trust) -> Self {
        let Some(Origin { host, port }) = Origin::parse(&endpoint.url) else {
            return Self { client: Err("its address is not known".to_owned()), url: String::new() };
        };
        if endpoint.server_name.is_empty() {
            return Self::new(outbound::direct(trust, None, DEADLINE), endpoint.url.clone());
        }
        let url = Origin { host: endpoint.server_name.clone(), port }.url();
        Self::new(outbound::pinned_to(&host, trust, DEADLINE), url)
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
    if error.is_timeout() {
        return "no answer in time".into();
    }
    let causes: Vec<_> = std::iter::successors(Some(error as &dyn Error), |&error| cause_of(error)).collect();
    if causes.iter().any(|&cause| is_closed_connection(cause)) {
        return "the connection is closed without an answer".into();
    }
    let root_message = causes.last().map(ToString::to_string).unwrap_or_default();
    let certificate_error = causes.iter().find_map(|cause| match cause.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(error)) => Some(error),
        _ => None,
    });
    // rustls's own messages about dates quote the present time, so they would change in every round.
    let (message, reason) = match certificate_error {
        Some(CertificateError::Expired | CertificateError::ExpiredContext { .. }) => {
            ("its certificate has expired", Some(Reason::EndpointCertificateExpired))
        }
        Some(CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. }) => {
            ("its certificate is not valid yet", Some(Reason::EndpointCertificateNotYetValid))
        }
        Some(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            ("it presents a certificate that is not trusted", Some(Reason::EndpointCertificateUntrusted))
        }
        Some(CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }) => {
            (root_message.as_str(), Some(Reason::EndpointCertificateUntrusted))
        }
        _ => (root_message.as_str(), error.is_dns().then_some(Reason::EndpointHostNotFound)),
    };
    ProbeError { message: message.to_owned(), reason }
}

/// The `source` of an I/O error skips the error that it wraps, which is where a TLS error is.
fn cause_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

/// Which of these errors a closed connection gives depends on timing alone.
fn is_closed_connection(error: &(dyn Error + 'static)) -> bool {
    if let Some(error) = error.downcast_ref::<io::Error>() {
        return matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe);
    }
    error.downcast_ref::<hyper::Error>().is_some_and(|error| error.is_incomplete_message() || error.is_canceled())
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::SignedDuration;
    use portcullis_clock::Clock;
    use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
    use portcullis_pki::tls::{self, ListenerKind};
    use tokio::net::TcpListener;

    /// Probes a server that completes a handshake with `pair`, if there is one, and then hangs up.
    async fn probe(pair: Option<KeyedCertificate>, trust: &Trust) -> ProbeError {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (stream, _) = listener.accept().await.unwrap();
            if let Some(pair) = pair {
                let config = tls::server(&pair, ListenerKind::Browsers).unwrap();
                tokio_rustls::TlsAcceptor::from(config).accept(stream).await.ok();
            }
        });
        send(Target::public(&url, trust, None).get("/")).await.unwrap_err()
    }

    #[tokio::test]
    async fn each_fault_of_a_certificate_has_a_reason_and_a_closed_connection_has_one_wording() {
        // rustls checks dates against the system's clock.
        let now = Clock::system().now();
        let days = |count: i64| now + SignedDuration::from_hours(24 * count);
        let ours = Authority::generate("ours", days(-500)).unwrap();
        let other = Authority::generate("other", now).unwrap();
        let trust = Trust::from_pem(&ours.certificate).unwrap();
        let issue = |authority, host: &str, at| {
            Authority::load(authority).unwrap().issue(Subject::Server(&[host.to_owned()].into()), at).ok()
        };
        let closed = "the connection is closed without an answer";
        for (pair, words, reason) in [
            (issue(&ours, "127.0.0.1", days(-400)), "has expired", Some(Reason::EndpointCertificateExpired)),
            (issue(&ours, "127.0.0.1", days(30)), "not valid yet", Some(Reason::EndpointCertificateNotYetValid)),
            (issue(&other, "127.0.0.1", now), "is not trusted", Some(Reason::EndpointCertificateUntrusted)),
            (issue(&ours, "a.example", now), "not valid for name", Some(Reason::EndpointCertificateUntrusted)),
            (issue(&ours, "127.0.0.1", now), closed, None),
            (None, closed, None),
        ] {
            let error = probe(pair, &trust).await;
            assert!(error.message.contains(words), "{error:?}");
            assert_eq!(error.reason, reason);
        }
    }

    #[tokio::test]
    async fn a_host_that_does_not_resolve_has_a_reason() {
        // A label of this length does not fit in a DNS query, so no name server is asked.
        let url = format!("https://{}.invalid", "a".repeat(64));
        let endpoint = Endpoint { url, server_name: "localhost".to_owned(), ..Endpoint::default() };
        let error = send(Target::direct(&endpoint, &Trust::default()).get("/")).await.unwrap_err();
        assert_eq!(error.reason, Some(Reason::EndpointHostNotFound), "{error:?}");
    }
}
