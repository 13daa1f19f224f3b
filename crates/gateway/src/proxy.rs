//! Relays one request and its response, including upgrades to WebSocket and SPDY.

use crate::attributes::RequestKind;
use crate::impersonation_headers::ImpersonationHeaders;
use crate::upstream::Upstream;
use crate::watch_pool::StreamPermit;
use axum::BoxError;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::future::select;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use http_body::{Body as HttpBody, Frame, SizeHint};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use portcullis_api::installation::Endpoint;
use portcullis_identity::limits::Place;
use portcullis_replica::{ConnectionPermit, Status, body};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use tower_http::timeout::TimeoutBody;

/// kube-apiserver takes 3 MiB for its own resources; the rest is room for what it proxies to services.
const MAX_BODY_BYTES: usize = 16 * 1024 * 1024;
pub(crate) const TOO_MANY_REQUESTS: &str = "the gateway has too many requests in progress";
const HOP_BY_HOP_HEADERS: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// How to forward a request that has passed the gateway's checks.
pub(crate) struct Forwarding {
    /// This is `Opaque` unless this replica has accepted a person's token in the request.
    pub kind: RequestKind,
    pub impersonation: Option<ImpersonationHeaders>,
    /// Counts the request as in progress, until its response or its upgraded connection ends.
    pub permit: Place,
}

/// `revoked` makes a future that completes when the request's token is revoked. The request and the response are then
/// both cut off.
pub(crate) async fn forward(
    upstream: &Upstream,
    servers: &[Endpoint],
    request: Request,
    Forwarding { kind, impersonation, permit }: Forwarding,
    revoked: impl Fn() -> BoxFuture<'static, ()>,
) -> Result<Response, Status> {
    let (mut parts, body) = request.into_parts();
    if parts.method == Method::CONNECT || !parts.uri.path().starts_with('/') {
        return Err(Status::method_not_allowed());
    }
    let protocol = parts.headers.get(header::UPGRADE).cloned();
    let client_side = parts.extensions.remove::<OnUpgrade>().filter(|_| protocol.is_some());
    remove_hop_by_hop_headers(&mut parts.headers);
    replace_origin_headers(&mut parts.headers, parts.extensions.get());
    // This must come after the hop-by-hop headers are removed. Otherwise a caller could name the impersonation headers
    // in `Connection` to have them stripped, and the request would run as the gateway.
    if let Some(impersonation) = impersonation {
        impersonation.replace_credentials(&mut parts.headers);
    }
    if let (Some(protocol), Some(_)) = (protocol, &client_side) {
        parts.headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        parts.headers.insert(header::UPGRADE, protocol);
    }
    let body = if body.is_end_stream() {
        body
    } else {
        let body = Body::new(TimeoutBody::new(body::DEADLINE, body::limit(body, MAX_BODY_BYTES)?));
        Body::new(UntilRevoked { body, revoked: Some(revoked()), _permits: None })
    };

    let mut response = tokio::select! {
        response = upstream.send(servers, &parts, body, kind) => response?,
        () = permit.evicted() => return Err(lost_place()),
    };
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        remove_hop_by_hop_headers(response.headers_mut());
        return Ok(until_revoked(response, permit, revoked()));
    }
    let client_side = client_side.ok_or_else(|| Status::unavailable("the API server switched protocols unasked"))?;
    let server_side = hyper::upgrade::on(&mut response);
    let connection_permit = parts.extensions.remove::<ConnectionPermit>();
    let revoked = revoked();
    tokio::spawn(async move {
        let copying = copy_both_ways(client_side, server_side);
        tokio::select! {
            outcome = copying => tracing::debug!(?outcome, "an upgraded connection ended"),
            () = revoked => {}
            () = permit.evicted() => {}
            () = ConnectionPermit::hold(connection_permit) => {}
        }
    });
    Ok(response.map(|_| Body::empty()))
}

/// The request may have taken effect, so this must not be a 503, which clients would retry.
pub(crate) fn lost_place() -> Status {
    Status::new(StatusCode::BAD_GATEWAY, "InternalError", TOO_MANY_REQUESTS)
}

/// Makes the response hold `permit` until it ends. It is cut off when `revoked` completes, or the permit is evicted.
pub(crate) fn until_revoked(
    mut response: http::Response<impl HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static>,
    permit: Place,
    revoked: BoxFuture<'static, ()>,
) -> Response {
    let revoked = select(revoked, Box::pin(permit.evicted())).map(drop).boxed();
    let _permits = Some((permit, response.extensions_mut().remove::<StreamPermit>()));
    response.map(|body| Body::new(UntilRevoked { body, revoked: Some(revoked), _permits }))
}

async fn copy_both_ways(client: OnUpgrade, server: OnUpgrade) -> Result<(u64, u64), BoxError> {
    let (client, server) = tokio::try_join!(client, server)?;
    Ok(tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server)).await?)
}

fn remove_hop_by_hop_headers(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).into_iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<String> = listed.flat_map(|value| value.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(HOP_BY_HOP_HEADERS) {
        headers.remove(name);
    }
}

/// kube-apiserver's audit log believes these headers, so a caller does not get to choose them.
fn replace_origin_headers(headers: &mut HeaderMap, peer: Option<&ConnectInfo<SocketAddr>>) {
    let is_origin_header = |name: &&HeaderName| {
        ["host", "forwarded", "x-real-ip", "x-forwarded-for"].contains(&name.as_str())
            || name.as_str().starts_with("x-remote-")
    };
    for name in headers.keys().filter(is_origin_header).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
    if let Some(address) = peer.and_then(|peer| HeaderValue::from_str(&peer.ip().to_string()).ok()) {
        headers.insert("x-forwarded-for", address);
    }
}

/// A body that is cut off when its token is revoked. It then ends in an error, so that it cannot pass for a whole one.
struct UntilRevoked<B> {
    body: B,
    /// These are released when the body is dropped.
    _permits: Option<(Place, Option<StreamPermit>)>,
    /// This is `None` once the token has been revoked, because a finished future must not be polled again.
    revoked: Option<BoxFuture<'static, ()>>,
}

impl<B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Unpin> HttpBody for UntilRevoked<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if self.revoked.as_mut().is_none_or(|revoked| revoked.as_mut().poll(context).is_ready()) {
            self.revoked = None;
            return Poll::Ready(Some(Err("the token is no longer good".into())));
        }
        Pin::new(&mut self.body).poll_frame(context).map_err(Into::into)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests;
