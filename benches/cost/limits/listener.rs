//! One of the replica's own listeners, and the requests that it takes.

use crate::harness::sockets::{address_of, handshake, read_status};
use crate::harness::{Cluster, USER_API};
use portcullis_api::well_known::METADATA_PATH;
use std::io;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Issuer,
    Api,
    Gateway,
}

pub struct Listener<'a> {
    pub kind: Kind,
    pub url: String,
    cluster: &'a Cluster,
    admin_token: &'a str,
}

impl<'a> Listener<'a> {
    pub fn all(cluster: &'a Cluster, admin_token: &'a str) -> [Self; 3] {
        let urls = [
            (Kind::Issuer, cluster.listener(0, "issuer")),
            (Kind::Api, cluster.url_of("server-0")),
            (Kind::Gateway, cluster.listener(0, "gateway")),
        ];
        urls.map(|(kind, url)| Self { kind, url, cluster, admin_token })
    }

    pub async fn connect_without_tls(&self) -> TcpStream {
        TcpStream::connect(address_of(&self.url)).await.unwrap()
    }

    pub async fn start_tls(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        stream.set_nodelay(true)?;
        handshake(self.cluster, stream, "http/1.1").await
    }

    pub async fn connect(&self) -> TlsStream<TcpStream> {
        self.start_tls(self.connect_without_tls().await).await.unwrap()
    }

    /// Makes a handshake and one request. Returns the connection if it was served, and `None` if it was closed.
    pub async fn try_request(&self, stream: TcpStream) -> Option<TcpStream> {
        let mut stream = self.start_tls(stream).await.ok()?;
        send(&mut stream, self.simple_get().as_bytes()).await.ok()?;
        assert_eq!(read_status(&mut stream).await?, 200, "{:?}", self.kind);
        Some(stream.into_inner().0)
    }

    /// The replica answers this request by itself, with 200.
    pub fn simple_get(&self) -> String {
        let path = if self.kind == Kind::Api { "/livez" } else { METADATA_PATH };
        format!("GET {path} HTTP/1.1\r\nhost: a\r\n\r\n")
    }

    pub fn admin_get(&self, path: &str) -> String {
        format!("GET {path} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {}\r\n\r\n", self.admin_token)
    }

    /// The listener reads the body that follows this head, unless it is too long.
    pub fn post_head(&self, body_bytes: usize) -> String {
        let (path, media) = match self.kind {
            Kind::Issuer => ("/oauth/token".to_owned(), "application/x-www-form-urlencoded"),
            Kind::Api => (format!("{USER_API}/users"), "application/json"),
            Kind::Gateway => ("/api/v1/namespaces".to_owned(), "application/json"),
        };
        let headers = format!("authorization: Bearer {}\r\ncontent-type: {media}", self.admin_token);
        format!("POST {path} HTTP/1.1\r\nhost: a\r\n{headers}\r\ncontent-length: {body_bytes}\r\n\r\n")
    }
}

pub async fn send(stream: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}
