//! The 60 s for which an HTTP/1.1 client may read nothing of a response that is waiting.
//!
//! The issuer has no large response, and one that the gateway relays would meet kube-apiserver's own deadline of 60 s.
//! So the sockets are filled by many requests in a row, which the replica answers by itself.

use super::listener::{Kind, Listener, send};
use crate::harness::sockets::address_of;
use crate::harness::{Cluster, PATIENCE, USER_API};
use serde_json::json;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::TcpSocket;
use tokio::time::{sleep, timeout};

const UNDER: Duration = Duration::from_secs(55);
const OVER: Duration = Duration::from_secs(65);
const RECEIVE_BUFFER_BYTES: u32 = 64 << 10;
/// By default, Linux lets the replica's send buffer grow to 4 MiB.
const RESPONSE_BYTES: usize = 12 << 20;
const LARGE_USER: &str = "large";
const SUCCESS: &str = "HTTP/1.1 200 ";

/// The `api` listener's answers to probes are so short that they would take seconds to fill the sockets.
pub async fn add_large_user(cluster: &Cluster) {
    let user = json!({"metadata": {"name": LARGE_USER}, "fullName": "a".repeat(256 << 10)});
    cluster.post(&format!("{USER_API}/users"), &user).await.expect(201);
}

pub async fn check(listener: &Listener<'_>) {
    let request = match listener.kind {
        Kind::Api => listener.admin_get(&format!("{USER_API}/users/{LARGE_USER}")),
        Kind::Issuer | Kind::Gateway => listener.simple_get(),
    };
    let sample = read_after(listener, &request, 1, Duration::ZERO).await;
    assert!(sample.starts_with(SUCCESS), "{:?}: {sample}", listener.kind);
    let count = RESPONSE_BYTES.div_ceil(sample.len());
    let stall = async |pause: Duration| {
        let answered = read_after(listener, &request, count, pause).await.matches(SUCCESS).count();
        let case = format!("{:?}: a client that reads nothing for {pause:?}", listener.kind);
        println!("{case}: {answered} of {count} answers");
        assert_eq!(answered == count, pause == UNDER, "{case}");
    };
    tokio::join!(stall(UNDER), stall(OVER));
}

/// Sends `request` `count` times, reads nothing for `pause`, and then returns all that comes until the connection ends.
async fn read_after(listener: &Listener<'_>, request: &str, count: usize, pause: Duration) -> String {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES).unwrap();
    let stream = socket.connect(address_of(&listener.url)).await.unwrap();
    let (mut reader, mut writer) = tokio::io::split(listener.start_tls(stream).await.unwrap());
    let last = request.replacen("\r\n", "\r\nconnection: close\r\n", 1);
    let requests = request.repeat(count - 1) + &last;
    let mut answers = Vec::new();
    // The replica stops reading while it cannot write, so the requests may still be going out after the pause.
    let exchange = async {
        let reading = async {
            sleep(pause).await;
            reader.read_to_end(&mut answers).await.ok();
        };
        let sending = async {
            send(&mut writer, requests.as_bytes()).await.ok();
        };
        tokio::join!(sending, reading);
    };
    timeout(pause + Duration::from_secs(PATIENCE), exchange).await.expect("the connection stayed open");
    String::from_utf8_lossy(&answers).into_owned()
}
