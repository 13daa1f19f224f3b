//! Authenticates each request, and passes it to the webhooks or to the resources.

use crate::render::Encoding;
use crate::resources::{self, ApiServer};
use crate::{protobuf, webhooks};
use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use http::{HeaderValue, Method, header};
use portcullis_api::well_known::{SCOPE_WEBHOOK_PATH, TOKEN_WEBHOOK_PATH};
use portcullis_replica::headers::{accept, media_type};
use portcullis_replica::{Status, authn, body};
use std::sync::Arc;

const MAX_PROTOBUF_REVIEW_BYTES: usize = 64 * 1024;

impl ApiServer {
    pub fn router(self: Arc<Self>) -> Router {
        Router::new().fallback(move |request: Request| self.clone().answer(request))
    }

    /// The future is boxed, so that its code is in the binary once, and no connection has to keep room for it.
    #[inline(never)]
    pub fn answer(self: Arc<Self>, request: Request) -> BoxFuture<'static, Response> {
        Box::pin(self.encode_answer(request))
    }

    async fn encode_answer(self: Arc<Self>, request: Request) -> Response {
        let encoding = Encoding::negotiate(accept(request.headers()));
        let mut response = dispatch(&self, request, encoding).await.into_response();
        if encoding == Encoding::Protobuf {
            response = protobuf::translate(response).await;
        }
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, private"));
        response
    }
}

/// Whether this is a call of the token webhook or of the scope webhook.
pub fn is_webhook_call(method: &Method, path: &str) -> bool {
    method == Method::POST && matches!(path.trim_end_matches('/'), TOKEN_WEBHOOK_PATH | SCOPE_WEBHOOK_PATH)
}

/// The futures that a token review does not need are boxed, so that they do not enlarge this one.
async fn dispatch(server: &ApiServer, request: Request, encoding: Encoding) -> Result<Response, Status> {
    let replica = &server.replica;
    let (mut parts, mut body) = request.into_parts();
    let path = parts.uri.path().trim_end_matches('/');
    let is_webhook = is_webhook_call(&parts.method, path);
    let webhook_caller = if is_webhook { authn::webhook_caller(replica, &parts) } else { None };
    let caller = match webhook_caller {
        Some(caller) => caller,
        None => Box::pin(authn::identify(replica, &parts)).await?.ok_or_else(Status::unauthorized)?,
    };
    if !is_webhook {
        return Box::pin(resources::handle(server, caller, parts, body, encoding)).await;
    }
    if path == TOKEN_WEBHOOK_PATH && media_type(&parts.headers) == protobuf::MEDIA_TYPE {
        let review = protobuf::decode(&body::read(body, MAX_PROTOBUF_REVIEW_BYTES).await?, "TokenReview")?;
        body = review.to_string().into();
        parts.headers.remove(header::CONTENT_TYPE);
    }
    webhooks::handle(replica, &caller, path, &parts.headers, body).await
}
