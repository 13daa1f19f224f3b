//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use crate::apply::parse_yaml;
use crate::json_body::parse_json;
use crate::selector::Selector;
use crate::{ApiServer, catalog, patch, watch};
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use http::{Method, header};
use portcullis_api::well_known::SUPERUSERS_GROUP;
use portcullis_fuzz::assert_limit;
use portcullis_identity::cluster::UserInfo;
use portcullis_identity::testing::World;
use portcullis_replica::authn::Authenticated;
use portcullis_replica::{BundleSource, ClusterClient, Params, Replica};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep};

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

fn can_patch(media_type: &str, patch: &str, target: Value) -> bool {
    patch::apply(&format!("application/{media_type}-patch+json"), patch.as_bytes(), target).is_ok()
}

#[test]
fn json_and_selectors() {
    assert_limit(127, |levels| parse_json(nested(levels).as_bytes()).is_ok());
    let (users, _) = catalog::locate("/apis/user.openshift.io/v1/users").unwrap();
    assert_limit(100, |terms| {
        let query = format!("fieldSelector=metadata.name%3Da&labelSelector={}", vec!["a"; terms - 1].join(","));
        Selector::parse(&Params::parse(&query), users).is_ok()
    });
}

#[test]
fn patches() {
    assert_limit(16, |levels| {
        can_patch("json", &format!(r#"[{{"op": "add", "path": "/a", "value": {}}}]"#, nested(levels - 1)), json!({}))
    });
    assert_limit(1 << 20, |bytes| {
        can_patch("json", r#"[{"op": "copy", "from": "/a", "path": "/b"}]"#, json!({"a": "a".repeat(bytes - 2)}))
    });
    // A thousand operations may work on 100,000 bytes, of which the target `{}` has two.
    let operations = json!(vec![json!({"op": "add", "path": "/a", "value": 1}); 1000]).to_string();
    assert_limit(100_000, |bytes| {
        can_patch("json", &(" ".repeat(bytes - 2 - operations.len()) + &operations), json!({}))
    });
    assert_limit(1000, |count| {
        let patch = json!({"metadata": {"finalizers": vec!["a"; count]}});
        can_patch("strategic-merge", &patch.to_string(), json!({}))
    });
}

#[test]
fn yaml_nesting() {
    assert_limit(16, |levels| parse_yaml(format!("a: {}", nested(levels - 1)).as_bytes()).is_ok());
}

#[test]
fn yaml_text_from_aliases() {
    // The three keys have a byte each, and `a` and its aliases have 3,071 KiB.
    let start = format!("a: &a {}\nb: [{}]\nc: ", "x".repeat(83 << 10), "*a, ".repeat(36));
    assert_limit(3 << 20, |bytes| {
        parse_yaml((start.clone() + &"x".repeat(bytes - 3 - (3071 << 10))).as_bytes()).is_ok()
    });
}

#[test]
fn yaml_values_from_aliases() {
    // The map, its three keys and the lists `b` and `c` are six values. `a` and its aliases have 1,000 each.
    let start = format!("a: &a [{}]\nb: [{}]\n", "x, ".repeat(999), "*a, ".repeat(198));
    assert_limit(200_000, |values| {
        parse_yaml(format!("{start}c: [{}]", "x, ".repeat(values - 199_006)).as_bytes()).is_ok()
    });
}

fn server_in(world: &World) -> Arc<ApiServer> {
    let no_cluster = tower::service_fn(async |_| Err::<http::Response<Body>, _>("these tests have no cluster"));
    let client = kube::Client::new(no_cluster, "");
    let cluster = ClusterClient::new(client.clone(), BundleSource { client, namespace: String::new() });
    Arc::new(ApiServer::new(Arc::new(Replica::new(world.replicas[0].core.clone(), Arc::new(cluster)))))
}

/// The caller is a superuser, so no cluster has to authorize the request.
fn request(user: &str, method: Method, path: &str, body: String) -> Request {
    let groups = vec![SUPERUSERS_GROUP.to_owned()];
    let caller = Authenticated(UserInfo { username: user.to_owned(), groups, ..UserInfo::default() });
    let builder = http::Request::builder().method(method).uri(format!("/apis/user.openshift.io/v1/{path}"));
    builder.header(header::CONTENT_TYPE, "application/json").extension(caller).body(Body::from(body)).unwrap()
}

/// Returns the whole seconds that a successful read takes, to the end of its body.
async fn seconds_to_read(server: &Arc<ApiServer>, user: &str, path: &str) -> u64 {
    let start = Instant::now();
    let response = server.clone().answer(request(user, Method::GET, path, String::new())).await;
    assert_eq!(response.status().as_u16(), 200);
    to_bytes(response.into_body(), usize::MAX).await.unwrap();
    start.elapsed().as_secs()
}

#[tokio::test(start_paused = true)]
async fn a_users_seventeenth_request_waits_and_holds_up_nobody_else() {
    let world = World::new().await;
    let server = server_in(&world);
    // A list waits 3 seconds for a version that does not exist.
    let start_slow_list = || {
        let list = request("alice", Method::GET, "users?resourceVersion=1000000", String::new());
        drop(tokio::spawn(server.clone().answer(list)));
    };
    for _ in 0..15 {
        start_slow_list();
    }
    sleep(Duration::from_millis(250)).await;
    assert_eq!(seconds_to_read(&server, "alice", "users/~").await, 0);
    start_slow_list();
    sleep(Duration::from_millis(250)).await;
    assert_eq!(seconds_to_read(&server, "bob", "users/~").await, 0);
    assert_eq!(seconds_to_read(&server, "alice", "users/~").await, 2);
}

#[test]
fn a_watch_lasts_half_an_hour_by_default_and_an_hour_at_most() {
    let seconds = |query: &str| watch::lifetime(&Params::parse(query)).unwrap().as_secs();
    assert_eq!(["", "timeoutSeconds=0"].map(seconds), [1800, 1800]);
    let granted = |requested: u64| seconds(&format!("timeoutSeconds={requested}"));
    assert_eq!([3599, 3600, 3601, u64::MAX].map(granted), [3599, 3600, 3600, 3600]);
}

#[tokio::test(start_paused = true)]
async fn a_watch_ends_when_its_time_is_up() {
    let world = World::new().await;
    assert_eq!(seconds_to_read(&server_in(&world), "alice", "users?watch=1&timeoutSeconds=25").await, 25);
}

#[tokio::test(start_paused = true)]
async fn the_body_of_a_group_may_have_10_mib() {
    let world = World::new().await;
    let server = server_in(&world);
    // The body makes no sense, which the server finds out only once it has read it.
    for (bytes, status) in [(10 << 20, 400), ((10 << 20) + 1, 413)] {
        let response = server.clone().answer(request("alice", Method::POST, "groups", "x".repeat(bytes))).await;
        assert_eq!(response.status().as_u16(), status);
    }
}
