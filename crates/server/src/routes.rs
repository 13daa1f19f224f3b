//! Passes each request to its handler, and gives token reviews a thread of their own.
//!
//! A review takes about 20 microseconds, so on a pool of threads a quarter of its cost would be that of waking them. On
//! its own thread it also waits for no flood of logins.

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{Request, StatusCode};
use hyper::body::Incoming;
use portcullis_apiserver::{ApiServer, is_webhook_call};
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

/// The runtime of the `api` listener.
pub(crate) struct ReviewThread {
    pub handle: Handle,
    runtime: Option<Runtime>,
}

impl ReviewThread {
    pub fn start() -> io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("reviews").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for ReviewThread {
    /// A runtime that is simply dropped blocks, which another runtime's task must not do.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

pub(crate) enum Routes {
    Public(Router),
    /// The webhooks are answered on the listener's thread. Other requests can take long, and so go to `workers`.
    Api {
        webhooks: Arc<ApiServer>,
        others: Router,
        workers: Handle,
    },
}

impl Routes {
    pub async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        match &*self {
            Self::Public(router) => router.clone().oneshot(request).await,
            Self::Api { webhooks, .. } if is_webhook_call(request.method(), request.uri().path()) => {
                Ok(webhooks.clone().answer(request.map(Body::new)).await)
            }
            Self::Api { others, workers, .. } => {
                let answering = AbortOnDropHandle::new(workers.spawn(others.clone().oneshot(request)));
                answering.await.unwrap_or_else(|_| Ok(StatusCode::SERVICE_UNAVAILABLE.into_response()))
            }
        }
    }
}
