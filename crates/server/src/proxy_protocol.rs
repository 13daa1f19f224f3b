//! Reads the header with which a load balancer names its client.

use crate::rare_warning::RareWarning;
use crate::timeouts::SILENCE;
use proxy_header::ParseConfig;
use proxy_header::io::ProxiedStream;
use std::io::ErrorKind;
use std::net::SocketAddr;
use tokio::io::AsyncRead;

/// Returns the rest of the stream and the client's address, or `None` if the stream does not begin with a header.
///
/// The header is never optional. If it were, a balancer that fails to send one would let its clients send their own.
pub(crate) async fn read_header<S: AsyncRead + Unpin>(
    stream: S,
    balancer: SocketAddr,
) -> Option<(ProxiedStream<S>, SocketAddr)> {
    static WARNING: RareWarning = RareWarning::new();
    let config = ParseConfig { include_tlvs: false, ..ParseConfig::default() };
    match tokio::time::timeout(SILENCE, ProxiedStream::create_from_tokio(stream, config)).await.ok()? {
        Ok(stream) => {
            // A balancer's own health check names no client.
            let client = stream.proxy_header().proxied_address().map_or(balancer, |address| address.source);
            Some((stream, client))
        }
        Err(error) => {
            if error.kind() == ErrorKind::InvalidData && WARNING.is_due() {
                tracing::warn!(%balancer, "a connection from spec.proxyProtocol.from has no PROXY header, and is closed");
            }
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;
    use tokio::io::AsyncReadExt;

    const VERSION_1: &[u8] = b"PROXY TCP4 192.0.2.7 192.0.2.1 4000 443\r\n";
    const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

    fn version_2() -> Vec<u8> {
        [SIGNATURE, &[0x21, 0x11, 0, 12, 192, 0, 2, 7, 192, 0, 2, 1, 0x0f, 0xa0, 1, 0xbb]].concat()
    }

    /// Returns the client's address and what follows the header.
    async fn read(bytes: &[u8]) -> Option<(String, Vec<u8>)> {
        let (mut stream, client) = read_header(bytes, "198.51.100.1:5".parse().unwrap()).await?;
        let mut rest = Vec::new();
        stream.read_to_end(&mut rest).await.unwrap();
        Some((client.to_string(), rest))
    }

    #[tokio::test]
    async fn both_versions_name_the_client_and_anything_else_is_refused() {
        let health_check = [SIGNATURE, &[0x20, 0, 0, 0]].concat();
        for (header, client) in
            [(VERSION_1, "192.0.2.7:4000"), (&version_2(), "192.0.2.7:4000"), (&health_check, "198.51.100.1:5")]
        {
            assert_eq!(read(&[header, b"hello"].concat()).await, Some((client.to_owned(), b"hello".to_vec())));
            assert_eq!(read(&header[..header.len() - 1]).await, None);
        }
        assert_eq!(read(b"\x16\x03\x01 is how TLS begins").await, None);
        assert_eq!(read(&[b"PROXY TCP4 ".as_slice(), &[b'1'; 200]].concat()).await, None);
    }

    #[tokio::test]
    async fn fuzzed_headers_never_panic_or_add_bytes() {
        portcullis_fuzz::fuzz(3000, &[VERSION_1, &version_2()], "TCP6 |UNKNOWN|::1", |bytes| {
            let (client, rest) = read(bytes).now_or_never()??;
            assert!(bytes.ends_with(&rest));
            Some(client.len())
        });
    }
}
