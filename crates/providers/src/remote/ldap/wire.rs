//! The connection to a directory. ldap3 buffers without limit, parses by recursion and panics on malformed replies, so
//! it never holds the socket: it speaks through a relay that checks each message, and its panics are caught.

use super::url::LdapUrl;
use futures::FutureExt;
use ldap3::asn1::{PL, parse_tag};
use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, StdStream};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;

const MAX_MESSAGE_BYTES: usize = 1024 * 1024;
const MAX_CONNECTION_BYTES: usize = 8 * MAX_MESSAGE_BYTES;
const MAX_DEPTH: usize = 12;
/// Message 1: the extended request of RFC 4511, section 4.14.
const START_TLS: &[u8] = b"\x30\x1d\x02\x01\x01\x77\x18\x80\x161.3.6.1.4.1.1466.20037";
const EXTENDED_RESPONSE: u64 = 24;
const SEQUENCE: u8 = 0x30;
const CONSTRUCTED: u8 = 0x20;
const LONG_FORM: u8 = 0x80;
const MALFORMED: &str = "its reply is not valid LDAP";

/// Connects, does `work`, and unbinds. Nothing is spawned, so dropping this ends it all.
pub(super) async fn converse<T, Work: Future<Output = Result<T, String>>>(
    url: &LdapUrl,
    tls: Option<Arc<ClientConfig>>,
    work: impl FnOnce(Ldap) -> Work,
) -> Result<T, String> {
    let connecting = TcpStream::connect((url.host.as_str(), url.port)).await;
    let mut socket = connecting.map_err(|error| format!("it cannot be reached: {error}"))?;
    socket.set_nodelay(true).map_err(|error| error.to_string())?;
    let Some(tls) = tls else { return relay(socket, work).await };
    if !url.is_ldaps {
        start_tls(&mut socket).await.map_err(|error| format!("StartTLS failed: {error}"))?;
    }
    let name = ServerName::try_from(url.host.clone()).map_err(|_| "its host cannot be a certificate's name")?;
    let secured = TlsConnector::from(tls).connect(name, socket).await;
    relay(secured.map_err(|error| format!("TLS failed: {error}"))?, work).await
}

/// Reads no further than the answer, so nothing that was sent in the clear can pass for a later reply.
async fn start_tls(socket: &mut TcpStream) -> io::Result<()> {
    socket.write_all(START_TLS).await?;
    let message = read_message(socket).await?;
    let result = || {
        let response = parse_tag(&message).ok()?.1.expect_constructed()?.into_iter().nth(1)?;
        Some(response.match_id(EXTENDED_RESPONSE)?.expect_constructed()?.into_iter().next()?.payload)
    };
    if result() == Some(PL::P(vec![0])) {
        return Ok(());
    }
    Err(io::Error::other("the server does not offer it; use ldaps://, or set insecure to send passwords in the clear"))
}

async fn relay<T, Work: Future<Output = Result<T, String>>>(
    server: impl AsyncRead + AsyncWrite,
    work: impl FnOnce(Ldap) -> Work,
) -> Result<T, String> {
    let pair = UnixStream::pair().and_then(|(ours, theirs)| Ok((ours, theirs.into_std()?)));
    let (mut ours, theirs) = pair.map_err(|error| error.to_string())?;
    let settings = LdapConnSettings::new().set_std_stream(StdStream::Unix(theirs));
    let (driver, mut ldap) =
        LdapConnAsync::with_settings(settings, "ldapi:///").await.map_err(|error| error.to_string())?;
    let ((mut from_client, mut to_client), (from_server, mut to_server)) = (ours.split(), tokio::io::split(server));

    // Once the work is done, a failure to part politely changes nothing.
    let client = async move {
        let outcome = work(ldap.clone()).await;
        drop(ldap.unbind().await);
        outcome
    };
    let requests = async {
        drop(tokio::io::copy(&mut from_client, &mut to_server).await);
        drop(to_server.shutdown().await);
    };
    let replies = async {
        match forward(BufReader::new(from_server), &mut to_client).await {
            Err(error) if error.kind() == io::ErrorKind::Other => error.to_string(),
            // The client reads what has arrived, and then finds the connection closed.
            _ => to_client.shutdown().then(|_| std::future::pending()).await,
        }
    };
    let conversation = AssertUnwindSafe(async { tokio::join!(client, driver.drive(), requests).0 }).catch_unwind();
    tokio::select! {
        outcome = conversation => outcome.unwrap_or_else(|_| Err(MALFORMED.to_owned())),
        fault = replies => Err(fault),
    }
}

