//! kube-apiserver reads less of a body than the gateway relays, so these tests relay to a server that reads it all.

use super::{Forwarding, forward};
use crate::attributes::RequestKind;
use crate::testing::{FakeApiServer, TestGateway};
use crate::upstream::Upstream;
use axum::body::{Body, to_bytes};
use futures::{FutureExt, future, stream};
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use portcullis_api::installation::Endpoint;
use portcullis_clock::Clock;
use portcullis_identity::limits::Claimant;
use portcullis_pki::Trust;
use portcullis_pki::certificate::{Authority, Subject};
use portcullis_pki::tls::{self, ListenerKind};
use portcullis_replica::Status;
use std::convert::Infallible;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// The server answers one connection's requests with the length of their bodies.
async fn start_server() -> (Endpoint, Trust) {
    let now = Clock::system().now();
    let root = Authority::generate("root", now).unwrap();
    let pair = Authority::load(&root).unwrap().issue(Subject::Server(&["127.0.0.1".to_owned()].into()), now).unwrap();
    let acceptor = TlsAcceptor::from(tls::server(&pair, ListenerKind::Browsers).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let stream = acceptor.accept(listener.accept().await.unwrap().0).await.unwrap();
        let count = service_fn(|request: Request<Incoming>| async {
            let body = to_bytes(Body::new(request.into_body()), usize::MAX).await?;
            Ok::<_, axum::Error>(Response::new(body.len().to_string()))
        });
        http1::Builder::new().serve_connection(TokioIo::new(stream), count).await.ok();
    });
    (Endpoint { url, ..Endpoint::default() }, Trust::from_pem(&root.certificate).unwrap())
}

/// Returns how many bytes the server got.
async fn relay_unannounced(bytes: usize) -> Result<usize, Status> {
    let gateway = TestGateway::new(FakeApiServer::default()).await.gateway;
    let (server, trust) = start_server().await;
    let upstream = Upstream::new(gateway.replica.clone(), &trust).unwrap();
    let chunks = [vec![0; bytes - 1], vec![0]].map(Ok::<_, Infallible>);
    let request = Request::post("/upload").body(Body::from_stream(stream::iter(chunks))).unwrap();
    let permit = gateway.acquire_permit(Claimant::user("alice")).unwrap();
    let forwarding = Forwarding { kind: RequestKind::Opaque, impersonation: None, permit };
    let response = forward(&upstream, &[server], request, forwarding, || future::pending().boxed()).await?;
    Ok(serde_json::from_slice(&to_bytes(response.into_body(), usize::MAX).await.unwrap()).unwrap())
}

#[tokio::test]
async fn a_body_of_unannounced_length_may_have_16_mebibytes() {
    assert_eq!(relay_unannounced(16 << 20).await.unwrap(), 16 << 20);
    let refusal = relay_unannounced((16 << 20) + 1).await.unwrap_err();
    assert_eq!(refusal.code, StatusCode::BAD_REQUEST);
    assert!(refusal.message.contains("larger than 16 MiB"), "{}", refusal.message);
}
