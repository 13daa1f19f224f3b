//! Relays one request and its response, including upgrades to WebSocket and SPDY.

use super::attributes::Traffic;
use super::impersonation::Identity;
use super::upstream::Upstream;
use super::watch_pool::Share;
use axum::BoxError;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use http_body::{Body as HttpBody, Frame, SizeHint};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use portcullis_api::installation::Endpoint;
use portcullis_replica::Status;
use portcullis_replica::{ConnectionPermit, body};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::sync::OwnedSemaphorePermit;
use tower_http::timeout::TimeoutBody;

/// kube-apiserver takes 3 MiB for its own resources; the rest is room for what it proxies to services.
const MAX_BODY_BYTES: usize = 16 * 1024 * 1024;
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// What the gateway has found out about a request, and granted it.
pub(super) struct Admission {
    /// Opaque, unless this replica has accepted a person's token in it.
    pub traffic: Traffic,
    pub identity: Option<Identity>,
    pub place: OwnedSemaphorePermit,
}

pub(super) async fn forward(
    upstream: &Upstream,
    servers: &[Endpoint],
    request: Request,
    Admission { traffic, identity, place }: Admission,
    revoked: impl Fn() -> BoxFuture<'static, ()>,
) -> Result<Response, Status> {
    let (mut parts, body) = request.into_parts();
    if parts.method == Method::CONNECT || !parts.uri.path().starts_with('/') {
        return Err(Status::method_not_allowed());
    }
    let protocol = parts.headers.get(header::UPGRADE).cloned();
    let client_side = parts.extensions.remove::<OnUpgrade>().filter(|_| protocol.is_some());
    drop_hop_by_hop(&mut parts.headers);
    claim_origin(&mut parts.headers, parts.extensions.get());
    // After the caller's `Connection` header has had its say, or it could strip these.
    if let Some(identity) = identity {
        identity.replace_that_in(&mut parts.headers);
    }
    if let (Some(protocol), Some(_)) = (protocol, &client_side) {
        parts.headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        parts.headers.insert(header::UPGRADE, protocol);
    }
    let body = if body.is_end_stream() {
        body
    } else {
        let body = Body::new(TimeoutBody::new(body::DEADLINE, body::limit(body, MAX_BODY_BYTES)?));
        Body::new(UntilRevoked { body, revoked: Some(revoked()), _held: None })
    };

    let mut response = upstream.send(servers, &parts, body, traffic).await?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        drop_hop_by_hop(response.headers_mut());
        let _held = Some((place, response.extensions_mut().remove::<Share>()));
        return Ok(response.map(|body| Body::new(UntilRevoked { body, revoked: Some(revoked()), _held })));
    }
    let client_side = client_side.ok_or_else(|| Status::unavailable("the API server switched protocols unasked"))?;
    let (server_side, seat) = (hyper::upgrade::on(&mut response), parts.extensions.remove::<ConnectionPermit>());
    let revoked = revoked();
    tokio::spawn(async move {
        tokio::select! {
            outcome = splice(client_side, server_side) => tracing::debug!(?outcome, "an upgraded connection ended"),
            () = revoked => {}
        }
        drop((seat, place));
    });
    Ok(response.map(|_| Body::empty()))
}

async fn splice(client: OnUpgrade, server: OnUpgrade) -> Result<(u64, u64), BoxError> {
    let (client, server) = tokio::try_join!(client, server)?;
    Ok(tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server)).await?)
}

fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).into_iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<String> = listed.flat_map(|value| value.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// kube-apiserver's audit log believes these headers, so a caller does not get to choose them.
fn claim_origin(headers: &mut HeaderMap, peer: Option<&ConnectInfo<SocketAddr>>) {
    let is_claim = |name: &&HeaderName| {
        ["host", "forwarded", "x-real-ip", "x-forwarded-for"].contains(&name.as_str())
            || name.as_str().starts_with("x-remote-")
    };
    for name in headers.keys().filter(is_claim).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
    if let Some(address) = peer.and_then(|peer| HeaderValue::from_str(&peer.ip().to_string()).ok()) {
        headers.insert("x-forwarded-for", address);
    }
}

/// Ends in an error rather than cleanly, so that a cut body cannot pass for a whole one.
struct UntilRevoked<B> {
    body: B,
    _held: Option<(OwnedSemaphorePermit, Option<Share>)>,
    /// `None` once it has happened.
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
