//! The operator's speed and size, on a local cluster with three API servers and two replicas. Run it with
//! `cargo xtask bench`; it exits 1 if a target is missed.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, reason = "as in tests")]

#[path = "../e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod targets;

use futures::StreamExt;
use harness::*;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const RUNS: usize = 5;
const UNRELATED_SECRETS: usize = 10_000;

#[tokio::main]
async fn main() -> ExitCode {
    let cluster = Cluster::with_accounts("bench", &["--apiservers=3", "--replicas=2"]);
    let idle = resident_mib(&cluster).await;
    let mut rows = Vec::new();
    for last in ["apiserver-2", "server-1"] {
        rows.push((
            format!("Available after {last} is ready, s"),
            worst(async |_| first_available(&cluster, last).await).await,
            5.0,
        ));
    }
    for (size, lines) in [("small", 0), ("1 MiB", 9150)] {
        let seconds = worst(async |run| change_passwords(&cluster, &format!("new{lines}-{run}"), lines).await).await;
        rows.push((format!("A {size} password file in force on both replicas, s"), seconds, 2.0));
    }
    rows.push(("The operator with the 1 MiB file, MiB".to_owned(), resident_mib(&cluster).await, 30.0));
    cluster.set_htpasswd("htpasswd", cluster.read("accounts"));
    for (how, signal) in [("killed", Signal::KILL), ("frozen", Signal::STOP)] {
        rows.push((
            format!("Available False with every replica {how}, s"),
            worst(async |_| outage(&cluster, signal).await).await,
            15.0,
        ));
    }
    add_unrelated_secrets(&cluster).await;
    rows.push(("The operator, MiB".to_owned(), idle, 30.0));
    // Runs differ by a few hundred KiB, and the Secrets hold 10 MiB.
    rows.push((
        format!("The operator beside {UNRELATED_SECRETS} Secrets, MiB"),
        resident_mib(&cluster).await,
        idle + 1.0,
    ));

    targets::judge(&rows)
}

async fn worst(measure: impl AsyncFn(usize) -> Duration) -> f64 {
    let mut longest = Duration::ZERO;
    for run in 0..RUNS {
        longest = longest.max(measure(run).await);
    }
    longest.as_secs_f64()
}

async fn until_available(cluster: &Cluster, status: &str) {
    eventually(status, async || cluster.condition("Available").await["status"] == status).await;
}

/// Returns how long Available takes once `last`, the last process of an install, is ready. If that is a replica, the
/// install has no API groups yet.
async fn first_available(cluster: &Cluster, last: &str) -> Duration {
    let stopped = if last == "server-1" { vec!["operator", "server-0", last] } else { vec!["operator", last] };
    stopped.iter().for_each(|process| drop(cluster.local("stop", process).ok()));
    cluster.delete(CLUSTER_OPERATOR).await.expect(200);
    cluster.patch(&format!("{INSTALLATION}/status"), &json!({"status": null})).await.expect(200);
    if last == "server-1" {
        cluster.admin_shell().run("oc delete apiservice v1.user.openshift.io v1.oauth.openshift.io").ok();
    }
    cluster.local("start", "operator").ok();
    eventually("it reports", async || cluster.get(CLUSTER_OPERATOR).await.text.contains("Progressing")).await;
    until_available(cluster, "False").await;
    stopped[1..].iter().for_each(|process| drop(cluster.local("start", process).ok()));
    let (client, url) = (cluster.anonymous(), cluster.url_of(last));
    eventually("it is ready", async || is_ready(&client, &url).await).await;
    let ready = Instant::now();
    until_available(cluster, "True").await;
    ready.elapsed()
}

/// Returns the time from just before the write is sent until both replicas accept the newcomer.
async fn change_passwords(cluster: &Cluster, newcomer: &str, filler: usize) -> Duration {
    let file = cluster.read("accounts") + &incompressible_accounts(filler) + &htpasswd_line("-s", newcomer);
    let (patch, started) = (json!({"stringData": {"htpasswd": file}}), Instant::now());
    cluster.patch("/api/v1/namespaces/openshift-config/secrets/htpasswd", &patch).await.expect(200);
    for replica in 0..2 {
        eventually("the account works", async || cluster.attempt_at(replica, newcomer, PASSWORD).await.status == 302)
            .await;
    }
    started.elapsed()
}

async fn outage(cluster: &Cluster, signal: Signal) -> Duration {
    cluster.converge();
    let (replicas, started) = (["server-0", "server-1"], Instant::now());
    replicas.iter().for_each(|replica| cluster.signal(replica, signal));
    until_available(cluster, "False").await;
    let noticed = started.elapsed();
    for (action, replica) in ["kill", "start"].into_iter().flat_map(|action| replicas.map(|replica| (action, replica)))
    {
        cluster.local(action, replica).ok();
    }
    noticed
}

/// In the namespaces where the operator watches Secrets, which is the worst place for them.
async fn add_unrelated_secrets(cluster: &Cluster) {
    let (client, server) = cluster.client_in("adminKubeconfig");
    let create = async |number: usize| {
        let namespace =
            ["openshift-config", "openshift-authentication", "openshift-authentication-operator", "kube-system"]
                [number % 4];
        let secret =
            json!({"metadata": {"name": format!("unrelated-{number}")}, "stringData": {"value": "x".repeat(1024)}});
        client
            .request(Method::POST, format!("{server}/api/v1/namespaces/{namespace}/secrets"))
            .json(&secret)
            .answer()
            .await
            .expect(201);
    };
    futures::stream::iter(0..UNRELATED_SECRETS).for_each_concurrent(8, create).await;
}

/// The peak of a new operator, once each of its watches has listed twice.
async fn resident_mib(cluster: &Cluster) -> f64 {
    ["stop", "start"].iter().for_each(|action| drop(cluster.local(action, "operator").ok()));
    cluster.converge();
    tokio::time::sleep(Duration::from_secs(30)).await;
    cluster.memory_mib("operator", "VmHWM")
}
