//! Builds every HTTP client. Each one has an explicit CA bundle and a time limit, and bodies are read up to a limit.

use crate::certificate::KeyedCertificate;
use crate::error::Error;
use crate::proxy::{Proxy, ProxySettings};
use crate::tls;
use crate::trust::Trust;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Response, redirect};
use rustls::ClientConfig;
use std::time::Duration;

const USER_AGENT: &str = concat!("portcullis/", env!("CARGO_PKG_VERSION"));
/// Our own listeners close a connection after 10 idle seconds, so a client must stop using it before that.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(8);
const DOWNLOAD_STALL_TIMEOUT: Duration = Duration::from_secs(30);

#[expect(clippy::disallowed_methods, reason = "this is the one place that builds clients")]
fn builder(tls: ClientConfig) -> ClientBuilder {
    Client::builder().tls_backend_preconfigured(tls).user_agent(USER_AGENT)
}

/// Allows only https, follows no redirect, ignores the environment's proxy, and gives each whole request `deadline`.
pub(crate) fn strict_builder(tls: ClientConfig, deadline: Duration) -> ClientBuilder {
    builder(tls)
        .https_only(true)
        .no_proxy()
        .redirect(redirect::Policy::none())
        .timeout(deadline)
        .pool_idle_timeout(POOL_IDLE_TIMEOUT)
}

pub(crate) fn with_proxy(builder: ClientBuilder, proxy: Option<&Proxy>) -> Result<ClientBuilder, Error> {
    match proxy {
        Some(proxy) => Ok(builder.proxy(reqwest::Proxy::all(proxy.0.clone())?)),
        None => Ok(builder),
    }
}

/// Returns a client for one known server. It allows only https, uses no proxy, follows no redirect, and gives each
/// whole request `deadline`. `identity` is its client certificate, if it needs one.
pub fn direct(trust: &Trust, identity: Option<&KeyedCertificate>, deadline: Duration) -> Result<Client, Error> {
    Ok(strict_builder(tls::client(trust, identity)?, deadline).build()?)
}

/// Like [`direct`], but it connects to `host` whatever host a URL names. The certificate must still be valid for the
/// host in the URL.
pub fn pinned_to(host: &str, trust: &Trust, deadline: Duration) -> Result<Client, Error> {
    let resolver = FixedHost(host.to_owned());
    Ok(strict_builder(tls::client(trust, None)?, deadline).dns_resolver(resolver).build()?)
}

/// Like [`direct`], but it opens a new connection for each request, through `proxy` if one is given. This shows whether
/// a new client could get in: an old connection can keep working after the route to the server has broken.
pub fn unpooled(trust: &Trust, proxy: Option<&Proxy>, deadline: Duration) -> Result<Client, Error> {
    let builder = strict_builder(tls::client(trust, None)?, deadline).pool_max_idle_per_host(0);
    Ok(with_proxy(builder, proxy)?.build()?)
}

/// Returns a client for an identity provider. It is like [`direct`], but uses a proxy where `proxy_settings` say so.
pub fn provider(
    trust: &Trust,
    identity: Option<&KeyedCertificate>,
    proxy_settings: Option<ProxySettings>,
    deadline: Duration,
) -> Result<Client, Error> {
    let mut builder = strict_builder(tls::client(trust, identity)?, deadline);
    if let Some(settings) = proxy_settings {
        let choose_proxy = move |url: &_| settings.proxy_for(url).map(|proxy| proxy.0.clone());
        builder = builder.proxy(reqwest::Proxy::custom(choose_proxy));
    }
    Ok(builder.build()?)
}

/// Like [`direct`], but it also allows plain http. Use it only for a URL on loopback.
pub fn loopback(trust: &Trust, deadline: Duration) -> Result<Client, Error> {
    Ok(strict_builder(tls::client(trust, None)?, deadline).https_only(false).build()?)
}

/// Returns a client for large public files. It uses the system's CAs and proxy, and follows redirects. A download may
/// take any time, but fails if it stalls.
pub fn downloads(https_only: bool) -> Result<Client, Error> {
    let builder = builder(tls::client(&Trust::system(), None)?)
        .https_only(https_only)
        .connect_timeout(DOWNLOAD_STALL_TIMEOUT)
        .read_timeout(DOWNLOAD_STALL_TIMEOUT);
    Ok(builder.build()?)
}

/// Resolves every name to the addresses of one host.
struct FixedHost(String);

impl Resolve for FixedHost {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the answer is larger than {0} bytes")]
    TooLarge(usize),
    #[error("the answer broke off")]
    Transport(#[from] reqwest::Error),
}

/// Reads a body, and fails if it has more than `limit` bytes. `progress` is called with the number of bytes so far.
pub async fn read_body(mut response: Response, limit: usize, progress: impl Fn(usize)) -> Result<Vec<u8>, BodyError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge(limit));
        }
        body.extend_from_slice(&chunk);
        progress(body.len());
    }
    Ok(body)
}
