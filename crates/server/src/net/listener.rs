//! Accepts TLS connections and serves them within stated limits. docs/limits.md lists the figures.

use crate::apiserver::Peer;
use crate::replica::Replica;
use axum::Router;
use axum::extract::ConnectInfo;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use portcullis_pki::tls::Audience;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

/// For the handshake, for a request's headers, and for the gap between requests.
const SILENCE: Duration = Duration::from_secs(10);
/// For a client that stops reading.
const WRITE_STALL: Duration = Duration::from_secs(60);
/// Longer than the 90 s after which Go clients close an idle connection themselves.
const HTTP2_IDLE: Duration = Duration::from_secs(100);
const HTTP2_PING_INTERVAL: Duration = Duration::from_secs(30);
const HTTP2_STREAMS: u32 = 250;
const BACKLOG: u32 = 4096;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

type Stream = TokioIo<tokio_rustls::server::TlsStream<Pin<Box<TimeoutStream<TcpStream>>>>>;

#[derive(Clone, Copy)]
pub struct Limits {
    connections: usize,
    header_bytes: u32,
}

impl Limits {
    pub const ISSUER: Self = Self { connections: 4096, header_bytes: 32 * 1024 };
    /// kube-apiserver sends one header for each of a user's groups.
    pub const API: Self = Self { connections: 4096, header_bytes: 256 * 1024 };
    pub const GATEWAY: Self = Self { connections: 16384, header_bytes: 64 * 1024 };
}

/// A connection's place within its listener's limit. An upgraded connection must keep hold of it.
#[derive(Clone)]
pub struct Seat(#[expect(dead_code, reason = "held until it is dropped")] Arc<OwnedSemaphorePermit>);

#[derive(Clone)]
pub struct Listener {
    pub replica: Arc<Replica>,
    pub audience: Audience,
    pub limits: Limits,
    pub router: Router,
    pub stop: CancellationToken,
}

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Listener {
    pub async fn accept(self, socket: TcpListener, connections: TaskTracker) {
        let seats = Arc::new(Semaphore::new(self.limits.connections));
        while let Some(accepted) = self.stop.run_until_cancelled(socket.accept()).await {
            match (accepted, seats.clone().try_acquire_owned()) {
                (Ok((stream, address)), Ok(seat)) => {
                    connections.spawn(self.clone().serve(stream, address, Seat(Arc::new(seat))));
                }
                (Ok(_), Err(_)) => tracing::debug!("closing a connection beyond the limit"),
                (Err(error), _) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn serve(self, stream: TcpStream, address: SocketAddr, seat: Seat) {
        let Some(stream) = Box::pin(self.handshake(stream)).await else { return };
        let session = stream.inner().get_ref().1;
        let is_http2 = session.alpn_protocol() == Some(b"h2");
        let peer = Arc::new(Peer::new(session.peer_certificates().unwrap_or_default().to_vec()));
        let router = self.router.clone();
        let answer = move |mut request: http::Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            request.extensions_mut().insert(ConnectInfo(address));
            request.extensions_mut().insert(seat.clone());
            router.clone().oneshot(request)
        };
        if is_http2 {
            Box::pin(self.serve_http2(stream, answer)).await;
        } else {
            let mut builder = http1::Builder::new();
            builder
                .timer(TokioTimer::new())
                .header_read_timeout(SILENCE)
                .max_buf_size(self.limits.header_bytes as usize);
            let mut connection = pin!(builder.serve_connection(stream, service_fn(answer)).with_upgrades());
            if self.stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                drop(connection.await);
            }
        }
    }

    /// `None` also while there is no bundle, and so no certificate.
    async fn handshake(&self, stream: TcpStream) -> Option<Stream> {
        let acceptor = TlsAcceptor::from(self.replica.settings().ok()?.tls(self.audience));
        stream.set_nodelay(true).ok()?;
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(WRITE_STALL));
        tokio::time::timeout(SILENCE, acceptor.accept(Box::pin(stream))).await.ok()?.ok().map(TokioIo::new)
    }

    async fn serve_http2<F>(&self, stream: Stream, answer: impl Fn(http::Request<Incoming>) -> F)
    where
        F: Future<Output = Result<axum::response::Response, Infallible>> + Send + 'static,
    {
        // Set by each request, which holds a clone until its response has been sent.
        let used = Arc::new(AtomicBool::new(false));
        let service = service_fn(|request| {
            used.store(true, Ordering::Relaxed);
            let (in_flight, response) = (used.clone(), answer(request));
            async move {
                let hold = move |frame| (frame, &in_flight).0;
                Ok::<_, Infallible>(response.await?.map(|body| body.map_frame(hold)))
            }
        });
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .keep_alive_interval(HTTP2_PING_INTERVAL)
            .max_concurrent_streams(HTTP2_STREAMS)
            .max_header_list_size(self.limits.header_bytes);
        let mut connection = pin!(builder.serve_connection(stream, service));
        let idle = async {
            tokio::time::sleep(SILENCE).await;
            while used.swap(false, Ordering::Relaxed) || Arc::strong_count(&used) > 1 {
                tokio::time::sleep(HTTP2_IDLE).await;
            }
        };
        tokio::select! {
            _ = connection.as_mut() => return,
            () = idle => {}
            () = self.stop.cancelled() => {}
        }
        connection.as_mut().graceful_shutdown();
        drop(tokio::time::timeout(crate::DRAIN_DEADLINE, connection).await);
    }
}
