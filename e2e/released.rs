//! What release 0.1.0 stored opens whole.
//!
//! That release's binary made the fixture: a local cluster's folder, the objects in its etcd, two `oc login` tokens, a
//! kubeconfig with its session, and a backup. Its keys guard nothing, and its ports are below those that `up` picks.

use crate::harness::*;
use crate::kubectl_login::terminal::with_portcullis;
use serde_json::{Value, json};
use std::fs;
use std::process::Command;

const FIXTURE: &str = "crates/portcullis/fixtures/release-0.1.0";

fn fixture(name: &str) -> String {
    in_repository(FIXTURE).join(name).display().to_string()
}

fn stored_records() -> Vec<Value> {
    let lines = fs::read_to_string(fixture("objects.jsonl")).unwrap();
    let objects = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    objects.filter(|object| object["kind"] == "Record").collect()
}

/// etcd's files are too large to keep, so its objects are put back before Portcullis first runs.
fn start_released_cluster() -> Cluster {
    let dir = scratch("released");
    run(Command::new("cp").arg("-R").arg(fixture("folder/.")).arg(&dir), "").ok();
    let accounts = format!("--htpasswd={}", fixture("accounts"));
    let cluster = Cluster::start(&dir, &[&accounts, "--without=operator", "--without=server-0"]);
    let restore = format!("kubectl apply --server-side --force-conflicts -f '{}'", fixture("objects.jsonl"));
    cluster.admin_shell().run(&restore).ok();
    cluster.local("start", "server-0").ok();
    cluster.local("start", "operator").ok();
    cluster.converge();
    cluster
}

#[tokio::test]
async fn a_folder_tokens_a_session_and_a_backup_of_the_first_release_open_whole() {
    let cluster = start_released_cluster();
    assert_eq!(cluster.text("server"), "https://127.0.0.1:14605");
    every_record_is_served_as_it_was_stored(&cluster).await;

    let tokens: Value = serde_json::from_str(&fs::read_to_string(fixture("tokens.json")).unwrap()).unwrap();
    let alices = tokens["alice"].as_str().unwrap();
    let carols = tokens["carol"].as_str().unwrap();
    let user = cluster.review(0, alices).await["user"].take();
    assert_eq!((&user["username"], &user["groups"][0]), (&json!("alice"), &json!("team")));
    assert_eq!(cluster.gateway_status(carols).await, 200);
    the_session_renews(&cluster);

    let import = |flags: &str| cluster.portcullis(&format!("import {} -o json {flags}", fixture("backup.jsonl")));
    let report: Value = serde_json::from_str(&import("--dry-run --keep-existing").ok()).unwrap();
    assert_eq!(report["counts"]["User"], json!({"unchanged": 3}), "{report:#}");

    // These tokens do not say which password they came from.
    let admin = with_portcullis(cluster.admin_shell());
    admin.pipe("another-password-4W", "portcullis user passwd alice").ok();
    assert_eq!(cluster.gateway_status(alices).await, 401);
    assert_eq!(cluster.gateway_status(carols).await, 200);

    import("--keep-existing --revive passwords,tokens").ok();
    cluster.converge();
    // Carol's account came from `user add`, so the unchanged `--htpasswd` file lacks it.
    for account in ["alice", "bob", "carol"] {
        cluster.token(account).await;
    }
}

async fn every_record_is_served_as_it_was_stored(cluster: &Cluster) {
    let records = stored_records();
    assert_eq!(records.len(), 15);
    for record in records {
        let collection = match record["holds"].as_str().unwrap() {
            "User" => format!("{USER_API}/users"),
            "Identity" => format!("{USER_API}/identities"),
            "Group" => format!("{USER_API}/groups"),
            "OAuthClient" => format!("{OAUTH_API}/oauthclients"),
            _ => format!("{OAUTH_API}/oauthaccesstokens"),
        };
        let stored: Value = serde_json::from_str(record["data"].as_str().unwrap()).unwrap();
        let name = stored["metadata"]["name"].as_str().unwrap();
        let served = cluster.get(&format!("{collection}/{name}")).await.expect(200);
        assert_eq!(served["metadata"]["uid"], stored["metadata"]["uid"], "{name}");
        let is_served = |field: &str| !["metadata", "identity", "renewal"].contains(&field);
        for (field, value) in stored.as_object().unwrap().iter().filter(|(field, _)| is_served(field)) {
            assert_eq!(served[field], *value, "{field} of {name}");
        }
    }
}

/// Its access token has long expired.
fn the_session_renews(cluster: &Cluster) {
    let shell = with_portcullis(cluster.shell());
    fs::copy(fixture("kubeconfig"), shell.kubeconfig()).unwrap();
    let install = format!(
        "umask 077 && mkdir -p .cache/portcullis/sessions && cp '{}'/* .cache/portcullis/sessions",
        fixture("sessions")
    );
    shell.run(&install).ok();
    assert_eq!(shell.run("kubectl auth whoami -o jsonpath={.status.userInfo.username}").ok(), "bob");
    assert!(cluster.audit_of("bob").iter().any(|line| line["event"] == "token_refreshed"));
}
