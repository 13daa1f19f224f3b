//! Answers that a local cluster cannot be made to give: OpenShift's two authorities, and an issuer that misbehaves.

use super::fails_in_one_line;
use super::terminal::with_portcullis;
use crate::harness::{Outcome, Shell, now};
use portcullis_pki::certificate::{Authority, Subject};
use portcullis_pki::tls::{self, ListenerKind};
use portcullis_pki::trust_on_first_use::Candidate;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use tokio_rustls::rustls::{ServerConnection, StreamOwned};

const CONFIGURATION: &str = "/.well-known/openid-configuration";

#[derive(Default)]
struct Script {
    /// By path: the status line and headers, and the body. The last answer is given again and again.
    answers: BTreeMap<String, Vec<(String, String)>>,
    requests: Vec<String>,
}

/// It publishes no authority, and presents it in the handshake.
struct StandIn {
    url: String,
    fingerprint: String,
    script: Arc<Mutex<Script>>,
}

impl StandIn {
    fn start() -> Self {
        let root = Authority::generate("stand-in\x1b[2J", now()).unwrap();
        let subject = Subject::Server(&["127.0.0.1".to_owned()].into());
        let mut pair = Authority::load(&root).unwrap().issue(subject, now()).unwrap();
        pair.certificate += &root.certificate;
        let config = tls::server(&pair, ListenerKind::Browsers).unwrap();
        let (listener, script) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Script>>::default());
        let (url, shared) = (format!("https://{}", listener.local_addr().unwrap()), script.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                serve(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream.unwrap()), &shared).ok();
            }
        });
        Self { url, fingerprint: Candidate::all_in(&root.certificate)[0].fingerprint.to_string(), script }
    }

    fn answers(&self, path: &str, answers: &[(&str, &str)]) {
        let answers = answers.iter().map(|&(head, body)| (head.to_owned(), body.to_owned())).collect();
        self.script.lock().unwrap().answers.insert(path.to_owned(), answers);
    }

    fn serves(&self, path: &str, document: &Value) {
        self.answers(path, &[("200 OK", &document.to_string())]);
    }

    fn count(&self, text: &str) -> usize {
        self.script.lock().unwrap().requests.iter().filter(|request| request.contains(text)).count()
    }
}

