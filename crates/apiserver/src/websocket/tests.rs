use super::*;
use futures::{FutureExt, stream};
use portcullis_fuzz::{assert_limit, fuzz};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// Returns all that the server sends before it hangs up.
async fn converse(events: impl Stream<Item = Value>, from_client: &[u8]) -> Vec<u8> {
    let (mut client, server) = tokio::io::duplex(1024);
    client.write_all(from_client).await.unwrap();
    send_events(server, events, Encoding::Json).await.ok();
    let mut received = Vec::new();
    client.read_to_end(&mut received).await.unwrap();
    received
}

#[tokio::test(start_paused = true)]
async fn each_event_is_a_text_message_and_the_end_of_the_watch_closes_the_socket() {
    let received = converse(stream::iter([json!(1), json!(2)]), b"").await;
    assert!(received.starts_with(b"\x81\x021\n\x81\x022\n\x88"), "{received:?}");
}

#[tokio::test(start_paused = true)]
async fn a_ping_is_answered_and_a_close_ends_the_watch() {
    let ping_and_close = b"\x89\x81\0\0\0\0p\x88\x80\0\0\0\0";
    assert!(converse(stream::pending(), ping_and_close).await.starts_with(b"\x8a\x01p\x88"));
}

/// Runs a quiet watch until `from_client` is used up. Returns whether it ended without a fault, and what was sent.
fn answer(from_client: &[u8]) -> (bool, Vec<u8>) {
    let mut sent = Vec::<u8>::new();
    let connection = tokio::io::join(from_client, &mut sent);
    let outcome = send_events(connection, stream::pending(), Encoding::Json).now_or_never();
    (outcome.expect("the watch outlived its client").is_ok(), sent)
}

/// A client's frame of at least 126 bytes. Its mask is zero.
fn long_frame(first_byte: u8, length: usize) -> Vec<u8> {
    let mut frame = vec![first_byte, 0xfe];
    frame.extend(u16::try_from(length).unwrap().to_be_bytes());
    frame.resize(8 + length, 0);
    frame
}

#[test]
fn a_message_may_have_4_kib_whole_or_in_fragments() {
    let watch_goes_on_after = |mut message: Vec<u8>| {
        message.extend(b"\x89\x81\0\0\0\0p");
        let (is_clean, sent) = answer(&message);
        assert_eq!(sent == b"\x8a\x01p", is_clean);
        is_clean
    };
    assert_limit(4096, |bytes| watch_goes_on_after(long_frame(0x82, bytes)));
    assert_limit(4096, |bytes| watch_goes_on_after([long_frame(0x02, 2000), long_frame(0x80, bytes - 2000)].concat()));
}

struct Frame {
    first_byte: u8,
    is_masked: bool,
    payload: Vec<u8>,
}

/// Takes one whole frame off `bytes`, as section 5.2 of the RFC lays it out.
fn take_frame(bytes: &mut &[u8]) -> Option<Frame> {
    let (&[first_byte, second_byte], rest) = bytes.split_first_chunk::<2>()?;
    let (length, rest) = match second_byte & 0x7f {
        126 => rest.split_first_chunk::<2>().map(|(length, rest)| (u64::from(u16::from_be_bytes(*length)), rest))?,
        127 => rest.split_first_chunk::<8>().map(|(length, rest)| (u64::from_be_bytes(*length), rest))?,
        short => (u64::from(short), rest),
    };
    let is_masked = second_byte & 0x80 != 0;
    let (mask, rest) = if is_masked { rest.split_first_chunk::<4>()? } else { (&[0_u8; 4], rest) };
    let (payload, rest) = rest.split_at_checked(usize::try_from(length).ok()?)?;
    *bytes = rest;
    let payload = payload.iter().zip(mask.iter().cycle()).map(|(byte, key)| byte ^ key).collect();
    Some(Frame { first_byte, is_masked, payload })
}

#[test]
fn fuzzed_frames_get_only_the_answers_to_their_pings_and_a_close() {
    const CLOSE: u8 = 0x88;
    const PING: u8 = 0x89;
    const PONG: u8 = 0x8a;
    let seeds = [
        b"\x89\x82mask\x05\x08\x81\x82\0\0\0\0hi\x89\x80mask\x88\x82\0\0\0\0\x03\xe8".to_vec(),
        b"\x01\x81\0\0\0\0a\x89\x81\0\0\0\0p\x80\x81\0\0\0\0b\x8a\x80mask\x89\x81maskq".to_vec(),
        [long_frame(0x82, 4096), b"\x89\x81maskp".to_vec()].concat(),
    ];
    fuzz(5000, &seeds, "mask|\0\0\0\0|\x01|\x02|\x10\x01|\x7e|\x7f", |input| {
        let mut unread = input;
        let mut pings = Vec::new();
        let mut must_fail = false;
        while let Some(frame) = take_frame(&mut unread) {
            must_fail = !frame.is_masked || frame.payload.len() > 4096;
            if must_fail || frame.first_byte == CLOSE {
                break;
            }
            if frame.first_byte == PING {
                pings.push(frame.payload);
            }
        }

        let (is_clean, sent) = answer(input);
        let mut unread = sent.as_slice();
        let mut pongs = Vec::new();
        let mut is_closed = false;
        while let Some(frame) = take_frame(&mut unread) {
            assert!(!is_closed && !frame.is_masked);
            match frame.first_byte {
                PONG => pongs.push(frame.payload),
                CLOSE => is_closed = true,
                other => panic!("a quiet watch sent a frame that starts with {other:#x}"),
            }
        }
        assert!(unread.is_empty(), "a frame was cut short");
        if is_clean {
            assert!(!must_fail);
            assert_eq!(pongs, pings);
        } else {
            assert!(pings.starts_with(&pongs));
        }
        (is_clean, must_fail, is_closed, pongs.len().min(8))
    });
}

#[test]
fn a_token_is_never_chosen_as_the_subprotocol() {
    let choice = |offered: &str| {
        choose_protocol(&HeaderMap::from_iter([(header::SEC_WEBSOCKET_PROTOCOL, offered.parse().unwrap())]))
    };
    let token = format!("{WEBSOCKET_BEARER_PREFIX}c2VjcmV0");
    assert_eq!(choice(&format!("{token}, base64.binary.k8s.io")).as_deref(), Some("base64.binary.k8s.io"));
    assert_eq!(choice(&token), None);
}
