//! The connection to a directory.
//!
//! The ldap3 crate buffers without limit, parses by recursion, and panics on malformed replies. So it is never given
//! the server's socket. It talks through a local relay that checks each reply first, and its panics are caught.

use super::attribute_alias::with_real_names;
use super::ber::{MALFORMED, MAX_MESSAGE_BYTES, read_message};
use super::url::LdapUrl;
use crate::remote::tls_fault;
use futures::FutureExt;
use ldap3::asn1::{PL, parse_tag};
use ldap3::{Ldap as Session, LdapConnAsync, LdapConnSettings, StdStream};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

const MAX_CONNECTION_BYTES: usize = 8 * MAX_MESSAGE_BYTES;
pub(super) const TOO_MUCH: &str = "it sent more than 8 MiB for one login";
/// The StartTLS request (RFC 4511, section 4.14), with message ID 1.
const START_TLS_REQUEST: &[u8] = b"\x30\x1d\x02\x01\x01\x77\x18\x80\x161.3.6.1.4.1.1466.20037";
const EXTENDED_RESPONSE_TAG: u64 = 24;

/// Connects, runs `work`, and unbinds. No task is spawned, so dropping this future closes the connection.
pub(super) async fn with_session<T, Work: Future<Output = Result<T, String>>>(
    url: &LdapUrl,
    tls: Option<Arc<ClientConfig>>,
    work: impl FnOnce(Session) -> Work,
) -> Result<T, String> {
    let socket = TcpStream::connect((url.host.as_str(), url.port)).await;
    let mut socket = socket.map_err(|error| format!("it cannot be reached: {error}"))?;
    socket.set_nodelay(true).map_err(|error| error.to_string())?;
    let Some(tls) = tls else { return relay(socket, work).await };
    if !url.is_ldaps {
        start_tls(&mut socket).await.map_err(|error| format!("StartTLS failed: {error}"))?;
    }
    let name = ServerName::try_from(url.host.clone()).map_err(|_| "its host cannot be a certificate's name")?;
    let stream = TlsConnector::from(tls).connect(name, socket).await;
    let stream =
        stream.map_err(|error| tls_fault::describe(&error).unwrap_or_else(|| format!("TLS failed: {error}")))?;
    relay(stream, work).await
}

/// Reads the response and not one byte more. Otherwise bytes that an attacker added in the clear could later be taken
/// for a reply that came over TLS.
async fn start_tls(socket: &mut TcpStream) -> io::Result<()> {
    socket.write_all(START_TLS_REQUEST).await?;
    let response = read_message(socket).await?;
    if extended_result_code(&response).is_some_and(|code| code == [0]) {
        return Ok(());
    }
    Err(io::Error::other("the server does not offer it; use ldaps://, or set insecure to send passwords in the clear"))
}

/// Returns the bytes of the result code, if the message is an extended response.
fn extended_result_code(message: &[u8]) -> Option<Vec<u8>> {
    let (_, envelope) = parse_tag(message).ok()?;
    // The envelope holds the message ID and then the response, whose first field is the result code.
    let response = envelope.expect_constructed()?.into_iter().nth(1)?.match_id(EXTENDED_RESPONSE_TAG)?;
    match response.expect_constructed()?.into_iter().next()?.payload {
        PL::P(bytes) => Some(bytes),
        PL::C(_) => None,
    }
}

#[cfg(unix)]
fn socket_pair() -> io::Result<(tokio::net::UnixStream, StdStream)> {
    let (relay_end, client_end) = tokio::net::UnixStream::pair()?;
    Ok((relay_end, StdStream::Unix(client_end.into_std()?)))
}

/// Only a replica connects to a directory. The commands that run on Windows check its settings and no more.
#[cfg(windows)]
fn socket_pair() -> io::Result<(TcpStream, StdStream)> {
    Err(io::Error::other("a directory cannot be reached from Windows"))
}

/// Runs `work` on a session that is connected to one end of a socket pair, and relays between the other end and
/// `server`.
async fn relay<T, Work: Future<Output = Result<T, String>>>(
    server: impl AsyncRead + AsyncWrite,
    work: impl FnOnce(Session) -> Work,
) -> Result<T, String> {
    let (mut relay_end, client_end) = socket_pair().map_err(|error| error.to_string())?;
    let settings = LdapConnSettings::new().set_std_stream(client_end);
    let (driver, mut session) =
        LdapConnAsync::with_settings(settings, "ldapi:///").await.map_err(|error| error.to_string())?;
    let (from_client, mut to_client) = relay_end.split();
    let (from_server, mut to_server) = tokio::io::split(server);

    let work_and_unbind = async move {
        let outcome = work(session.clone()).await;
        // The work is done, so it does not matter whether the unbind succeeds.
        session.unbind().await.ok();
        outcome
    };
    let requests = async {
        relay_requests(BufReader::new(from_client), &mut to_server).await.ok();
        to_server.shutdown().await.ok();
    };
    // This future finishes only if a reply fails a check.
    let bad_reply = async {
        match relay_replies(BufReader::new(from_server), &mut to_client).await {
            Err(error) if error.kind() == io::ErrorKind::Other => error.to_string(),
            // The connection has closed. The client still reads the replies that arrived, and then sees the end.
            _ => {
                to_client.shutdown().await.ok();
                std::future::pending().await
            }
        }
    };
    let client = async {
        let (outcome, _, ()) = tokio::join!(work_and_unbind, driver.drive(), requests);
        outcome
    };
    tokio::select! {
        outcome = AssertUnwindSafe(client).catch_unwind() => outcome.unwrap_or_else(|_panic| Err(MALFORMED.to_owned())),
        fault = bad_reply => Err(fault),
    }
}