async fn forward(mut server: impl AsyncRead + Unpin, client: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let mut total = 0;
    while total <= MAX_CONNECTION_BYTES {
        let message = read_message(&mut server).await?;
        total += message.len();
        client.write_all(&message).await?;
    }
    Err(io::Error::other(format!("it sent more than {MAX_CONNECTION_BYTES} bytes for one login")))
}

async fn read_message(server: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut message = vec![server.read_u8().await?];
    if message != [SEQUENCE] {
        return Err(io::Error::other(MALFORMED));
    }
    let length = loop {
        message.push(server.read_u8().await?);
        match header(&message) {
            Some((_, length, _)) if length <= MAX_MESSAGE_BYTES => break length,
            None if message.len() < 6 => {}
            _ => return Err(io::Error::other(format!("it sent a message of more than {MAX_MESSAGE_BYTES} bytes"))),
        }
    };
    let mut content = vec![0; length];
    server.read_exact(&mut content).await?;
    message.extend(content);
    if is_sound(&message, MAX_DEPTH) { Ok(message) } else { Err(io::Error::other(MALFORMED)) }
}

/// A BER element's tag, its length, and what follows them.
fn header(bytes: &[u8]) -> Option<(u8, usize, &[u8])> {
    let (&[tag, first], rest) = bytes.split_first_chunk()?;
    if first < LONG_FORM {
        return Some((tag, first.into(), rest));
    }
    let (digits, rest) = rest.split_at_checked((first - LONG_FORM).into())?;
    let length = digits.iter().try_fold(0_usize, |length, &digit| length.checked_mul(256)?.checked_add(digit.into()));
    Some((tag, length?, rest))
}

fn is_sound(mut elements: &[u8], depth: usize) -> bool {
    while !elements.is_empty() {
        let Some((tag, length, rest)) = header(elements) else { return false };
        let Some((content, rest)) = rest.split_at_checked(length) else { return false };
        if tag & CONSTRUCTED != 0 && (depth == 0 || !is_sound(content, depth - 1)) {
            return false;
        }
        elements = rest;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn bind_against(reply: Vec<u8>) -> Result<u32, String> {
        let (client, mut server) = tokio::io::duplex(1024);
        tokio::spawn(async move {
            read_message(&mut server).await.unwrap();
            drop(server.write_all(&reply).await);
        });
        relay(client, async |mut ldap: Ldap| Ok(ldap.simple_bind("cn=a", "b").await.map_err(|_| "closed")?.rc)).await
    }

    fn sequence(content: &[u8]) -> Vec<u8> {
        [&[SEQUENCE, 0x84][..], &u32::try_from(content.len()).unwrap().to_be_bytes(), content].concat()
    }

    #[tokio::test]
    async fn a_broken_server_causes_an_error_and_nothing_worse() {
        let bound = sequence(b"\x02\x01\x01\x61\x07\x0a\x01\x31\x04\x00\x04\x00");
        assert_eq!(bind_against(bound).await, Ok(49));
        let deep = (0..5000).fold(Vec::new(), |inner, _| sequence(&inner));
        let unasked = sequence(&[&b"\x02\x01\x09\x04\x83\x01\x00\x00"[..], &[0; 0x10000]].concat());
        for (reply, fault) in [
            (Vec::new(), "closed"),
            (b"HTTP/1.1 400 Bad Request\r\n".to_vec(), MALFORMED),
            (sequence(b""), MALFORMED),
            (sequence(b"\x02\x01\x01\x61\x00"), MALFORMED),
            (sequence(b"\x02\x7f"), MALFORMED),
            (deep, MALFORMED),
            (b"\x30\x84\x7f\xff\xff\xff".to_vec(), "a message of more than"),
            (unasked.repeat(130), "for one login"),
        ] {
            let error = bind_against(reply).await.unwrap_err();
            assert!(error.contains(fault), "{error}, not {fault}");
        }
    }
}
