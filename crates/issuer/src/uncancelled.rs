//! A client that hangs up cancels its handler. One that has stored a change must still write its audit line.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::StatusCode;

/// Runs `handler` to its end in a task of its own.
pub(crate) async fn run(handler: impl Future<Output = Response> + Send + 'static) -> Response {
    tokio::spawn(handler).await.unwrap_or_else(|_| StatusCode::SERVICE_UNAVAILABLE.into_response())
}

/// A middleware that does so for every request that may change something.
pub(crate) async fn changes(request: Request, next: Next) -> Response {
    if request.method().is_safe() { next.run(request).await } else { run(next.run(request)).await }
}
