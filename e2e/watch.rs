//! Watches on the aggregated resources.

use crate::harness::*;
use reqwest::Method;
use serde_json::{Value, json};

fn summary(event: &Value) -> String {
    format!("{} {}", event["type"].as_str().unwrap(), event["object"]["metadata"]["name"].as_str().unwrap_or_default())
}

#[tokio::test]
async fn a_watch_resumes_on_any_replica_and_follows_its_selector() {
    let cluster = shared();
    let (groups, admin) = (format!("{USER_API}/groups"), cluster.client_in("adminKubeconfig").0);
    let create = async |name: &str, label: &str| {
        cluster.post(&groups, &json!({"metadata": {"name": name, "labels": {"watched": label}}})).await.expect(201)
    };
    let from = create("w-old", "yes").await["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    create("w-other", "no").await;
    create("w-new", "yes").await;
    cluster.patch(&format!("{groups}/w-new"), &json!({"users": ["a"]})).await.expect(200);

    let query = format!("watch=true&labelSelector=watched=yes&resourceVersion={from}");
    let mut watches = vec![cluster.admin(Method::GET, &format!("{groups}?{query}")).lines().await];
    for replica in ["server-0", "server-1"] {
        watches.push(admin.get(format!("{}{groups}?{query}", cluster.url_of(replica))).lines().await);
    }
    cluster.patch(&format!("{groups}/w-new"), &json!({"metadata": {"labels": {"watched": "no"}}})).await.expect(200);
    cluster.delete(&format!("{groups}/w-old")).await.expect(200);
    for mut watch in watches {
        let mut last_version: u64 = from.parse().unwrap();
        for expected in ["ADDED w-new", "MODIFIED w-new", "DELETED w-new", "DELETED w-old"] {
            let event = watch.event().await;
            let version = event["object"]["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
            assert!(summary(&event) == expected && version > last_version, "{expected}: {event}");
            last_version = version;
        }
    }
}

#[tokio::test]
async fn a_watch_can_start_with_the_present_end_on_time_or_be_too_old() {
    let cluster = shared();
    let watch = async |query: &str| {
        cluster
            .admin(
                Method::GET,
                &format!("{OAUTH_API}/oauthclients?watch=1&fieldSelector=metadata.name=openshift-cli-client&{query}"),
            )
            .lines()
            .await
    };
    let mut streaming =
        watch("sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan&timeoutSeconds=1")
            .await;
    assert_eq!(summary(&streaming.event().await), "ADDED openshift-cli-client");
    assert_eq!(streaming.event().await["object"]["metadata"]["annotations"]["k8s.io/initial-events-end"], "true");
    assert_eq!(streaming.next().await, None);

    let expired = watch("resourceVersion=1").await.event().await;
    assert_eq!((&expired["type"], &expired["object"]["code"]), (&json!("ERROR"), &json!(410)));
}

#[tokio::test]
async fn a_watch_on_ones_own_tokens_shows_nobody_elses() {
    let cluster = shared();
    let token = cluster.token("user45").await;
    let mut watch =
        cluster.at_gateway(Method::GET, &format!("{OAUTH_API}/useroauthaccesstokens?watch=1"), &token).lines().await;
    cluster.token("user46").await;
    let second = cluster.token("user45").await;
    for expected in [&token, &second] {
        assert_eq!(summary(&watch.event().await), format!("ADDED {}", object_name(expected)));
    }
}

#[tokio::test]
async fn kubectl_waits_on_a_watch() {
    let shell = shared().admin_shell();
    shell.run("oc adm groups new awaited").ok();
    let wait = "kubectl wait group/awaited --for=jsonpath='{.users[0]}'=late --timeout=60s";
    shell.run(&format!("{wait} & sleep 1; oc adm groups add-users awaited late; wait $!")).ok();
}
