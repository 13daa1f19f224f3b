//! Sends HTTP requests to a provider. No error quotes a body or a query, because those may hold secrets.

use super::tls_fault;
use super::trust::trust_and_proxy;
use super::urls::origin;
use http::{HeaderMap, Method, StatusCode, header};
use portcullis_api::provider::{Egress, External};
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::proxy::ProxySettings;
use portcullis_pki::{explain, outbound};
use reqwest::{Client, RequestBuilder};
use serde::de::DeserializeOwned;
use std::sync::OnceLock;
use std::time::Duration;
use url::Url;

const REQUEST_DEADLINE: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: usize = 1024 * 1024;
const MAX_PAGES: usize = 100;

pub(super) struct HttpClient {
    ca: String,
    client_certificate: Option<KeyedCertificate>,
    egress: Egress,
    /// Built at the first request, so that validating a provider's settings reads neither files nor the environment.
    transport: OnceLock<Result<Transport, String>>,
}

struct Transport {
    client: Client,
    proxy_settings: Option<ProxySettings>,
}

pub(super) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Vec<u8>,
    /// The request's URL without its query, and the proxy if one was used. Error messages start with this.
    source: String,
}

/// One page of a list.
pub(super) struct Page<T> {
    pub items: Vec<T>,
    pub next_link: Option<String>,
}

impl HttpClient {
    pub fn new(settings: &External, egress: &Egress) -> Self {
        let has_certificate = !settings.client_certificate.is_empty();
        let client_certificate = has_certificate.then(|| KeyedCertificate {
            certificate: settings.client_certificate.clone(),
            key: settings.client_key.expose().to_owned(),
        });
        Self { ca: settings.ca.clone(), client_certificate, egress: egress.clone(), transport: OnceLock::new() }
    }

    fn build_transport(&self) -> Result<Transport, String> {
        let (trust, proxy_settings) = trust_and_proxy(&self.ca, &self.egress)?;
        let client =
            outbound::provider(&trust, self.client_certificate.as_ref(), proxy_settings.clone(), REQUEST_DEADLINE)
                .map_err(|error| explain(&error))?;
        Ok(Transport { client, proxy_settings })
    }

    /// `customize` adds the request's credentials and body. A response with an error status is returned as `Ok`.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        customize: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, String> {
        let transport = self.transport.get_or_init(|| self.build_transport()).as_ref()?;
        let mut source = format!("{}{}", origin(url), url.path());
        if let Some(proxy) = transport.proxy_settings.as_ref().and_then(|settings| settings.proxy_for(url)) {
            source = format!("{source} (through the proxy {proxy})");
        }
        let request = transport.client.request(method, url.clone()).header(header::ACCEPT, "application/json");
        let response = customize(request).send().await.map_err(|error| {
            if error.is_timeout() {
                format!("{source} did not answer within {} s", REQUEST_DEADLINE.as_secs())
            } else if error.is_connect()
                && let Some(fault) = tls_fault::describe(&error)
            {
                format!("{source}: {fault}")
            } else {
                format!("{source} cannot be reached: {}", explain(&error.without_url()))
            }
        })?;
        let status = response.status();
        let headers = response.headers().clone();
        let body = outbound::read_body(response, MAX_RESPONSE_BYTES, drop).await;
        let body = body.map_err(|error| format!("{source}: {error}"))?;
        Ok(Response { status, headers, body, source })
    }

    pub async fn get(&self, url: &Url) -> Result<Response, String> {
        self.send(Method::GET, url, |request| request).await
    }

    pub async fn get_with_token(&self, url: &Url, token: &str) -> Result<Response, String> {
        self.send(Method::GET, url, |request| request.bearer_auth(token)).await
    }

    /// Fetches every page of a list. If any page fails, the result is an error and never a partial list.
    pub async fn get_all_pages<T>(
        &self,
        first: &Url,
        token: &str,
        read_page: impl Fn(&Response) -> Result<Page<T>, String>,
    ) -> Result<Vec<T>, String> {
        let mut items = Vec::new();
        let mut url = first.clone();
        for _ in 0..MAX_PAGES {
            let response = self.get_with_token(&url, token).await?;
            let page = read_page(&response)?;
            items.extend(page.items);
            let Some(next_link) = page.next_link else { return Ok(items) };
            // The person's token is sent with each request, so a link to another host must not be followed.
            url = match url.join(&next_link) {
                Ok(next) if next.origin() == first.origin() => next,
                _ => return Err(format!("{} links to a next page on another host", response.source)),
            };
        }
        Err(format!("{}{} has more than {MAX_PAGES} pages", origin(first), first.path()))
    }
}

impl Response {
    /// Parses the body. Fails unless the status is a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, String> {
        if !self.status.is_success() {
            return Err(self.unexpected_status());
        }
        self.json_of_any_status().ok_or_else(|| self.error("its answer is not the JSON that was expected"))
    }

    pub fn json_of_any_status<T: DeserializeOwned>(&self) -> Option<T> {
        // Some servers send a byte order mark, which RFC 8259 lets a parser ignore.
        let json = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        serde_json::from_slice(json).ok()
    }

    /// Returns the target of a redirect. `request_url` is the base for a relative `Location`.
    pub fn redirect_target(&self, request_url: &Url) -> Option<Url> {
        if !self.status.is_redirection() {
            return None;
        }
        let location = self.headers.get(header::LOCATION)?.to_str().ok()?;
        request_url.join(location).ok()
    }

    /// Makes the error message for a status that the caller cannot use.
    pub fn unexpected_status(&self) -> String {
        let hint = if self.status.is_redirection() { ", and redirects are not followed" } else { "" };
        format!("{} answered {}{hint}", self.source, self.status)
    }

    /// Makes an error message that says where this response came from.
    pub fn error(&self, fault: &str) -> String {
        format!("{}: {fault}", self.source)
    }
}

#[cfg(test)]
mod tests;
