//! Each limit that the manual states for HTTP/2, at the last value that is accepted and the first that is refused.

use super::serve;
use axum::body::Body;
use axum::response::Response;
use futures::stream;
use http::Request;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::convert::Infallible;
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// `/watch/N` has a body that ends after N seconds. `/list` is answered after 5 seconds, with more than a window holds.
async fn answer(request: Request<Incoming>) -> Result<Response, Infallible> {
    let path = request.uri().path().to_owned();
    let body = if let Some(seconds) = path.strip_prefix("/watch/") {
        let length = Duration::from_secs(seconds.parse().unwrap());
        Body::from_stream(stream::once(async move {
            sleep(length).await;
            Ok::<_, Infallible>("event")
        }))
    } else if path == "/list" {
        sleep(Duration::from_secs(5)).await;
        Body::from(vec![0_u8; 1 << 20])
    } else {
        Body::empty()
    };
    Ok(Response::new(body))
}

struct Connection {
    client: SendRequest<Body>,
    server: JoinHandle<()>,
}

impl Connection {
    async fn open(header_bytes: u32) -> Self {
        let (client_side, server_side) = tokio::io::duplex(1 << 20);
        let server = tokio::spawn(async move {
            let never = CancellationToken::new();
            serve(TokioIo::new(server_side), header_bytes, &never, answer).await;
        });
        let mut builder = Builder::new(TokioExecutor::new());
        builder.initial_stream_window_size(1 << 16);
        let (client, connection) = builder.handshake(TokioIo::new(client_side)).await.unwrap();
        tokio::spawn(connection);
        Self { client, server }
    }

    async fn get(&mut self, path: &str) -> Incoming {
        let request = Request::get(format!("https://host{path}")).body(Body::empty()).unwrap();
        self.client.send_request(request).await.unwrap().into_body()
    }

    async fn seconds_until_closed(&mut self) -> u64 {
        let start = Instant::now();
        tokio::time::timeout(Duration::from_secs(300), &mut self.server).await.unwrap().unwrap();
        start.elapsed().as_secs()
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_beyond_250_waits_until_another_ends() {
    let mut connection = Connection::open(64 << 10).await;
    let start = Instant::now();
    let mut watches = vec![connection.get("/watch/5").await];
    while watches.len() < 250 {
        watches.push(connection.get("/watch/50").await);
    }
    assert_eq!(start.elapsed().as_secs(), 0);
    connection.get("/").await.collect().await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 5);
}

#[tokio::test(start_paused = true)]
async fn headers_may_reach_their_limit_but_not_pass_it() {
    // Each field counts as its name, its value and 32 bytes (RFC 9113, section 6.5.2).
    let fields = [":methodGET", ":schemehttps", ":authorityhost", ":path/", "x"];
    let overhead: usize = fields.iter().map(|field| field.len() + 32).sum();
    for most in [64_u32 << 10, 256 << 10] {
        let mut connection = Connection::open(most).await;
        for (bytes, status) in [(most, 200), (most + 1, 431)] {
            let request = Request::get("https://host/").header("x", "a".repeat(bytes as usize - overhead));
            let response = connection.client.send_request(request.body(Body::empty()).unwrap()).await.unwrap();
            assert_eq!(response.status().as_u16(), status, "{bytes}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_may_go_unread_for_a_minute_and_its_reset_spares_the_connection() {
    let mut connection = Connection::open(64 << 10).await;
    for (seconds, length) in [(59, Some(1 << 20)), (61, None), (0, Some(1 << 20))] {
        let list = connection.get("/list").await;
        sleep(Duration::from_secs(seconds)).await;
        assert_eq!(list.collect().await.ok().map(|body| body.to_bytes().len()), length, "{seconds}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_is_closed_100_to_200_seconds_after_its_last_stream_has_ended() {
    // These end just before and just after the moments at which the connection is looked at.
    for seconds in [0, 9, 15, 109, 115, 409] {
        let mut connection = Connection::open(64 << 10).await;
        connection.get(&format!("/watch/{seconds}")).await.collect().await.unwrap();
        let idle = connection.seconds_until_closed().await;
        assert!((100..=200).contains(&idle), "it was closed {idle} s after a watch of {seconds} s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_sends_no_request_is_closed_after_10_seconds() {
    let mut connection = Connection::open(64 << 10).await;
    assert_eq!(connection.seconds_until_closed().await, 10);
}
