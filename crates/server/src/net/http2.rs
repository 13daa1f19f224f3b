//! Serves one HTTP/2 connection, and ends it when it is idle or its client stops reading.
//!
//! A client can stall a stream by flow control alone, while it goes on reading the socket and answering pings.

use super::listener::{SILENCE, Stream, WRITE_STALL};
use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http_body::{Body as HttpBody, Frame, SizeHint};
use hyper::body::Incoming;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

/// Longer than the 90 s after which Go clients close an idle connection themselves.
const IDLE: Duration = Duration::from_secs(100);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const MAX_STREAMS: u32 = 250;

/// Since when a response has been waiting for the client; `None` while it waits for us.
type Stall = Mutex<Option<Instant>>;

#[derive(Default)]
struct Activity {
    responses: Vec<Weak<Stall>>,
    last_busy: Option<Instant>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Activity {
    fn begin(&mut self, now: Instant) -> Arc<Stall> {
        let stall = Arc::default();
        self.responses.retain(|response| response.strong_count() > 0);
        self.responses.push(Arc::downgrade(&stall));
        self.last_busy = Some(now);
        stall
    }

    fn is_worth_keeping(&mut self, now: Instant) -> bool {
        let open: Vec<_> = self.responses.iter().filter_map(Weak::upgrade).collect();
        if open.is_empty() {
            return self.last_busy.is_some_and(|at| now - at < IDLE);
        }
        self.last_busy = Some(now);
        open.iter().all(|stall| locked(stall).is_none_or(|since| now - since < WRITE_STALL))
    }
}

pub(super) async fn serve<F>(
    stream: Stream,
    header_bytes: u32,
    stop: &CancellationToken,
    answer: impl Fn(http::Request<Incoming>) -> F,
) where
    F: Future<Output = Result<Response, Infallible>> + Send + 'static,
{
    let activity = Mutex::new(Activity::default());
    let service = service_fn(|request| {
        let (stall, response) = (locked(&activity).begin(Instant::now()), answer(request));
        async move { Ok::<_, Infallible>(response.await?.map(|body| Timed::new(body, stall))) }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(header_bytes);
    let mut connection = pin!(builder.serve_connection(stream, service));
    let wasted = async {
        tokio::time::sleep(SILENCE).await;
        while locked(&activity).is_worth_keeping(Instant::now()) {
            tokio::time::sleep(SILENCE).await;
        }
    };
    tokio::select! {
        _ = connection.as_mut() => return,
        () = wasted => {}
        () = stop.cancelled() => {}
    }
    connection.as_mut().graceful_shutdown();
    drop(tokio::time::timeout(crate::DRAIN_DEADLINE, connection).await);
}

/// A body is asked for more only when the client has room for it.
struct Timed {
    body: Body,
    stall: Arc<Stall>,
}

impl Timed {
    fn new(body: Body, stall: Arc<Stall>) -> Self {
        *locked(&stall) = Some(Instant::now());
        Self { body, stall }
    }
}

impl HttpBody for Timed {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        *locked(&self.stall) = polled.is_ready().then(Instant::now);
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;
    use http_body_util::BodyExt;

    #[test]
    fn a_quiet_watch_keeps_its_connection_and_an_unread_response_or_idleness_does_not() {
        let (mut activity, now) = (Activity::default(), Instant::now());
        let later = now + 2 * WRITE_STALL;
        assert!(!activity.is_worth_keeping(now));

        let quiet = Body::from_stream(futures::stream::pending::<Result<Bytes, Infallible>>());
        let mut watch = Timed::new(quiet, activity.begin(now));
        assert!(activity.is_worth_keeping(now) && !activity.is_worth_keeping(later));
        assert!(watch.frame().now_or_never().is_none());
        assert!(activity.is_worth_keeping(later));

        drop(watch);
        assert!(activity.is_worth_keeping(later + IDLE / 2) && !activity.is_worth_keeping(later + IDLE));
    }
}
