//! An HTTPS server for what cannot run here, or cannot be made to misbehave. Its test needs a multi-threaded runtime.

use super::peer::server_pair;
use axum::body::{Body, Bytes, to_bytes};
use axum::http::{self, HeaderMap};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use portcullis_pki::tls::{self, ListenerKind};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use url::{Url, form_urlencoded};

#[derive(Clone, Debug)]
pub struct Request {
    /// The scheme and the host by which the caller addressed the stand-in.
    pub origin: String,
    pub method: http::Method,
    pub path: String,
    pub body: Bytes,
    pub headers: HeaderMap,
    /// These come from both the query and the form.
    parameters: BTreeMap<String, String>,
}

impl Request {
    pub fn get(&self, parameter: &str) -> &str {
        self.parameters.get(parameter).map_or("", String::as_str)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Whether `exchange` may have the code that this authorization request was given.
    pub fn is_redeemed_by(&self, exchange: &Self) -> bool {
        let challenge = portcullis_pki::token::sha256_base64url(exchange.get("code_verifier").as_bytes());
        [self.get("code_challenge_method"), self.get("code_challenge"), self.get("redirect_uri")]
            == ["S256", &challenge, exchange.get("redirect_uri")]
    }

    /// Sends the browser back to the client.
    pub fn back_with(&self, pairs: &[(&str, &str)]) -> Reply {
        if self.get("response_mode") == "form_post" {
            return self.post_back_with(&[pairs, &[("state", self.get("state"))]].concat());
        }
        let mut url = Url::parse(self.get("redirect_uri")).unwrap();
        url.query_pairs_mut().extend_pairs(pairs).append_pair("state", self.get("state"));
        Reply::new(302, json!({})).with("location", url.as_str())
    }

    /// The sandbox makes the page another site to the browser, although it has the client's host.
    fn post_back_with(&self, pairs: &[(&str, &str)]) -> Reply {
        let inputs =
            String::from_iter(pairs.iter().map(|(name, value)| format!("<input name={name} value='{value}'>")));
        let body = format!("<form method=post action='{}'>{inputs}<button id=continue>Go", self.get("redirect_uri"));
        let page = Reply { status: 200, headers: Vec::new(), body };
        page.with("content-type", "text/html").with("content-security-policy", "sandbox allow-forms")
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: vec![("content-type", "application/json".into())], body: body.to_string() }
    }

    pub fn error(status: u16, code: &str) -> Self {
        Self::new(status, json!({"error": code}))
    }

    pub fn with(mut self, header: &'static str, value: &str) -> Self {
        self.headers.push((header, value.to_owned()));
        self
    }
}

pub trait Service: Send + 'static {
    fn answer(&mut self, request: &Request) -> Reply;
}

struct Shared<S> {
    service: Mutex<S>,
    requests: Mutex<Vec<Request>>,
    /// At these paths, the reply takes the place of the service's own.
    overrides: Mutex<BTreeMap<String, Reply>>,
    /// Answers at this path are worked out, and then held back.
    held: watch::Sender<&'static str>,
}

pub struct StandIn<S> {
    pub url: String,
    shared: Arc<Shared<S>>,
}

impl<S: Service> StandIn<S> {
    pub async fn start(service: S) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let acceptor = TlsAcceptor::from(tls::server(&server_pair(), ListenerKind::Browsers).unwrap());
        let (requests, overrides, held) = Default::default();
        let shared = Arc::new(Shared { service: Mutex::new(service), requests, overrides, held });
        let stand_in = Self { url: format!("https://{}", listener.local_addr().unwrap()), shared: shared.clone() };
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (handshake, shared) = (acceptor.accept(socket), shared.clone());
                tokio::spawn(async move {
                    let (stream, service) = (TokioIo::new(handshake.await.ok()?), service_fn(|it| shared.serve(it)));
                    http1::Builder::new().serve_connection(stream, service).await.ok()
                });
            }
        });
        stand_in
    }

    pub fn service(&self) -> MutexGuard<'_, S> {
        self.shared.service.lock().unwrap()
    }

    pub fn requests(&self, path: &str) -> Vec<Request> {
        self.shared.requests.lock().unwrap().iter().filter(|request| request.path == path).cloned().collect()
    }

    pub fn last(&self, path: &str) -> Request {
        self.requests(path).pop().unwrap()
    }

    pub fn answers(&self, path: &str, reply: Reply) {
        self.shared.overrides.lock().unwrap().insert(path.to_owned(), reply);
    }

    pub fn hangs_at(&self, path: &'static str) {
        self.shared.held.send_replace(path);
    }

    pub fn recovers(&self) {
        self.shared.overrides.lock().unwrap().clear();
        self.hangs_at("");
    }
}

impl<S: Service> Shared<S> {
    async fn serve(&self, request: http::Request<Incoming>) -> http::Result<http::Response<Body>> {
        let (head, body) = request.into_parts();
        let body = to_bytes(Body::new(body), 1 << 16).await.unwrap_or_default();
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let request = Request {
            origin: format!("https://{}", head.headers["host"].to_str().unwrap()),
            method: head.method.clone(),
            body: body.clone(),
            path: head.uri.path().to_owned(),
            parameters: query.chain(form_urlencoded::parse(&body)).map(|(key, it)| (key.into(), it.into())).collect(),
            headers: head.headers.clone(),
        };
        self.requests.lock().unwrap().push(request.clone());
        let overridden = self.overrides.lock().unwrap().get(&request.path).cloned();
        let reply = overridden.unwrap_or_else(|| self.service.lock().unwrap().answer(&request));
        self.held.subscribe().wait_for(|held| *held != request.path).await.ok();
        let response = http::Response::builder().status(reply.status);
        reply.headers.into_iter().fold(response, |it, (name, value)| it.header(name, value)).body(reply.body.into())
    }
}