fn serve(stream: impl Read + Write, script: &Mutex<Script>) -> io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request)? > 2 {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
    let target = request.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut script = script.lock().unwrap();
    script.requests.push(request);
    let (head, body) = match script.answers.get_mut(target.split('?').next().unwrap()) {
        Some(answers) if answers.len() > 1 => answers.remove(0),
        Some(answers) => answers[0].clone(),
        None => ("403 Forbidden".to_owned(), String::new()),
    };
    let head = head.replace("STATE", &crate::harness::parameter(&target, "state").unwrap_or_default());
    write!(stream.get_mut(), "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    stream.get_mut().flush()
}

struct OpenShift {
    api: StandIn,
    issuer: StandIn,
    shell: Shell,
}

fn tokens(name: &str, seconds: u32) -> String {
    json!({"access_token": format!("access-{name}"), "refresh_token": format!("refresh-{name}"), "expires_in": seconds})
        .to_string()
}

impl OpenShift {
    fn start() -> Self {
        let (api, issuer) = (StandIn::start(), StandIn::start());
        api.serves("/.well-known/oauth-authorization-server", &json!({"issuer": issuer.url}));
        api.serves(
            "/apis/authentication.k8s.io/v1/selfsubjectreviews",
            &json!({"status": {"userInfo": {"username": "alice"}}}),
        );
        issuer.serves("/.well-known/oauth-authorization-server", &json!({"issuer": issuer.url}));
        issuer
            .answers("/authorization", &[("302 Found\r\nlocation: http://127.0.0.1/callback?code=c&state=STATE", "")]);
        issuer.answers("/token", &[("200 OK", &tokens("first", 900))]);
        issuer.answers("/revocation", &[("200 OK", "")]);
        let cluster = Self { api, issuer, shell: with_portcullis(Shell::new("/usr/bin")) };
        cluster.issuer.serves(CONFIGURATION, &cluster.configuration());
        cluster
    }

    fn configuration(&self) -> Value {
        let mut document = json!({"issuer": self.issuer.url, "kubernetes_server": ""});
        for name in ["authorization", "token", "device_authorization", "revocation", "userinfo"] {
            document[format!("{name}_endpoint")] = format!("{}/{name}", self.issuer.url).into();
        }
        document
    }

    fn login(&self, url: &str, confirmed: &[&StandIn]) -> Outcome {
        let flags: String =
            confirmed.iter().map(|server| format!(" --ca-fingerprint {}", server.fingerprint)).collect();
        self.shell.pipe("password", &format!("portcullis login {url} -u alice{flags}"))
    }

    fn confirmed_login(&self) -> Outcome {
        self.login(&self.api.url, &[&self.api, &self.issuer])
    }

    fn credential(&self) -> Outcome {
        self.shell
            .run(&format!("portcullis credential --server {} --issuer {} --user alice", self.api.url, self.issuer.url))
    }
}

#[test]
fn each_of_two_authorities_is_confirmed_before_a_password_is_sent_and_then_remembered() {
    let cluster @ OpenShift { api, issuer, shell } = &OpenShift::start();
    fails_in_one_line(cluster.login(&api.url, &[]), &api.fingerprint);
    fails_in_one_line(cluster.login(&api.url, &[api]), &format!("add --ca-fingerprint {}", issuer.fingerprint));
    fails_in_one_line(cluster.login(&issuer.url, &[issuer]), "give the API server's");
    fails_in_one_line(cluster.login(&api.url.replace("127.0.0.1", "localhost"), &[api]), "cannot be trusted");
    assert_eq!(issuer.count("authorization: Basic"), 0);
    cluster.confirmed_login().ok();
    shell.run("portcullis logout").ok();
    cluster.login(&api.url, &[]).ok();
    assert_eq!((issuer.count("authorization: Basic"), api.count("authorization: Basic")), (2, 0));
}

#[test]
fn a_refusal_is_one_harmless_line_and_leaves_no_session() {
    let cluster @ OpenShift { api, issuer, shell } = &OpenShift::start();
    api.answers("/apis/authentication.k8s.io/v1/selfsubjectreviews", &[("401 Unauthorized", "")]);
    fails_in_one_line(cluster.confirmed_login(), "does not take its token");
    assert_eq!(issuer.count("token=refresh-first"), 1);

    let limited = r#"{"error": "slow_down", "error_description": "too many attempts"}"#;
    for (head, body, shown) in [
        ("401 Unauthorized", "Ask\x1b[2J your\nadmin.\n", "refused: Ask [2J your admin."),
        ("429 Too Many Requests\r\nretry-after: 30", limited, "too many attempts (try again in 30 s)"),
        ("302 Found\r\nlocation: /login", "", "log in without --user"),
        ("302 Found\r\nlocation: http://127.0.0.1/callback?code=c&state=other", "", "log in without --user"),
        ("302 Found\r\nlocation: http://127.0.0.1/callback?error=access_denied&state=STATE", "", "access_denied"),
    ] {
        issuer.answers("/authorization", &[(head, body)]);
        fails_in_one_line(cluster.confirmed_login(), shown);
    }
    for field in ["issuer", "token_endpoint"] {
        let mut document = cluster.configuration();
        document[field] = api.url.as_str().into();
        issuer.serves(CONFIGURATION, &document);
        fails_in_one_line(cluster.confirmed_login(), "describes another issuer");
    }
    assert!(!shell.kubeconfig().exists());
}

#[test]
fn a_cached_token_costs_no_request_and_a_503_loses_nothing() {
    let cluster @ OpenShift { issuer, .. } = &OpenShift::start();
    issuer.answers(
        "/token",
        &[("200 OK", &tokens("expired", 0)), ("503 Unavailable", ""), ("200 OK", &tokens("new", 900))],
    );
    cluster.confirmed_login().ok();
    assert!(cluster.credential().ok().contains("access-new"));
    assert_eq!(issuer.count("refresh_token=refresh-expired"), 2);
    let requests = issuer.count("");
    assert!(cluster.credential().ok().contains("access-new"));
    assert_eq!(issuer.count(""), requests);

    issuer.answers("/revocation", &[("404 Not Found", "")]);
    assert!(cluster.confirmed_login().stderr.contains("could not revoke the session that this replaces"));
}
