//! Logs in with a browser on this machine, which brings the code back to a loopback port (RFC 8252).

use super::authorization_code::{AuthorizationRequest, parse_response};
use super::context::LoginContext;
use crate::desktop::open_browser;
use crate::issuer::Tokens;
use crate::terminal::note;
use anyhow::{Context, Result, bail};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, header};
use hyper_util::rt::TokioIo;
use portcullis_api::Secret;
use std::net::Ipv4Addr;
use std::sync::OnceLock;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

const CALLBACK_PATH: &str = "/callback";
const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CONNECTIONS: usize = 128;
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(crate) async fn log_in(context: &LoginContext<'_>) -> Result<Tokens> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
    let listener = listener.context("cannot listen for the browser, so try --device")?;
    let redirect_uri = format!("http://{}{CALLBACK_PATH}", listener.local_addr()?);
    let request = AuthorizationRequest::new(context, redirect_uri)?;
    note(format!("Log in with your browser, at {}\nIf it is on another machine, use --device.", request.url));
    open_browser(request.url.as_str());
    let Ok(code) = timeout(LOGIN_TIMEOUT, await_callback(listener, &request.state)).await else {
        bail!("no browser came back within 10 minutes; run the command again");
    };
    request.exchange(context, &code?).await
}

/// Any program on this machine can connect, so only the request with our `state` ends the wait.
async fn await_callback(listener: TcpListener, state: &Secret) -> Result<Secret> {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                connections.spawn(serve(stream, state.clone()));
            }
            Some(served) = connections.join_next() => {
                if let Ok(Some(result)) = served {
                    return result;
                }
            }
            else => tokio::time::sleep(ACCEPT_RETRY_PAUSE).await,
        }
    }
}

/// Answers one request. If that was our callback, this returns its code or error once the page has been sent.
async fn serve(stream: TcpStream, state: Secret) -> Option<Result<Secret>> {
    let result = OnceLock::new();
    let respond = |uri: &hyper::Uri| {
        let query = uri.query().filter(|_| uri.path() == CALLBACK_PATH);
        let Some(response) = query.and_then(|query| parse_response(query, &state)) else {
            return page(404, "Not this login", "Open the address that your terminal shows.");
        };
        match result.get_or_init(|| response) {
            Ok(_) => page(200, "You can close this tab", "The login goes on in your terminal."),
            Err(_) => page(403, "The login was refused", "Your terminal says why."),
        }
    };
    let service = service_fn(|request| std::future::ready(respond(request.uri())));
    let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
    timeout(CONNECTION_TIMEOUT, connection).await.ok();
    result.into_inner()
}

fn page(status: u16, title: &'static str, text: &'static str) -> hyper::http::Result<Response<String>> {
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "text/html; charset=utf-8")
        .header(header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'")
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::REFERRER_POLICY, "no-referrer")
        .body(format!(include_str!("page.html"), title = title, text = text))
}
