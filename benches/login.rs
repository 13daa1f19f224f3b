//! What people wait for, on a local cluster with one replica. Run it with `cargo xtask bench --bench login`; it exits 1
//! if a target is missed.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, reason = "as in tests")]

#[path = "../e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod targets;

use futures::future::join_all;
use harness::*;
use serde_json::Value;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

const RUNS: usize = 10;
const FLOODERS: usize = 64;
const FLOOD_SOURCE: &str = "127.0.0.2";

#[tokio::main]
async fn main() -> ExitCode {
    let cluster = Cluster::with_accounts("bench-login", &[]);
    tokio::time::sleep(Duration::from_secs(30)).await;
    let idle = cluster.memory_mib("server-0", "VmRSS");

    let line = htpasswd_line("-B -C 10", "NAME");
    cluster.set_htpasswd(
        "htpasswd",
        (0..100).map(|number| line.replacen("NAME", &format!("user{number}"), 1)).collect::<String>(),
    );
    cluster.converge();
    cluster.make_admin("user0").await;
    let shell = cluster.shell();
    let rows = [
        ("An idle replica, MiB", idle, 24.0),
        ("A cached credential, ms", 1000.0 * cached_credential(&cluster, &shell), 20.0),
        ("kubectl get -w ends after a revocation in the console, s", watch_ends(&cluster, &shell).await, 1.0),
        ("A login beside a flood at one account, s", beside_a_flood(&cluster, 10, "127.0.0.3", false).await, 1.0),
        ("The same from the flood's own address, s", beside_a_flood(&cluster, 20, FLOOD_SOURCE, false).await, 1.0),
        ("A login beside a flood at ever new names, s", beside_a_flood(&cluster, 30, "127.0.0.3", true).await, 1.0),
        ("The same from the flood's own address, s", beside_a_flood(&cluster, 40, FLOOD_SOURCE, true).await, 1.0),
    ];
    targets::judge(&rows)
}

fn log_in(cluster: &Cluster, shell: &Shell) {
    let (server, authority) = (cluster.text("server"), cluster.text("ca"));
    shell.pipe(PASSWORD, &format!("{PORTCULLIS} login {server} --certificate-authority={authority} -u user0")).ok();
}

fn cached_credential(cluster: &Cluster, shell: &Shell) -> f64 {
    log_in(cluster, shell);
    let config: Value = serde_json::from_str(&shell.run("kubectl config view --raw -o json").ok()).unwrap();
    let arguments =
        config["users"][0]["user"]["exec"]["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let mut command = Command::new(PORTCULLIS);
    command.args(arguments).env_clear().env("HOME", shell.home.path());
    let once = |_| {
        let started = Instant::now();
        assert!(run(&mut command, "").ok().contains("sha256~"));
        started.elapsed()
    };
    (0..RUNS).map(once).max().unwrap().as_secs_f64()
}

/// Returns the longest time in seconds from just before the form is sent until kubectl exits.
async fn watch_ends(cluster: &Cluster, shell: &Shell) -> f64 {
    let (mut console, mut longest) = (cluster.jar(), Duration::ZERO);
    let csrf = console.log_in("/console", "user0").await.field("csrf");
    for _ in 0..RUNS {
        log_in(cluster, shell);
        let sessions =
            cluster.names(&format!("{OAUTH_API}/oauthaccesstokens?fieldSelector=clientName=portcullis-cli")).await;
        let mut kubectl = shell.command("exec kubectl get pods -w > seen 2>&1").spawn().unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(kubectl.try_wait().unwrap().is_none());
        let started = Instant::now();
        console.post("/console/revoke", &[("csrf", &csrf), ("name", &sessions[0])]).await.expect(200);
        kubectl.wait().unwrap();
        longest = longest.max(started.elapsed());
    }
    longest.as_secs_f64()
}

/// First logins of ten people, from `user{first}` on, with bcrypt at cost 10.
async fn beside_a_flood(cluster: &Cluster, first: usize, source: &str, is_spraying: bool) -> f64 {
    let url = format!(
        "{}/oauth/authorize?client_id=openshift-challenging-client&response_type=token",
        cluster.listener(0, "issuer")
    );
    let (stranger, person) = (cluster.client_at(FLOOD_SOURCE), cluster.client_at(source));
    let guess = async |flooder: usize| {
        for round in 0.. {
            let name = if is_spraying { format!("made-up-{first}-{flooder}-{round}") } else { "user1".to_owned() };
            let answer = stranger.get(&url).basic_auth(name, Some("wrong")).header("x-csrf-token", "1").answer().await;
            assert!([401, 429].contains(&answer.status), "{answer:#?}");
        }
    };
    let logins = async {
        let mut longest = Duration::ZERO;
        for number in first..first + RUNS {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let started = Instant::now();
            person.get(&url).basic_auth(format!("user{number}"), Some(PASSWORD)).answer().await.expect(302);
            longest = longest.max(started.elapsed());
        }
        longest.as_secs_f64()
    };
    tokio::select! {
        _ = join_all((0..FLOODERS).map(guess)) => unreachable!("the flood ends only with the logins"),
        longest = logins => longest,
    }
}
