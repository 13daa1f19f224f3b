//! Serves one HTTP/2 connection. It is closed when idle, and a stream whose client stops reading is reset.
//!
//! A client can stall a stream by flow control alone, while it goes on reading the socket and answering pings. Only
//! that stream is ended, because kube-apiserver carries everyone's requests on one connection.

use crate::timeouts::{DRAIN, SILENCE, WRITE_STALL};
use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http_body::{Body as HttpBody, Frame};
use hyper::body::Incoming;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioTimer;
use std::cell::Cell;
use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// This is longer than the 90 s after which Go clients close an idle connection themselves.
const IDLE_TIMEOUT: Duration = Duration::from_secs(100);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const MAX_STREAMS: u32 = 250;
/// hyper buffers a whole frame once the client has room for any of it, so large ones are handed over in chunks.
const MAX_CHUNK_BYTES: usize = 16 * 1024;

tokio::task_local! {
    /// Since when this task's stream has been waiting for the client. It is `None` while the stream waits for us.
    static STALLED_SINCE: Cell<Option<Instant>>;
}

fn set_waiting_for_client(is_waiting_for_client: bool) {
    STALLED_SINCE.try_with(|since| since.set(is_waiting_for_client.then(Instant::now))).ok();
}

/// Runs each stream as a task, which ends if the client stalls for too long. That drops the stream, and so resets it.
#[derive(Clone, Default)]
struct StreamExecutor {
    tasks: TaskTracker,
}

impl<F: Future + Send + 'static> hyper::rt::Executor<F> for StreamExecutor {
    fn execute(&self, stream: F) {
        let stalled = async {
            let mut waited = Duration::ZERO;
            while waited < WRITE_STALL {
                sleep(WRITE_STALL - waited).await;
                waited = STALLED_SINCE.with(Cell::get).map_or(Duration::ZERO, |since| since.elapsed());
            }
        };
        self.tasks.spawn(STALLED_SINCE.scope(Cell::new(None), async {
            tokio::select! {
                biased;
                _ = stream => {}
                () = stalled => {}
            }
        }));
    }
}

pub(super) async fn serve<F>(
    stream: impl hyper::rt::Read + hyper::rt::Write + Unpin,
    header_bytes: u32,
    stop: &CancellationToken,
    handle: impl Fn(http::Request<Incoming>) -> F,
) where
    F: Future<Output = Result<Response, Infallible>> + Send + 'static,
{
    let streams = StreamExecutor::default();
    let was_used = AtomicBool::new(false);
    let service = service_fn(|request| {
        was_used.store(true, Ordering::Relaxed);
        let response = handle(request);
        async move { Ok::<_, Infallible>(response.await?.map(StallDetectingBody::new)) }
    });
    let mut builder = Builder::new(streams.clone());
    builder
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .max_concurrent_streams(MAX_STREAMS)
        // h2 refuses headers that reach this size, and not only those that pass it.
        .max_header_list_size(header_bytes + 1);
    let mut connection = pin!(builder.serve_connection(stream, service));
    let idle = async {
        sleep(SILENCE).await;
        // An open stream keeps the connection for one more period, so the idle time starts only after it has ended.
        while was_used.swap(!streams.tasks.is_empty(), Ordering::Relaxed) {
            sleep(IDLE_TIMEOUT).await;
        }
    };
    tokio::select! {
        _ = connection.as_mut() => return,
        () = idle => {}
        () = stop.cancelled() => {}
    }
    connection.as_mut().graceful_shutdown();
    drop(tokio::time::timeout(DRAIN, connection).await);
}

/// A response body that records when its stream is waiting for the client.
///
/// hyper polls a body only when the client has room for more. So from the moment that a chunk is handed over until the
/// next poll, the stream is waiting for the client.
struct StallDetectingBody {
    body: Body,
    unsent: Bytes,
}

impl StallDetectingBody {
    fn new(body: Body) -> Self {
        set_waiting_for_client(true);
        Self { body, unsent: Bytes::new() }
    }

    fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(context)) {
                Some(Ok(frame)) if frame.is_data() => self.unsent = frame.into_data().unwrap_or_default(),
                other => return Poll::Ready(other),
            }
        }
        let chunk = self.unsent.split_to(self.unsent.len().min(MAX_CHUNK_BYTES));
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }
}

impl HttpBody for StallDetectingBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let polled = self.poll_chunk(context);
        set_waiting_for_client(polled.is_ready());
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.unsent.is_empty() && self.body.is_end_stream()
    }
}

#[cfg(test)]
mod limits;

#[cfg(test)]
mod tests {
    use super::*;
    use http_body_util::BodyExt;
    use hyper_util::rt::{TokioExecutor, TokioIo};

    #[tokio::test(start_paused = true)]
    async fn an_unread_response_is_reset_while_a_quiet_watch_and_a_slow_reader_go_on() {
        let (client_side, server_side) = tokio::io::duplex(1 << 16);
        let service = service_fn(async |request: http::Request<Incoming>| {
            let quiet = Body::from_stream(futures::stream::pending::<Result<Bytes, Infallible>>());
            let body = if request.uri().path() == "/watch" { quiet } else { Body::from(vec![0; 1 << 20]) };
            Ok::<_, Infallible>(http::Response::new(StallDetectingBody::new(body)))
        });
        let streams = StreamExecutor::default();
        tokio::spawn(Builder::new(streams.clone()).serve_connection(TokioIo::new(server_side), service));
        let mut builder = hyper::client::conn::http2::Builder::new(TokioExecutor::new());
        let (mut client, connection) =
            builder.initial_stream_window_size(1 << 16).handshake(TokioIo::new(client_side)).await.unwrap();
        tokio::spawn(connection);
        let mut get = async |path: &str| {
            let request = http::Request::get(format!("https://host{path}")).body(Body::empty()).unwrap();
            client.send_request(request).await.unwrap().into_body()
        };
        let _watch = get("/watch").await;
        let unread = get("/list").await;
        let mut slow = get("/list").await;

        let mut received = 0;
        while let Some(frame) = slow.frame().await {
            received += frame.unwrap().into_data().unwrap().len();
            sleep(WRITE_STALL / 10).await;
        }
        assert_eq!((received, streams.tasks.len()), (1 << 20, 1));
        assert!(unread.collect().await.is_err());
    }
}
