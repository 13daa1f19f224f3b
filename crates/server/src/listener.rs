//! Accepts TLS connections and serves them within stated limits. docs/limits.md lists the figures.

use crate::http2;
use crate::proxy_protocol;
use crate::rare_warning::RareWarning;
use crate::routes::Routes;
use crate::timeouts::{LINGER, SILENCE, WRITE_STALL};
use axum::extract::ConnectInfo;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use portcullis_identity::limits::{Claimant, FairShare, Place};
use portcullis_pki::tls::ListenerKind;
use portcullis_replica::{ConnectionPermit, Peer, Replica};
use proxy_header::io::ProxiedStream;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::{TlsAcceptor, rustls};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const BACKLOG: u32 = 4096;
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

type Stream = TokioIo<tokio_rustls::server::TlsStream<Pin<Box<TimeoutStream<ProxiedStream<TcpStream>>>>>>;

#[derive(Clone, Copy)]
pub struct Limits {
    connections: usize,
    /// Whether a load balancer may be in front of the listener. kube-apiserver and the kubelet connect directly.
    is_public: bool,
    header_bytes: u32,
    /// This applies to HTTP/1.1 alone.
    header_count: usize,
}

impl Limits {
    /// Browsers bring the cookies of every application in the issuer's parent domain.
    pub const ISSUER: Self = Self { connections: 4096, is_public: true, header_bytes: 128 * 1024, header_count: 256 };
    /// kube-apiserver sends one header for each of a user's groups.
    pub const API: Self = Self { connections: 4096, is_public: false, header_bytes: 256 * 1024, header_count: 4096 };
    pub const GATEWAY: Self = Self { connections: 16384, is_public: true, header_bytes: 64 * 1024, header_count: 256 };
}

#[derive(Clone)]
pub(crate) struct Listener {
    pub replica: Arc<Replica>,
    pub kind: ListenerKind,
    pub limits: Limits,
    pub routes: Arc<Routes>,
    pub stop: CancellationToken,
}

/// Opens a listening socket. On a kernel without IPv6, `[::]` falls back to `0.0.0.0`.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    if address.ip() == Ipv6Addr::UNSPECIFIED && TcpSocket::new_v6().is_err() {
        return bind((Ipv4Addr::UNSPECIFIED, address.port()).into());
    }
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Listener {
    pub async fn accept(self, socket: TcpListener, connections: TaskTracker) {
        let places = FairShare::new(self.limits.connections);
        while let Some(accepted) = self.stop.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, peer)) => {
                    if let Some(place) = take_place(&places, peer) {
                        connections.spawn(self.clone().serve_until_evicted(stream, peer, place, places.clone()));
                    }
                }
                Err(error) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
                }
            }
        }
    }

    /// A balancer's connection counts as the balancer's own until its header has said whose it is.
    async fn serve_until_evicted(
        self,
        stream: TcpStream,
        peer: SocketAddr,
        mut place: Place,
        places: FairShare,
    ) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let (stream, client) = if self.expects_proxy_header(peer)? {
            let (stream, client) =
                unless_evicted(place.evicted(), Box::pin(proxy_protocol::read_header(stream, peer))).await??;
            drop(place);
            place = take_place(&places, client)?;
            (stream, client)
        } else {
            (ProxiedStream::unproxied(stream), peer)
        };
        let evicted = place.evicted();
        unless_evicted(evicted, Box::pin(self.serve(stream, client, ConnectionPermit(Arc::new(place))))).await
    }

    /// Returns `None` if there is no bundle yet.
    fn expects_proxy_header(&self, peer: SocketAddr) -> Option<bool> {
        let settings = self.replica.core.settings().ok()?;
        Some(self.limits.is_public && settings.bundle.newest_spec().proxy_protocol.is_expected_from(peer.ip()))
    }

    async fn serve(self, stream: ProxiedStream<TcpStream>, address: SocketAddr, permit: ConnectionPermit) {
        let Some(stream) = Box::pin(self.handshake(stream, address)).await else { return };
        let (_, session) = stream.inner().get_ref();
        let is_http2 = session.alpn_protocol() == Some(b"h2");
        let peer = Arc::new(Peer::new(session.peer_certificates().unwrap_or_default().to_vec()));
        let routes = self.routes.clone();
        let handle = move |mut request: http::Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            request.extensions_mut().insert(ConnectInfo(address));
            request.extensions_mut().insert(permit.clone());
            routes.clone().answer(request)
        };
        if is_http2 {
            Box::pin(http2::serve(stream, self.limits.header_bytes, &self.stop, handle)).await;
        } else {
            let mut builder = http1::Builder::new();
            builder
                .timer(TokioTimer::new())
                .header_read_timeout(SILENCE)
                .max_headers(self.limits.header_count)
                .max_header_size(self.limits.header_bytes as usize)
                .max_buf_size(self.limits.header_bytes as usize);
            let mut connection = builder.serve_connection(stream, service_fn(handle)).with_upgrades();
            if self.stop.run_until_cancelled(&mut connection).await.is_none() {
                Pin::new(&mut connection).graceful_shutdown();
                drop(connection.await);
            } else if let Some(mut parts) = connection.into_parts() {
                self.stop.run_until_cancelled(Box::pin(close_gently(&mut parts.io))).await;
            }
        }
    }

    /// Returns `None` if the TLS handshake fails, or if there is no bundle yet and so no certificate.
    async fn handshake(&self, stream: ProxiedStream<TcpStream>, address: SocketAddr) -> Option<Stream> {
        let acceptor = TlsAcceptor::from(self.replica.certificates().ok()?.tls(self.kind));
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(WRITE_STALL));
        let handshake = tokio::time::timeout(SILENCE, acceptor.accept(Box::pin(stream))).await.ok()?;
        handshake.inspect_err(|error| warn_of_unusable_certificate(error, address)).ok().map(TokioIo::new)
    }
}

fn take_place(places: &FairShare, client: SocketAddr) -> Option<Place> {
    let place = places.try_take(Claimant::at(Some(client.ip())));
    if place.is_none() {
        tracing::debug!(%client, "closing a connection beyond the limit");
    }
    place
}

/// `work` is boxed, or every connection would have room for two copies of it.
async fn unless_evicted<T>(evicted: impl Future<Output = ()>, work: Pin<Box<impl Future<Output = T>>>) -> Option<T> {
    tokio::select! {
        biased;
        result = work => Some(result),
        () = evicted => None,
    }
}

/// Discards what the client is still sending, such as the body of a request that was refused. Closing a socket with
/// unread data resets the connection, and the client can then lose the answer (RFC 9112, section 9.6).
async fn close_gently(stream: &mut Stream) {
    let steps = async {
        stream.inner_mut().shutdown().await?;
        let (socket, _) = stream.inner_mut().get_mut();
        tokio::io::copy(socket, &mut tokio::io::sink()).await
    };
    drop(tokio::time::timeout(LINGER, steps).await);
}

/// Go accepts some client certificates that rustls does not, and an authenticating proxy with one would otherwise fail
/// without a trace. Anyone can cause this, so it goes to the log and not to status, and only once a minute.
fn warn_of_unusable_certificate(error: &io::Error, client: SocketAddr) {
    static WARNING: RareWarning = RareWarning::new();
    let Some(rustls::Error::InvalidCertificate(fault)) = error.get_ref().and_then(|cause| cause.downcast_ref()) else {
        return;
    };
    if WARNING.is_due() {
        tracing::warn!(
            %client,
            %fault,
            "a client's certificate is unusable; it must be X.509 version 3, so reissue a version 1 certificate with any \
             extension, and an RSA key must have 2048 bits or more"
        );
    }
}
