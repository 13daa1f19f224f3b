//! The hosted operator's speed and size with 500 HostedControlPlanes, or `$PORTCULLIS_CONTROL_PLANES`, and with a
//! quarter of that. It exits 1 if a target is missed.
//!
//! One real API server plays every guest, and no replica runs. A control plane has converged once its kubeconfigs are
//! valid, all that its login needs is written, and its status says that it waits for its replica.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, reason = "as in tests")]

#[path = "../e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
#[path = "../e2e/hosted/lab.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod lab;
mod targets;

use futures::StreamExt;
use harness::*;
use lab::{HCP, Lab, Pki};
use portcullis_api::hosted::{GUEST_KUBECONFIG, KUBECONFIGS_CONDITION, LOGIN_ANNOTATION, conditions};
use portcullis_api::kinds;
use portcullis_api::well_known::WEBHOOK_SECRET;
use reqwest::Method;
use serde_json::{Value, json};
use std::process::ExitCode;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(1800);
/// Long enough for every guest to be probed again.
const AFTERWARDS: Duration = Duration::from_secs(35);

#[tokio::main]
async fn main() -> ExitCode {
    let count: u32 = std::env::var("PORTCULLIS_CONTROL_PLANES").map_or(500, |count| count.parse().unwrap());
    let bin = programs("bench-programs").await;
    let mut runs = Vec::new();
    for count in [count / 4, count] {
        let (seconds, mib) = measure(&bin, count).await;
        println!("{count:>4} control planes converge in {seconds:.1} s, and the operator's peak is {mib:.1} MiB");
        runs.push((seconds / f64::from(count), mib));
    }
    let rows = [
        (format!("The hosted operator with {count} control planes, MiB"), runs[1].1, 150.0),
        // 1 is linear, and 4 quadratic. The rest allows for noise.
        ("Time for each, against that with a quarter as many".to_owned(), runs[1].0 / runs[0].0, 1.25),
    ];
    targets::judge(&rows)
}

/// Returns the seconds from the operator's start until all have converged, and its peak memory in MiB.
async fn measure(bin: &str, count: u32) -> (f64, f64) {
    let (lab, pki, port) = (&Lab::start("bench-hosted", bin).await, &Pki::new(), lasting_port());
    let serving = lab::for_loopback(&pki.root);
    for (file, text) in
        [("tls.crt", &serving.certificate), ("tls.key", &serving.key), ("ca.crt", &pki.signer.certificate)]
    {
        lab.file(&format!("guest/{file}"), text);
    }
    let (_guest, server) = (lab.api_server("guest", port, ""), &lab::url(port));
    await_ready(&lab::client(&pki.root.certificate, Some(&lab::admin_of(&pki.signer))), server).await;
    // This stands in the replicas' place, and closes every connection.
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let login = lab::login_at([listener.local_addr().unwrap().port(); 3]);
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let fields = &json!({"metadata": {"annotations": {LOGIN_ANNOTATION: login}}, "spec": lab::with_htpasswd()});
    let passwords = &json!({"stringData": {"htpasswd": htpasswd_line("-B -C 4", "alice")}});
    let add = async |number| {
        let namespace = format!("guest-{number}");
        lab.add_control_plane(&namespace, pki, server, fields.clone()).await;
        lab.create(kinds::SECRET, &namespace, "passwords", passwords.clone()).await;
    };
    futures::stream::iter(0..count).for_each_concurrent(8, add).await;

    let (operator, started) = (lab.operator(), Instant::now());
    while !has_converged(lab, count).await {
        assert!(started.elapsed() < DEADLINE, "see {}/operator.log", lab.dir.display());
        tokio::time::sleep(Duration::from_millis(u64::from(count) * 4)).await;
    }
    let seconds = started.elapsed().as_secs_f64();
    tokio::time::sleep(AFTERWARDS).await;
    (seconds, machine::memory_mib(operator.child.id().into(), "VmHWM"))
}

async fn has_converged(lab: &Lab, count: u32) -> bool {
    let all_are = async |path: &str, is_done: fn(&Value) -> bool| {
        let list = lab.ask(Method::GET, path, None).await.expect(200);
        list["items"].as_array().unwrap().iter().filter(|item| is_done(item)).count() == count as usize
    };
    let waits_for_its_replica = |object: &Value| {
        let conditions = conditions(object);
        conditions.iter().any(|it| it.r#type == KUBECONFIGS_CONDITION && it.is_true())
            && conditions.iter().any(|it| it.r#type.ends_with("Progressing") && it.reason == "ReplicaDown")
            && !conditions.iter().any(|it| it.message.contains(" is being ") || it.message.contains(" cannot be "))
    };
    let secrets = |name| format!("/api/v1/secrets?fieldSelector=metadata.name={name}");
    all_are(&HCP.path(""), waits_for_its_replica).await
        && all_are(&secrets(WEBHOOK_SECRET), |_| true).await
        && all_are(&secrets(GUEST_KUBECONFIG), |_| true).await
}
