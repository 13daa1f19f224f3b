//! Chooses a healthy API server for each request.
//!
//! Upstream connections are HTTP/1.1, one request at a time: upgrades need that, and callers then share no connection
//! that one of them could stall or get closed. Only the watches of people who have logged in are pooled.

use crate::attributes::RequestKind;
use crate::readiness::Readiness;
use crate::watch_pool::WatchPool;
use axum::body::Body;
use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, StatusCode, Uri};
use http_body::{Body as HttpBody, Frame, SizeHint};
use hyper::body::Incoming;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use portcullis_api::installation::Endpoint;
use portcullis_pki::{Trust, tls};
use portcullis_replica::{Replica, Status};
use rustls::pki_types::{InvalidDnsNameError, ServerName};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const CHECK_DEADLINE: Duration = Duration::from_secs(2);
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);
const IDLE_CONNECTIONS: usize = 64;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Upstream {
    client: Client<HttpsConnector<HttpConnector>, SharedBody>,
    watches: WatchPool,
    readiness: Readiness,
    /// Counts requests, in order to spread them over the servers.
    round_robin: AtomicUsize,
}

impl Upstream {
    pub fn new(replica: Arc<Replica>, trust: &Trust) -> Result<Self, portcullis_pki::Error> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        tcp.set_connect_timeout(Some(CHECK_DEADLINE));
        let config = tls::client(trust, None)?;
        let name_resolver = Arc::new(move |uri: &Uri| tls_server_name(&replica, uri));
        let connector = |protocols: &[&str]| {
            let mut config = config.clone();
            config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
            HttpsConnector::new(tcp.clone(), config, true, name_resolver.clone())
        };
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(IDLE_CONNECTIONS)
            .build(connector(&[]));
        Ok(Self {
            client,
            watches: WatchPool::new(connector(&["h2"])),
            readiness: Readiness::default(),
            round_robin: AtomicUsize::new(0),
        })
    }

    /// Sends the request to one of `servers`. After a failure it tries the next, but only if the request cannot then
    /// take effect twice.
    pub async fn send(
        &self,
        servers: &[Endpoint],
        parts: &Parts,
        body: Body,
        kind: RequestKind,
    ) -> Result<Response<Incoming>, Status> {
        let is_repeatable = parts.method.is_safe() && body.is_end_stream() && !parts.headers.contains_key("upgrade");
        let target = parts.uri.path_and_query().map_or("/", |target| target.as_str());
        let body = SharedBody(Arc::new(Mutex::new(body)));
        for server in self.ready_servers_first(servers) {
            let mut request = Request::new(());
            *request.method_mut() = parts.method.clone();
            *request.headers_mut() = parts.headers.clone();
            *request.uri_mut() =
                format!("{}{target}", server.url).parse().map_err(|_| Status::bad_request("malformed URL"))?;
            let may_use_pool = kind == RequestKind::Watch && is_repeatable;
            let pooled = if may_use_pool {
                Box::pin(self.watches.send(request.clone().map(|()| Body::empty()))).await
            } else {
                None
            };
            let outcome = match pooled {
                Some(response) => Ok(response),
                None => self.client.request(request.map(|()| body.clone())).await,
            };
            match outcome {
                // An API server that is starting has not read its RBAC rules yet, and forbids everything.
                Ok(response) if kind != RequestKind::Opaque && response.status() == StatusCode::FORBIDDEN => {
                    if Box::pin(self.is_ready(server)).await {
                        return Ok(response);
                    }
                    return Err(Status::unavailable(format!("{} refused the request, but is not ready", server.name)));
                }
                Ok(response) => return Ok(response),
                Err(error) if error.is_connect() || is_repeatable => {}
                Err(error) if is_callers_fault(&error) => {
                    return Err(Status::bad_request("the request body was larger than 16 MiB, stalled or broke off"));
                }
                // The request may have taken effect, so this must not be a 503, which clients would retry.
                Err(_) => {
                    let message = format!("the connection to {} broke before it answered", server.name);
                    return Err(Status::new(StatusCode::BAD_GATEWAY, "InternalError", message));
                }
            }
        }
        Err(Status::unavailable("no API server can be reached"))
    }

    /// The ready servers come first, in round-robin order. The others follow, since a check can be wrong.
    fn ready_servers_first<'a>(&self, servers: &'a [Endpoint]) -> Vec<&'a Endpoint> {
        let (mut ready, unready): (Vec<_>, Vec<_>) =
            servers.iter().filter(|server| !server.url.is_empty()).partition(|server| !self.failed_last_check(server));
        let first = self.round_robin.fetch_add(1, Ordering::Relaxed).checked_rem(ready.len()).unwrap_or(0);
        ready.rotate_left(first);
        ready.extend(unready);
        ready
    }

    /// Never returns.
    pub async fn keep_checking_readiness(&self, replica: &Replica) {
        loop {
            if let Ok(settings) = replica.core.settings() {
                let servers = &settings.bundle.installation.api_servers;
                // With one server there is nothing to choose, so it is checked once, to learn how it usually answers.
                let is_due = |server: &&Endpoint| {
                    servers.len() > 1 || self.readiness.last_result(&server.url, Duration::MAX).is_none()
                };
                futures::future::join_all(servers.iter().filter(is_due).map(|server| self.check(server))).await;
            }
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }

    async fn is_ready(&self, server: &Endpoint) -> bool {
        match self.readiness.last_result(&server.url, CHECK_INTERVAL) {
            Some(is_ready) => is_ready,
            None => self.check(server).await,
        }
    }

    fn failed_last_check(&self, server: &Endpoint) -> bool {
        self.readiness.last_result(&server.url, Duration::MAX) == Some(false)
    }

    async fn check(&self, server: &Endpoint) -> bool {
        let started = Instant::now();
        let was_unready = self.failed_last_check(server);
        let get_readyz = async {
            let request = Request::get(format!("{}/readyz", server.url)).body(SharedBody::default()).ok()?;
            Some(self.client.request(request).await.ok()?.status())
        };
        let answer = tokio::time::timeout(CHECK_DEADLINE, get_readyz).await.ok().flatten();
        let is_ready = self.readiness.record(&server.url, answer, started);
        match (was_unready, is_ready) {
            (true, true) => tracing::info!(server = server.name, "an API server is healthy again"),
            (false, false) => tracing::warn!(server = server.name, "an API server is unhealthy"),
            _ => {}
        }
        is_ready
    }
}

/// The name that the server's certificate must have: the one configured for it, or else the host in its URL.
fn tls_server_name(replica: &Replica, uri: &Uri) -> Result<ServerName<'static>, InvalidDnsNameError> {
    let origin = format!("https://{}", uri.authority().map_or("", |authority| authority.as_str()));
    if let Ok(settings) = replica.core.settings() {
        let servers = &settings.bundle.installation.api_servers;
        if let Some(server) = servers.iter().find(|server| server.url == origin && !server.server_name.is_empty()) {
            return server.server_name.clone().try_into();
        }
    }
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host.to_owned().try_into()
}

fn is_callers_fault(error: &hyper_util::client::legacy::Error) -> bool {
    std::error::Error::source(error).and_then(|cause| cause.downcast_ref()).is_some_and(hyper::Error::is_user)
}

/// A request body that several attempts share. If one fails before it has read the body, the next can still send it.
#[derive(Clone, Default)]
struct SharedBody(Arc<Mutex<Body>>);

impl SharedBody {
    fn body(&self) -> MutexGuard<'_, Body> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl HttpBody for SharedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut *self.body()).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body().is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body().size_hint()
    }
}
