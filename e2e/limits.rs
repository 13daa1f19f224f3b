//! Oversized, slow and malformed input at each listener.

use crate::harness::*;
use futures::future::join_all;
use portcullis_api::clusters::CLUSTERS;
use portcullis_api::people::GRANTS;
use portcullis_api::well_known::SCOPES_EXTRA;
use reqwest::Method;
use serde_json::json;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

fn listeners() -> [String; 3] {
    [shared().listener(0, "issuer"), shared().url_of("server-0"), shared().listener(0, "gateway")]
}

async fn connect(url: &str, protocol: &str) -> TlsStream<TcpStream> {
    let stream = TcpStream::connect(sockets::address_of(url)).await.unwrap();
    sockets::handshake(shared(), stream, protocol).await.unwrap()
}

/// Sends raw bytes, and returns all that the server says before it closes the connection.
async fn converse(url: &str, protocol: &str, request: &str) -> String {
    let mut stream = connect(url, protocol).await;
    stream.write_all(request.as_bytes()).await.ok();
    let mut answer = Vec::new();
    tokio::time::timeout(Duration::from_secs(PATIENCE), stream.read_to_end(&mut answer))
        .await
        .expect("the connection stayed open")
        .ok();
    String::from_utf8_lossy(&answer).into_owned()
}

#[tokio::test]
async fn oversized_and_malformed_heads_get_a_4xx() {
    for (url, kibibytes) in listeners().iter().zip([128, 256, 64]) {
        let unfinished = format!("GET /version HTTP/1.1\r\nhost: a\r\nx: {}", "a".repeat(kibibytes * 1024));
        assert!(converse(url, "http/1.1", &unfinished).await.starts_with("HTTP/1.1 431"), "{url}");
        for request in ["\u{1}\u{2}\r\n\r\n", "POST / HTTP/1.1\r\ncontent-length: x\r\n\r\n"] {
            assert!(converse(url, "http/1.1", request).await.starts_with("HTTP/1.1 400"), "{url}");
        }
    }
}

/// Sends raw bytes, and returns the status of the first answer.
async fn status_of(url: &str, request: &str) -> u16 {
    let mut stream = connect(url, "http/1.1").await;
    stream.write_all(request.as_bytes()).await.ok();
    stream.flush().await.ok();
    sockets::read_status(&mut stream).await.unwrap()
}

#[tokio::test]
async fn a_head_may_reach_its_limits_but_not_pass_them() {
    let start = "GET /livez HTTP/1.1\r\nhost: a\r\n";
    let of_size = |bytes: usize| format!("{start}x: {}\r\n\r\n", "a".repeat(bytes - start.len() - 7));
    let with_headers = |count: usize| format!("{start}{}\r\n", "x: a\r\n".repeat(count - 1));
    for (url, (bytes, count)) in listeners().iter().zip([(128 << 10, 256), (256 << 10, 4096), (64 << 10, 256)]) {
        let usual = status_of(url, &with_headers(1)).await;
        let heads = [of_size(bytes), of_size(bytes + 1), with_headers(count), with_headers(count + 1)];
        assert_eq!(join_all(heads.iter().map(|head| status_of(url, head))).await, [usual, 431, usual, 431], "{url}");
    }
}

