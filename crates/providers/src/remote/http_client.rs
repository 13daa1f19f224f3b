//! Requests to a provider, under the outbound policy. No error quotes a body or a query, which may hold secrets.

use http::{HeaderMap, Method, StatusCode, header};
use portcullis_api::provider::{Egress, External};
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::proxy::{Proxy, ProxySettings};
use portcullis_pki::{Trust, explain, outbound};
use reqwest::{Client, RequestBuilder};
use serde::de::DeserializeOwned;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;
use url::Url;

const REQUEST_DEADLINE: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1024 * 1024;
const MAX_PAGES: usize = 100;
const MAX_QUOTED_CHARACTERS: usize = 200;

static SYSTEM_TRUST: LazyLock<Trust> = LazyLock::new(Trust::system);

/// As in OpenShift, a provider's own `ca` takes the place of the system's authorities. The cluster's trusted CA goes
/// with those, and with a proxy, which may open TLS.
pub(crate) fn trust(ca: &str, egress: &Egress, has_proxy: bool) -> Result<Trust, String> {
    let read = |pem| Trust::from_pem(pem).map_err(|error| error.to_string());
    let trust = if ca.is_empty() { SYSTEM_TRUST.clone() } else { read(ca)? };
    let trusts_more = !egress.trusted_ca.is_empty() && (ca.is_empty() || has_proxy);
    Ok(if trusts_more { trust.and(&read(&egress.trusted_ca)?) } else { trust })
}

pub(crate) fn https_url(field: &str, text: &str) -> Result<Url, String> {
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "https" && is_plain(url));
    url.ok_or_else(|| format!("{field} must be an https URL, without a user or a fragment"))
}

/// `base` with `path` added to its own.
pub(crate) fn under(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// A provider's own words, fit for a log or a status.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(MAX_QUOTED_CHARACTERS).collect::<String>())
}

pub(crate) struct Remote {
    ca: String,
    identity: Option<KeyedCertificate>,
    egress: Egress,
    /// Made at the first request, so that checking settings reads neither files nor the environment.
    client: OnceLock<Result<(Client, Option<ProxySettings>), String>>,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Vec<u8>,
    place: String,
}

impl Remote {
    pub fn new(settings: &External, egress: &Egress) -> Self {
        let identity = (!settings.client_certificate.is_empty()).then(|| KeyedCertificate {
            certificate: settings.client_certificate.clone(),
            key: settings.client_key.expose().to_owned(),
        });
        Self { ca: settings.ca.clone(), identity, egress: egress.clone(), client: OnceLock::new() }
    }

    fn build(&self) -> Result<(Client, Option<ProxySettings>), String> {
        let detour = match self.egress.proxy.expose() {
            "" => ProxySettings::from_environment().map_err(|error| format!("HTTPS_PROXY: {error}"))?,
            url => {
                let proxy = Proxy::parse(url).map_err(|error| format!("the proxy: {error}"))?;
                Some(ProxySettings { proxy, no_proxy: self.egress.no_proxy.clone() })
            }
        };
        let trust = trust(&self.ca, &self.egress, detour.is_some())?;
        let client = outbound::provider(&trust, self.identity.as_ref(), detour.clone(), REQUEST_DEADLINE);
        Ok((client.map_err(|error| explain(&error))?, detour))
    }

    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, String> {
        let (client, detour) = self.client.get_or_init(|| self.build()).as_ref()?;
        let mut place = format!("{}{}", origin(url), url.path());
        if let Some(proxy) = detour.as_ref().and_then(|detour| detour.proxy_for(url)) {
            place = format!("{place} (through the proxy {proxy})");
        }
        let request = complete(client.request(method, url.clone()).header(header::ACCEPT, "application/json"));
        let response = request.send().await.map_err(|error| match error.is_timeout() {
            true => format!("{place} did not answer within {} s", REQUEST_DEADLINE.as_secs()),
            false => format!("{place} cannot be reached: {}", explain(&error.without_url())),
        })?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = outbound::read_body(response, MAX_ANSWER_BYTES, drop).await;
        Ok(Answer { status, headers, body: body.map_err(|error| format!("{place}: {error}"))?, place })
    }

    pub async fn get(&self, url: &Url) -> Result<Answer, String> {
        self.send(Method::GET, url, |request| request).await
    }

    pub async fn get_as(&self, url: &Url, token: &str) -> Result<Answer, String> {
        self.send(Method::GET, url, |request| request.bearer_auth(token)).await
    }

    /// A whole list or an error, never a part. `read` gives a page's items, and its link to the next.
    pub async fn list<T>(
        &self,
        first: &Url,
        token: &str,
        read: impl Fn(&Answer) -> Result<(Vec<T>, Option<String>), String>,
    ) -> Result<Vec<T>, String> {
        let (mut items, mut url) = (Vec::new(), first.clone());
        for _ in 0..MAX_PAGES {
            let answer = self.get_as(&url, token).await?;
            let (page, next) = read(&answer)?;
            items.extend(page);
            let Some(next) = next else { return Ok(items) };
            // The person's token goes along.
            let next = url.join(&next).ok().filter(|next| next.origin() == first.origin());
            url = next.ok_or_else(|| format!("{} links to a next page on another host", answer.place))?;
        }
        Err(format!("{}{} has more than {MAX_PAGES} pages", origin(first), first.path()))
    }
}

impl Answer {
    /// The body of a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, String> {
        if !self.status.is_success() {
            return Err(self.unexpected());
        }
        self.parse().ok_or_else(|| self.fault("its answer is not the JSON that was expected"))
    }

    /// The body, whatever the status.
    pub fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(self.body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&self.body)).ok()
    }

    /// Where this answer to a request for `url` leads, if it is a redirect.
    pub fn redirect_from(&self, url: &Url) -> Option<Url> {
        let location = self.headers.get(header::LOCATION).filter(|_| self.status.is_redirection())?;
        url.join(location.to_str().ok()?).ok()
    }

    pub fn unexpected(&self) -> String {
        let hint = if self.status.is_redirection() { ", and redirects are not followed" } else { "" };
        format!("{} answered {}{hint}", self.place, self.status)
    }

    pub fn fault(&self, fault: &str) -> String {
        format!("{}: {fault}", self.place)
    }
}
