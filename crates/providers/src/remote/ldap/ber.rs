//! Reads one LDAP message, and checks its size and its BER structure (X.690) before ldap3 parses it.

use super::filter::MAX_FILTER_DEPTH;
use std::io;
use tokio::io::{AsyncRead, AsyncReadExt};

pub(super) const MAX_MESSAGE_BYTES: usize = 1024 * 1024;
pub(super) const MALFORMED: &str = "its reply is not valid LDAP";
pub(super) const SEQUENCE_TAG: u8 = 0x30;
/// The deepest message is a search request, which holds a configured filter inside one of ours.
const MAX_DEPTH: usize = MAX_FILTER_DEPTH + 8;
/// A header is the tag, the first byte of the length, and up to four more bytes of length.
const MAX_HEADER_BYTES: usize = 6;
/// This bit of a tag is set if the element contains other elements.
const CONSTRUCTED: u8 = 0x20;
/// If this bit is set in the first byte of a length, the other bits count the bytes that hold the length.
const LONG_FORM: u8 = 0x80;

/// The start of a BER element.
struct Header<'a> {
    tag: u8,
    content_length: usize,
    /// All the bytes after the header.
    rest: &'a [u8],
}

/// Reads exactly one message. A message that fails a check gives an error of the kind [`io::ErrorKind::Other`].
pub(super) async fn read_message(sender: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let tag = sender.read_u8().await?;
    if tag != SEQUENCE_TAG {
        return Err(io::Error::other(MALFORMED));
    }
    let mut message = vec![tag];
    let content_length = loop {
        message.push(sender.read_u8().await?);
        match parse_header(&message) {
            Some(header) if header.content_length <= MAX_MESSAGE_BYTES => break header.content_length,
            None if message.len() < MAX_HEADER_BYTES => continue,
            _ => return Err(io::Error::other(format!("it sent a message of more than {MAX_MESSAGE_BYTES} bytes"))),
        }
    };
    let mut content = vec![0; content_length];
    sender.read_exact(&mut content).await?;
    message.extend(content);
    if is_well_formed(&message, MAX_DEPTH) { Ok(message) } else { Err(io::Error::other(MALFORMED)) }
}

/// Returns `None` if the header is incomplete, or if its length overflows.
fn parse_header(bytes: &[u8]) -> Option<Header<'_>> {
    let (&[tag, first_length_byte], rest) = bytes.split_first_chunk()?;
    if first_length_byte < LONG_FORM {
        return Some(Header { tag, content_length: first_length_byte.into(), rest });
    }
    let (length_bytes, rest) = rest.split_at_checked((first_length_byte - LONG_FORM).into())?;
    let mut content_length: usize = 0;
    for &byte in length_bytes {
        content_length = content_length.checked_mul(256)?.checked_add(byte.into())?;
    }
    Some(Header { tag, content_length, rest })
}

/// Whether every element fits inside its parent, and elements nest at most `max_depth` deep.
fn is_well_formed(mut elements: &[u8], max_depth: usize) -> bool {
    while !elements.is_empty() {
        let Some(header) = parse_header(elements) else { return false };
        let Some((content, rest)) = header.rest.split_at_checked(header.content_length) else { return false };
        let is_constructed = header.tag & CONSTRUCTED != 0;
        if is_constructed && (max_depth == 0 || !is_well_formed(content, max_depth - 1)) {
            return false;
        }
        elements = rest;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_replies_give_one_whole_message_and_leave_the_rest_unread() {
        let bind_response = b"\x30\x0c\x02\x01\x01\x61\x07\x0a\x01\x00\x04\x00\x04\x00";
        let entry =
            b"\x30\x84\x00\x00\x00\x13\x02\x01\x02\x64\x81\x0d\x04\x00\x30\x09\x30\x07\x04\x01a\x31\x02\x04\x00";
        let seeds = [bind_response.to_vec(), [&entry[..], bind_response].concat()];
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        portcullis_fuzz::fuzz(10_000, &seeds, "0\0|0\u{2}|\u{4}\0|\u{1}", |input| {
            let mut unread = input;
            let message = runtime.block_on(read_message(&mut unread)).map_err(|error| error.to_string())?;
            assert_eq!([&message[..], unread].concat(), input);
            assert!(message.len() <= MAX_MESSAGE_BYTES + MAX_HEADER_BYTES);
            // If ldap3 saw another end, it would go on to parse bytes that were not checked.
            let parsed = ldap3::asn1::parse_tag(&message);
            assert!(!parsed.as_ref().is_ok_and(|(rest, _)| !rest.is_empty()));
            Ok::<_, String>((message.len().min(64), parsed.is_ok()))
        });
    }
}