#[tokio::test]
async fn a_body_may_reach_its_limit_but_not_pass_it() {
    let cluster = shared();
    cluster.make_admin("user94").await;
    let (token, [issuer, api, gateway]) = (cluster.token("user94").await, listeners());
    let head = |request: &str, header: &str, bytes: usize| {
        let credential = format!("authorization: Bearer {token}");
        format!("{request} HTTP/1.1\r\nhost: a\r\n{credential}\r\n{header}\r\ncontent-length: {bytes}\r\n\r\n")
    };
    let (json, protobuf) = ("content-type: application/json", "content-type: application/vnd.kubernetes.protobuf");
    for (url, request, header, most) in [
        (&issuer, "POST /oauth/token".to_owned(), "content-type: application/x-www-form-urlencoded", 32 << 10),
        (&api, format!("POST {USER_API}/users"), json, 3 << 20),
        (&api, format!("POST {OAUTH_API}/tokenreviews"), json, 256 << 10),
        (&api, format!("POST {OAUTH_API}/tokenreviews"), protobuf, 64 << 10),
        (&api, format!("DELETE {USER_API}/users/nobody"), json, 4 << 10),
        (&api, format!("POST {USER_API}/{GRANTS}"), json, 16 << 10),
        (&api, format!("POST {USER_API}/{CLUSTERS}"), json, 64 << 10),
        (&gateway, "POST /apis/project.openshift.io/v1/projectrequests".to_owned(), json, 64 << 10),
    ] {
        // The body makes no sense, which a listener finds out only once it has read it.
        let at_limit = status_of(url, &(head(&request, header, most) + &"x".repeat(most))).await;
        assert!([400, 401].contains(&at_limit), "{request}: {at_limit}");
        assert_eq!(status_of(url, &head(&request, header, most + 1)).await, 413, "{request}");
    }
    // kube-apiserver takes less than the gateway does, so this only shows that the gateway asks for the body.
    for (bytes, status) in [(16 << 20, 100), ((16 << 20) + 1, 413)] {
        assert_eq!(status_of(&gateway, &head("POST /api/v1/namespaces", "expect: 100-continue", bytes)).await, status);
    }
}

#[tokio::test]
async fn an_object_of_nearly_a_mebibyte_is_stored() {
    let cluster = shared();
    // The limit also counts the metadata that the server adds.
    for (bytes, status) in [(1 << 20, 413), (1023 << 10, 201)] {
        let user = json!({"metadata": {"name": "largest"}, "fullName": "a".repeat(bytes)});
        assert_eq!(cluster.post(&format!("{USER_API}/users"), &user).await.status, status);
    }
    assert_eq!(cluster.delete(&format!("{USER_API}/users/largest")).await.status, 200);
}

#[tokio::test]
async fn a_thousand_long_groups_pass_from_kube_apiserver_to_the_api_and_the_scope_webhook() {
    let cluster = shared();
    cluster.token("user95").await;
    for (scope, status) in [("user:info", 200), ("user:check-access", 403)] {
        let mut request = cluster.admin(Method::GET, &format!("{USER_API}/users/~"));
        request =
            request.header("impersonate-user", "user95").header(format!("impersonate-extra-{SCOPES_EXTRA}"), scope);
        request = request.header("impersonate-group", "system:authenticated:oauth");
        for number in 0..1000 {
            request = request.header("impersonate-group", format!("{number:g>200}"));
        }
        request.answer().await.expect(status);
    }
}

#[tokio::test]
async fn other_applications_cookies_and_a_header_for_each_group_fit() {
    let [issuer, api, _] = listeners();
    let cookies = format!("cookie: {}\r\n", format!("other={}; ", "x".repeat(4000)).repeat(30));
    for (url, headers) in [(issuer, cookies), (api, "x-remote-group: team\r\n".repeat(2000))] {
        let request = format!("GET /livez HTTP/1.1\r\nhost: a\r\nconnection: close\r\n{headers}\r\n");
        assert!(converse(&url, "http/1.1", &request).await.starts_with("HTTP/1.1 200"), "{url}");
    }
}

#[tokio::test]
async fn an_oversized_body_is_refused_before_it_is_read() {
    let cluster = shared();
    cluster.make_admin("user70").await;
    let token = cluster.token("user70").await;
    let users = format!("{USER_API}/users");
    for ((url, path), limit) in
        listeners().iter().zip(["/oauth/token", &users, &users]).zip([32 << 10, 3 << 20, 16 << 20])
    {
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: a\r\nconnection: close\r\nauthorization: Bearer {token}\r\ncontent-length: {}\r\n\r\n",
            limit + 1
        );
        assert!(converse(url, "http/1.1", &head).await.starts_with("HTTP/1.1 413"), "{url}");
    }
    let chunked = format!(
        "POST /oauth/token HTTP/1.1\r\nhost: a\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n8001\r\n{}",
        "a".repeat(0x8001)
    );
    assert!(converse(&listeners()[0], "http/1.1", &chunked).await.starts_with("HTTP/1.1 413"));
}

