//! The 10 s that a client has for a handshake, for headers, and for a body or the gateway's next chunk.

use super::listener::{Kind, Listener, send};
use crate::harness::sockets::read_status;
use serde_json::json;
use std::time::Duration;
use tokio::time::sleep;

const UNDER: Duration = Duration::from_secs(9);
const OVER: Duration = Duration::from_secs(11);

pub async fn check(listener: &Listener<'_>) {
    let each_part = async |delay| {
        tokio::join!(handshake(listener, delay), headers(listener, delay), body(listener, delay));
    };
    tokio::join!(each_part(UNDER), each_part(OVER));
}

async fn handshake(listener: &Listener<'_>, delay: Duration) {
    let stream = listener.connect_without_tls().await;
    sleep(delay).await;
    let is_served = listener.try_request(stream).await.is_some();
    println!("{:?}: a handshake after {delay:?}: {}", listener.kind, if is_served { "served" } else { "closed" });
    assert_eq!(is_served, delay == UNDER, "{:?}: a handshake after {delay:?}", listener.kind);
}

async fn headers(listener: &Listener<'_>, delay: Duration) {
    let status = send_in_thirds(listener, "", &listener.simple_get(), delay / 2).await;
    let case = format!("{:?}: headers that take {delay:?}", listener.kind);
    println!("{case}: {}", describe(status));
    assert_eq!(status, (delay == UNDER).then_some(200), "{case}");
}

async fn body(listener: &Listener<'_>, delay: Duration) {
    let body = json!({"metadata": {"name": format!("slow-{}", delay.as_secs())}}).to_string();
    let (what, pause, in_time, late) = match listener.kind {
        // The body is no token request, which the issuer finds out only once it has read it.
        Kind::Issuer => ("a body that takes", delay / 2, vec![400, 401], vec![408]),
        Kind::Api => ("a body that takes", delay / 2, vec![201], vec![408]),
        // Two pauses add up to more than 10 s, which shows that each chunk has a deadline of its own.
        Kind::Gateway => ("a body whose chunks come every", delay, vec![201], vec![400]),
    };
    let status = send_in_thirds(listener, &listener.post_head(body.len()), &body, pause).await;
    let case = format!("{:?}: {what} {delay:?}", listener.kind);
    println!("{case}: {}", describe(status));
    let expected = if delay == UNDER { in_time } else { late };
    assert!(status.is_some_and(|status| expected.contains(&status)), "{case}: expected one of {expected:?}");
}

/// Sends `start` at once, and `rest` with two pauses in it. One pause could not tell a deadline from a limit on silence.
async fn send_in_thirds(listener: &Listener<'_>, start: &str, rest: &str, pause: Duration) -> Option<u16> {
    let (mut reader, mut writer) = tokio::io::split(listener.connect().await);
    let sending = async {
        send(&mut writer, start.as_bytes()).await.ok();
        for third in rest.as_bytes().chunks(rest.len().div_ceil(3)) {
            send(&mut writer, third).await.ok();
            sleep(pause).await;
        }
        std::future::pending::<Option<u16>>().await
    };
    // The answer is read as soon as it comes, because a later write could reset the connection and lose it.
    tokio::select! {
        status = read_status(&mut reader) => status,
        never = sending => never,
    }
}

fn describe(status: Option<u16>) -> String {
    status.map_or_else(|| "closed".to_owned(), |status| status.to_string())
}
