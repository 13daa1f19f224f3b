//! The policy for outbound HTTP: explicit trust, deadlines, and a cap on what is read.

use crate::certificate::KeyedCertificate;
use crate::proxy::{Proxy, ProxySettings};
use crate::tls;
use crate::{Error, Trust};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Response, redirect};
use std::time::Duration;

const STALL_TIMEOUT: Duration = Duration::from_secs(30);

#[expect(clippy::disallowed_methods, reason = "this is the one place that builds clients")]
fn builder(trust: &Trust, identity: Option<&KeyedCertificate>) -> Result<ClientBuilder, Error> {
    Ok(Client::builder()
        .tls_backend_preconfigured(tls::client(trust, identity)?)
        .user_agent(concat!("portcullis/", env!("CARGO_PKG_VERSION"))))
}

fn strict(trust: &Trust, identity: Option<&KeyedCertificate>, deadline: Duration) -> Result<ClientBuilder, Error> {
    let builder = builder(trust, identity)?.https_only(true).no_proxy().redirect(redirect::Policy::none());
    // Our own listeners close a connection after 10 idle seconds.
    Ok(builder.timeout(deadline).pool_idle_timeout(Duration::from_secs(8)))
}

/// For one known server: https only, no proxy, no redirects, and `deadline` for each whole request.
pub fn direct(trust: &Trust, identity: Option<&KeyedCertificate>, deadline: Duration) -> Result<Client, Error> {
    Ok(strict(trust, identity, deadline)?.build()?)
}

/// The same, connecting to `host` whatever name a URL has. That name is the one that the certificate must hold.
pub fn pinned_to(host: &str, trust: &Trust, deadline: Duration) -> Result<Client, Error> {
    Ok(strict(trust, None, deadline)?.dns_resolver(OneHost(host.to_owned())).build()?)
}

/// The same as a newcomer: each request has a new connection, since an old one can outlive the way in.
pub fn unpooled(trust: &Trust, proxy: Option<&Proxy>, deadline: Duration) -> Result<Client, Error> {
    let builder = strict(trust, None, deadline)?.pool_max_idle_per_host(0);
    Ok(match proxy {
        Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy.0.clone())?).build()?,
        None => builder.build()?,
    })
}

/// For an identity provider: as [`direct`], but by way of a proxy for the hosts that `detour` covers.
pub fn provider(
    trust: &Trust,
    identity: Option<&KeyedCertificate>,
    detour: Option<ProxySettings>,
    deadline: Duration,
) -> Result<Client, Error> {
    let builder = strict(trust, identity, deadline)?;
    let Some(detour) = detour else { return Ok(builder.build()?) };
    Ok(builder.proxy(reqwest::Proxy::custom(move |url| detour.proxy_for(url).map(|proxy| proxy.0.clone()))).build()?)
}

struct OneHost(String);

impl Resolve for OneHost {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}

/// For large public files: the system's roots and proxy, redirects, and a limit on stalls instead of a deadline.
pub fn downloads(https_only: bool) -> Result<Client, Error> {
    let builder = builder(&Trust::system(), None)?.https_only(https_only);
    Ok(builder.connect_timeout(STALL_TIMEOUT).read_timeout(STALL_TIMEOUT).build()?)
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the answer is larger than {0} bytes")]
    TooLarge(usize),
    #[error("the answer broke off")]
    Transport(#[from] reqwest::Error),
}

/// Reads a body of at most `limit` bytes, telling `progress` how many have arrived.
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
