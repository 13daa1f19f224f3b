//! What passes through the gateway: watches and upgrades, and their end when the token is revoked.

pub mod access_reviews;
pub mod forwarding;
pub mod projects;
pub mod rbac;

use crate::harness::*;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::future::join_all;
use reqwest::{Method, RequestBuilder, Upgraded};
use serde_json::json;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

const CLOSING: Duration = Duration::from_secs(5);

async fn revoke(token: &str) {
    shared().delete(&format!("{OAUTH_API}/oauthaccesstokens/{}", object_name(token))).await.expect(200);
}

async fn upgrade(request: RequestBuilder, protocol: &str) -> Upgraded {
    let response = request.header("connection", "Upgrade").header("upgrade", protocol).send().await.unwrap();
    assert_eq!(response.status(), 101, "{}", response.text().await.unwrap());
    response.upgrade().await.unwrap()
}

async fn assert_closes(mut stream: Upgraded) {
    timeout(CLOSING, stream.read_to_end(&mut Vec::new())).await.expect("the connection stayed open").ok();
}

#[tokio::test]
async fn revoking_a_token_ends_its_watch_and_no_other() {
    let cluster = shared();
    cluster.make_admin("user60").await;
    let (doomed, kept) = (cluster.token("user60").await, cluster.token("user60").await);
    let path = "/api/v1/namespaces/default/configmaps";
    let watch = async |token| {
        cluster
            .at_gateway(Method::GET, &format!("{path}?watch=1&fieldSelector=metadata.name=news"), token)
            .lines()
            .await
    };
    let (mut ending, mut lasting) = (watch(&doomed).await, watch(&kept).await);
    cluster
        .at_gateway(Method::POST, path, &kept)
        .json(&json!({"metadata": {"name": "news"}}))
        .answer()
        .await
        .expect(201);
    assert!(ending.event().await["type"] == "ADDED" && lasting.event().await["type"] == "ADDED");

    revoke(&doomed).await;
    assert_eq!(timeout(CLOSING, ending.next()).await, Ok(None));
    cluster.delete(&format!("{path}/news")).await.expect(200);
    assert_eq!(lasting.event().await["type"], "DELETED");
}

#[tokio::test]
async fn watches_that_are_never_read_hold_up_no_other() {
    let cluster = shared();
    cluster.make_admin("user87").await;
    let (token, path) = (cluster.token("user87").await, "/api/v1/namespaces/kube-public/configmaps");
    let url = format!("{}{path}?watch=1&fieldSelector=metadata.name=bulky", cluster.listener(0, "gateway"));
    let watch = async |_| cluster.anonymous().get(&url).bearer_auth(&token).lines().await;
    let (_unread, mut read) = (join_all((0..3).map(watch)).await, watch(3).await);
    cluster.post(path, &json!({"metadata": {"name": "bulky"}})).await.expect(201);
    assert_eq!(read.event().await["type"], "ADDED");
    // More than the sockets' buffers and the shared connection's window together.
    for round in 0..12 {
        let data = json!({"data": {"round": round.to_string(), "filling": "a".repeat(1_000_000)}});
        cluster.patch(&format!("{path}/bulky"), &data).await.expect(200);
        assert_eq!(read.event().await["object"]["data"]["round"], round.to_string());
    }
    cluster.delete(&format!("{path}/bulky")).await.expect(200);
}

#[tokio::test]
async fn deleting_a_user_ends_a_running_kubectl_watch() {
    let cluster = shared();
    cluster.make_admin("user61").await;
    let shell = cluster.shell();
    cluster.oc_login(&shell, &format!("-u user61 -p {PASSWORD}")).ok();
    let mut kubectl = shell.command("exec kubectl get namespaces --watch > seen 2>&1").spawn().unwrap();
    let seen = || std::fs::read_to_string(shell.home.path().join("seen")).unwrap_or_default();
    eventually("it lists", async || seen().contains("kube-system")).await;
    cluster.post("/api/v1/namespaces", &json!({"metadata": {"name": "just-made"}})).await.expect(201);
    eventually("it watches", async || seen().contains("just-made")).await;
    cluster.delete(&format!("{USER_API}/users/user61")).await.expect(200);
    within(CLOSING.as_secs(), "kubectl exits", async || kubectl.try_wait().unwrap().is_some()).await;
    kubectl.wait().unwrap();
}

#[tokio::test]
async fn a_websocket_that_carries_its_token_as_a_protocol_is_checked_and_closed() {
    let cluster = shared();
    cluster.make_admin("user62").await;
    let token = cluster.token("user62").await;
    let request = || {
        let protocols =
            format!("base64url.bearer.authorization.k8s.io.{}, base64.binary.k8s.io", URL_SAFE_NO_PAD.encode(&token));
        let request = cluster.anonymous().get(format!("{}/api/v1/namespaces?watch=1", cluster.text("server")));
        let request =
            request.header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==").header("sec-websocket-version", "13");
        request.header("origin", "https://app.example").header("sec-websocket-protocol", protocols)
    };
    let mut socket = upgrade(request(), "websocket").await;
    let mut first = [0; 64];
    socket.read_exact(&mut first).await.unwrap();
    assert!(String::from_utf8_lossy(&first).contains("ADDED"));

    revoke(&token).await;
    assert_closes(socket).await;
    // kube-apiserver's own cache would still accept it.
    let again = async || {
        request().header("connection", "Upgrade").header("upgrade", "websocket").send().await.unwrap().status()
    };
    within(1, "a new socket is refused", async || again().await == 401).await;
}

#[tokio::test]
async fn the_gateway_lends_no_identity() {
    let cluster = shared();
    let url = format!("{}/api/v1/secrets", cluster.text("server"));
    let claiming =
        cluster.anonymous().get(&url).header("x-remote-user", "admin").header("x-remote-group", "system:masters");
    let certified = cluster.client_in("adminKubeconfig").0.get(&url);
    for request in [cluster.anonymous().get(&url), claiming, certified] {
        assert!(request.answer().await.expect(403)["message"].as_str().unwrap().contains("system:anonymous"));
    }
    assert_eq!(cluster.gateway_status("sha256~made-up").await, 401);
}

#[tokio::test]
async fn a_request_that_is_held_back_cannot_finish_after_its_token_has_ended() {
    let cluster = shared();
    cluster.make_admin("user86").await;
    let (token, path) = (cluster.token("user86").await, "/api/v1/namespaces/default/configmaps");
    let (address, body) = (cluster.text("server").trim_start_matches("https://"), r#"{"metadata": {"name": "late"}}"#);
    let config = std::sync::Arc::new(portcullis_pki::tls::client(&cluster.trust(), None).unwrap());
    let socket = tokio::net::TcpStream::connect(address).await.unwrap();
    let mut stream =
        tokio_rustls::TlsConnector::from(config).connect("127.0.0.1".try_into().unwrap(), socket).await.unwrap();
    let head = format!(
        "POST {path} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n\
         Expect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut reply = [0; 25];
    stream.read_exact(&mut reply).await.unwrap();
    assert!(reply.starts_with(b"HTTP/1.1 100"));

    revoke(&token).await;
    timeout(CLOSING, stream.read(&mut reply)).await.expect("the request stayed open").ok();
    stream.write_all(body.as_bytes()).await.ok();
    cluster.get(&format!("{path}/late")).await.expect(404);
}
