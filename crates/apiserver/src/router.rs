//! Authenticates each request, and passes it to the webhooks or to the resources.

use crate::render::Encoding;
use crate::resources::{self, ApiServer};
use crate::{protobuf, webhooks};
use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use http::{HeaderValue, Method, header};
use portcullis_api::well_known::{SCOPE_WEBHOOK_PATH, TOKEN_WEBHOOK_PATH};
use portcullis_replica::headers::{accept, media_type};
use portcullis_replica::{Replica, Status, authn, body};
use std::sync::Arc;

const MAX_PROTOBUF_REVIEW_BYTES: usize = 64 * 1024;

pub fn router(replica: Arc<Replica>) -> Router {
    // The token webhook has a route of its own because it is called most, and a fallback is slower to reach.
    Router::new().route(TOKEN_WEBHOOK_PATH, any(handle)).fallback(handle).with_state(Arc::new(ApiServer::new(replica)))
}

async fn handle(State(server): State<Arc<ApiServer>>, request: Request) -> Response {
    let encoding = Encoding::negotiate(accept(request.headers()));
    let mut response = dispatch(&server, request, encoding).await.into_response();
    if encoding == Encoding::Protobuf {
        response = protobuf::translate(response).await;
    }
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, private"));
    response
}

/// The futures that a token review does not need are boxed, so that they do not enlarge this one.
async fn dispatch(server: &ApiServer, request: Request, encoding: Encoding) -> Result<Response, Status> {
    let replica = &server.replica;
    let (mut parts, mut body) = request.into_parts();
    let path = parts.uri.path().trim_end_matches('/');
    let is_webhook = parts.method == Method::POST && matches!(path, TOKEN_WEBHOOK_PATH | SCOPE_WEBHOOK_PATH);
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
