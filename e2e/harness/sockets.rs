//! Connections without an HTTP client, for input that one would not send.

use super::{Cluster, PATIENCE};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

pub fn address_of(url: &str) -> SocketAddr {
    url.trim_start_matches("https://").parse().unwrap()
}

pub async fn connect_from(source: &str, url: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(format!("{source}:0").parse().unwrap()).unwrap();
    socket.connect(address_of(url)).await.unwrap()
}

pub async fn handshake(cluster: &Cluster, stream: TcpStream, protocol: &str) -> io::Result<TlsStream<TcpStream>> {
    let mut config = portcullis_pki::tls::client(&cluster.trust(), None).unwrap();
    config.alpn_protocols = vec![protocol.into()];
    TlsConnector::from(Arc::new(config)).connect("127.0.0.1".try_into().unwrap(), stream).await
}

/// Returns the status of the first HTTP/1.1 answer, or `None` if the connection is closed without one.
pub async fn read_status(stream: &mut (impl AsyncRead + Unpin)) -> Option<u16> {
    let mut start = *b"HTTP/1.1 000";
    let reading = tokio::time::timeout(Duration::from_secs(PATIENCE), stream.read_exact(&mut start));
    reading.await.expect("the connection stayed open without an answer").ok()?;
    Some(str::from_utf8(&start[9..]).unwrap().parse().unwrap())
}
