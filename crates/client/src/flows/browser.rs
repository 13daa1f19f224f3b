//! A browser on this machine, which brings the code back to a loopback port (RFC 8252).

use super::{Flow, callback};
use crate::issuer::Tokens;
use crate::terminal::note;
use anyhow::{Context, Result};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, header};
use hyper_util::rt::TokioIo;
use portcullis_api::Secret;
use std::net::Ipv4Addr;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

const PATH: &str = "/callback";
const PATIENCE: Duration = Duration::from_secs(600);
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);
const MAX_CONNECTIONS: usize = 128;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub(super) fn is_at_hand() -> bool {
    let any = |names: &[&str]| names.iter().any(|name| variable(name).is_some());
    !any(&["SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"]) && any(&["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"])
}

impl Flow<'_> {
    pub(super) async fn by_browser(&self) -> Result<Tokens> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let listener = listener.context("cannot listen for the browser, so try --device")?;
        let request = self.code_request(format!("http://{}{PATH}", listener.local_addr()?))?;
        note(format!("Log in with your browser, at {}\nIf it is on another machine, use --device.", request.url));
        open(request.url.as_str());
        let code = timeout(PATIENCE, await_callback(listener, &request.state)).await;
        self.redeem(&request, &code.ok().context("no browser came back within 10 minutes; run the command again")??)
            .await
    }
}

/// `$BROWSER` lists commands, in which `%s` may stand for the URL. No shell is involved.
fn open(url: &str) {
    let listed = variable("BROWSER").unwrap_or_default();
    for line in listed.split(':').chain(["xdg-open"]) {
        let is_one_path = std::path::Path::new(line).is_file();
        let words: Vec<_> = if is_one_path { vec![line] } else { line.split_whitespace().collect() };
        let Some((program, arguments)) = words.split_first() else { continue };
        let mut command = Command::new(program);
        command.args(arguments.iter().map(|word| word.replace("%s", url))).args((!line.contains("%s")).then_some(url));
        if command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok() {
            return;
        }
    }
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
                if let Ok(Some(outcome)) = served {
                    return outcome;
                }
            }
            else => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}

/// Returns once the browser has its page.
async fn serve(stream: TcpStream, state: Secret) -> Option<Result<Secret>> {
    let outcome = OnceLock::new();
    let service = service_fn(|request| {
        let query = request.uri().query().filter(|_| request.uri().path() == PATH);
        let answer = query.and_then(|query| callback(query, &state));
        std::future::ready(match answer.map(|answer| outcome.get_or_init(|| answer)) {
            Some(Ok(_)) => page(200, "You can close this tab", "The login goes on in your terminal."),
            Some(Err(_)) => page(403, "The login was refused", "Your terminal says why."),
            None => page(404, "Not this login", "Open the address that your terminal shows."),
        })
    });
    let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
    timeout(CONNECTION_DEADLINE, connection).await.ok();
    outcome.into_inner()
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
