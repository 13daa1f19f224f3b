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
/// A watch's head comes at once. If it does not, the connection may be dead, or allow fewer streams.
const HEAD_DEADLINE: Duration = Duration::from_secs(3);
const PING_INTERVAL: Duration = Duration::from_secs(30);

type Http2Client = Client<HttpsConnector<HttpConnector>, Body>;

pub(super) struct WatchPool {
    connector: HttpsConnector<HttpConnector>,
    /// Each client keeps one connection to each API server.
    clients: Mutex<Vec<(Http2Client, Arc<Semaphore>)>>,
}

/// A watch's share of its connection, in the response's extensions. Hold it until the body is dropped.
#[derive(Clone)]
pub(super) struct Share(#[expect(dead_code, reason = "held until it is dropped")] Arc<OwnedSemaphorePermit>);

impl WatchPool {
    pub fn new(connector: HttpsConnector<HttpConnector>) -> Self {
        Self { connector, clients: Mutex::default() }
    }

    /// `None` if the watch must have a connection of its own.
    pub async fn send(&self, request: Request<Body>) -> Option<Response<Incoming>> {
        let (client, share) = self.with_room()?;
        let mut response = tokio::time::timeout(HEAD_DEADLINE, client.request(request)).await.ok()?.ok()?;
        *response.version_mut() = Version::HTTP_11;
        response.extensions_mut().insert(share);
        Some(response)
    }

    fn with_room(&self) -> Option<(Http2Client, Share)> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if clients.iter().all(|(_, room)| room.available_permits() == 0) {
            let client = Client::builder(TokioExecutor::new())
                .timer(TokioTimer::new())
                .pool_timer(TokioTimer::new())
                .http2_only(true)
                .http2_initial_stream_window_size(STREAM_WINDOW)
                .http2_initial_connection_window_size(2 * STREAMS_PER_CONNECTION * STREAM_WINDOW)
                .http2_keep_alive_interval(PING_INTERVAL)
                .build(self.connector.clone());
            clients.push((client, Arc::new(Semaphore::new(STREAMS_PER_CONNECTION as usize))));
        }
        clients.iter().find_map(|(client, room)| {
            room.clone().try_acquire_owned().ok().map(|permit| (client.clone(), Share(Arc::new(permit))))
        })
    }
}
