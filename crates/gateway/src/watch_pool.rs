//! HTTP/2 connections that watches share. A connection of its own would double what each watch costs here, and cost
//! kube-apiserver a handshake.
//!
//! A connection's window has room for the full windows of all its streams, so a watch that is not read stalls no other.

use axum::body::Body;
use http::{Request, Response, Version};
use hyper::body::Incoming;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// kube-apiserver allows 100 unless it is told otherwise.
const STREAMS_PER_CONNECTION: u32 = 64;
const STREAM_WINDOW: u32 = 64 * 1024;
/// A watch's response headers come at once. If they do not, the connection may be dead, or allow fewer streams.
const HEADERS_DEADLINE: Duration = Duration::from_secs(3);
const PING_INTERVAL: Duration = Duration::from_secs(30);

type Http2Client = Client<HttpsConnector<HttpConnector>, Body>;

pub(crate) struct WatchPool {
    connector: HttpsConnector<HttpConnector>,
    clients: Mutex<Vec<PooledClient>>,
}

/// A client keeps one connection to each API server.
struct PooledClient {
    client: Http2Client,
    free_streams: Arc<Semaphore>,
}

/// Counts a watch against its connection's limit. It comes in the response's extensions, and must be held until the
/// body is dropped.
#[derive(Clone)]
pub(crate) struct StreamPermit(#[expect(dead_code, reason = "held until it is dropped")] Arc<OwnedSemaphorePermit>);

impl WatchPool {
    pub fn new(connector: HttpsConnector<HttpConnector>) -> Self {
        Self { connector, clients: Mutex::default() }
    }

    /// Returns `None` if the pool could not serve the watch, which must then have a connection of its own.
    pub async fn send(&self, request: Request<Body>) -> Option<Response<Incoming>> {
        let (client, permit) = self.acquire_stream()?;
        let mut response = tokio::time::timeout(HEADERS_DEADLINE, client.request(request)).await.ok()?.ok()?;
        *response.version_mut() = Version::HTTP_11;
        response.extensions_mut().insert(permit);
        Some(response)
    }

    fn acquire_stream(&self) -> Option<(Http2Client, StreamPermit)> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if clients.iter().all(|pooled| pooled.free_streams.available_permits() == 0) {
            let client = Client::builder(TokioExecutor::new())
                .timer(TokioTimer::new())
                .pool_timer(TokioTimer::new())
                .http2_only(true)
                .http2_initial_stream_window_size(STREAM_WINDOW)
                .http2_initial_connection_window_size(2 * STREAMS_PER_CONNECTION * STREAM_WINDOW)
                .http2_keep_alive_interval(PING_INTERVAL)
                .build(self.connector.clone());
            let free_streams = Arc::new(Semaphore::new(STREAMS_PER_CONNECTION as usize));
            clients.push(PooledClient { client, free_streams });
        }
        clients.iter().find_map(|pooled| {
            let permit = pooled.free_streams.clone().try_acquire_owned().ok()?;
            Some((pooled.client.clone(), StreamPermit(Arc::new(permit))))
        })
    }
}