#[tokio::test]
async fn a_client_that_sends_its_whole_body_before_it_reads_gets_the_refusal() {
    // The server has answered long before this much is sent.
    let body = vec![b'a'; 4 << 20];
    let headers = format!("authorization: Bearer sha256~{}\r\ncontent-length: {}\r\n", "A".repeat(43), body.len());
    let [issuer, api, gateway] = listeners();
    let users = format!("{USER_API}/users");
    for (url, path, status) in [(&issuer, "/oauth/token", 413), (&api, &users, 401), (&gateway, &users, 401)] {
        let mut stream = connect(url, "http/1.1").await;
        let head = format!("POST {path} HTTP/1.1\r\nhost: a\r\n{headers}\r\n");
        stream.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{url}: {answer}");
    }
}

#[tokio::test]
async fn slow_clients_are_cut_off() {
    let cluster = shared();
    cluster.make_admin("user71").await;
    let (token, [issuer, api, gateway]) = (cluster.token("user71").await, listeners());
    let stalled = |path: &str| {
        format!("POST {path} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {token}\r\ncontent-length: 9\r\n\r\n{{")
    };
    let bodies = [
        (&issuer, stalled("/oauth/token")),
        (&api, stalled(&format!("{USER_API}/users"))),
        (&gateway, stalled("/api/v1/namespaces")),
    ];
    let silent = async |url: &String| {
        let mut stream = TcpStream::connect(url.trim_start_matches("https://")).await.unwrap();
        tokio::time::timeout(Duration::from_secs(PATIENCE), stream.read(&mut [0]))
            .await
            .expect("the connection stayed open")
            .ok();
    };
    let (stalled_bodies, half_heads, ..) = tokio::join!(
        join_all(bodies.iter().map(|(url, request)| converse(url, "http/1.1", request))),
        join_all([&issuer, &api, &gateway].map(|url| converse(url, "http/1.1", "GET / HTTP/1.1\r\nho"))),
        join_all([&api, &gateway].map(|url| converse(url, "h2", ""))),
        join_all([&issuer, &api, &gateway].map(silent)),
    );
    assert!(stalled_bodies.iter().all(|answer| answer.starts_with("HTTP/1.1 4")), "{stalled_bodies:?}");
    assert!(half_heads.iter().all(|answer| !answer.contains("200")), "{half_heads:?}");
}

#[tokio::test]
async fn malformed_api_requests_get_a_status_that_names_the_fault() {
    let cluster = shared();
    let deep = "[".repeat(100_000);
    let huge = format!(r#"{{"metadata": {{"name": "huge"}}, "fullName": "{}"}}"#, "a".repeat(2 << 20));
    for (method, path, media, body, status, text) in [
        (Method::POST, "users", "application/json", "{", 400, "not valid JSON"),
        (Method::POST, "users", "application/json", &deep, 400, "recursion limit"),
        (Method::POST, "users", "application/json", "7", 400, "JSON object"),
        (Method::POST, "users", "application/json", r#"{"identities": [1]}"#, 400, "identities[0]: expected a string"),
        (Method::POST, "users", "application/json", r#"{"kind": "Group"}"#, 400, "kind must be User"),
        (Method::POST, "users", "application/json", &huge, 413, "1 MiB"),
        (Method::GET, "users?watch=1", "application/json", &deep, 413, "4096 bytes"),
        (Method::POST, "users", "text/plain", "{}", 415, "application/json"),
        (Method::PATCH, "users/new", "application/apply-patch+cbor", "{}", 415, "a patch must be one of"),
        (Method::PUT, "users", "application/json", "{}", 405, "does not allow"),
        (Method::GET, "useridentitymappings", "", "", 405, "does not allow"),
        (Method::GET, "users/a/status", "", "", 404, "could not find"),
        (Method::GET, "users/%ff", "", "", 404, "could not find"),
    ] {
        let request =
            cluster.admin(method, &format!("{USER_API}/{path}")).header("content-type", media).body(body.to_owned());
        let message = request.answer().await.expect(status)["message"].to_string();
        assert!(message.contains(text), "{path}: {message}");
    }
}