async fn relay_requests(mut client: impl AsyncRead + Unpin, server: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    loop {
        let request = read_message(&mut client).await?;
        server.write_all(with_real_names(&request).as_deref().unwrap_or(&request)).await?;
        server.flush().await?;
    }
}

async fn relay_replies(mut server: impl AsyncRead + Unpin, client: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let mut total_bytes = 0;
    while total_bytes <= MAX_CONNECTION_BYTES {
        let message = read_message(&mut server).await?;
        total_bytes += message.len();
        client.write_all(&message).await?;
    }
    Err(io::Error::other(TOO_MUCH))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::remote::ldap::ber::SEQUENCE_TAG;
    use crate::remote::ldap::filter::{checked_filter, equality_filter};

    async fn bind_against(reply: Vec<u8>) -> Result<u32, String> {
        let (client, mut server) = tokio::io::duplex(1024);
        tokio::spawn(async move {
            read_message(&mut server).await.unwrap();
            drop(server.write_all(&reply).await);
        });
        relay(client, async |mut session: Session| Ok(session.simple_bind("cn=a", "b").await.map_err(|_| "closed")?.rc))
            .await
    }

    #[tokio::test]
    async fn the_server_gets_the_attribute_names_that_were_configured_and_the_values_untouched() {
        let configured =
            format!("(&(a_1=x-alias-61)(!(a_2=*))(a_3=b*)(a_4:dn:2.5:=c)(x-alias-62>=d)({}a_5=e*))", "!".repeat(30));
        let filter = format!("(&{}{})", checked_filter(&configured).unwrap(), equality_filter("a_6", "x-alias-63"));
        let (client, mut server) = tokio::io::duplex(1024);
        let request = tokio::spawn(async move { read_message(&mut server).await.unwrap() });
        let search =
            async |mut session: Session| Ok(session.search("", ldap3::Scope::Base, &filter, ["cn"]).await.is_ok());
        assert_eq!(relay(client, search).await, Ok(false));
        let request = String::from_utf8_lossy(&request.await.unwrap()).into_owned();
        for text in ["a_1", "a_2", "a_3", "a_4", "a_5", "a_6", "x-alias-61", "x-alias-62", "x-alias-63"] {
            assert!(request.contains(text), "{text} is not in {request:?}");
        }
        assert_eq!(request.matches("x-alias-").count(), 3);
    }

    fn sequence(content: &[u8]) -> Vec<u8> {
        [&[SEQUENCE_TAG, 0x84][..], &u32::try_from(content.len()).unwrap().to_be_bytes(), content].concat()
    }

    #[tokio::test]
    async fn a_broken_server_causes_an_error_and_nothing_worse() {
        let invalid_credentials = sequence(b"\x02\x01\x01\x61\x07\x0a\x01\x31\x04\x00\x04\x00");
        assert_eq!(bind_against(invalid_credentials).await, Ok(49));
        let deeply_nested = (0..5000).fold(Vec::new(), |inner, _| sequence(&inner));
        let unsolicited = sequence(&[&b"\x02\x01\x09\x04\x83\x01\x00\x00"[..], &[0; 0x10000]].concat());
        for (reply, fault) in [
            (Vec::new(), "closed"),
            (b"HTTP/1.1 400 Bad Request\r\n".to_vec(), MALFORMED),
            (sequence(b""), MALFORMED),
            (sequence(b"\x02\x01\x01\x61\x00"), MALFORMED),
            (sequence(b"\x02\x7f"), MALFORMED),
            (deeply_nested, MALFORMED),
            (b"\x30\x84\x7f\xff\xff\xff".to_vec(), "a message of more than"),
            (unsolicited.repeat(130), "for one login"),
        ] {
            let error = bind_against(reply).await.unwrap_err();
            assert!(error.contains(fault), "{error}, not {fault}");
        }
    }

    /// A well-formed message of this size, of which its header and that of its one string take 6 bytes each.
    fn message_of(bytes: usize) -> Vec<u8> {
        let length = u32::try_from(bytes - 12).unwrap().to_be_bytes();
        sequence(&[vec![0x04, 0x84], length.to_vec(), vec![0; bytes - 12]].concat())
    }

    /// Returns `None` if the relay reaches the end of the replies.
    async fn refusal_of(replies: &[u8]) -> Option<String> {
        let error = relay_replies(replies, &mut tokio::io::sink()).await.unwrap_err();
        (error.kind() != io::ErrorKind::UnexpectedEof).then(|| error.to_string())
    }

    #[tokio::test]
    async fn a_reply_may_hold_1_mib_and_all_replies_may_have_8_mib() {
        const MIB: usize = 1 << 20;
        assert_eq!(refusal_of(&message_of(MIB + 6)).await, None);
        assert!(refusal_of(&message_of(MIB + 7)).await.unwrap().contains("a message of more than"));

        let ending_with = |bytes: usize| [message_of(MIB).repeat(7), message_of(bytes)].concat();
        assert_eq!(refusal_of(&ending_with(MIB)).await, None);
        assert_eq!(refusal_of(&ending_with(MIB + 1)).await.as_deref(), Some(TOO_MUCH));
    }
}
