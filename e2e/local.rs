//! `portcullis up` and `portcullis local` themselves.

use crate::harness::*;
use rustix::process::Signal;
use serde_json::Value;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

fn portcullis(arguments: &[&str], dir: &Path) -> Outcome {
    run(Command::new(PORTCULLIS).args(arguments).arg("--dir").arg(dir), "")
}

fn pids(cluster: &Cluster) -> Vec<u64> {
    cluster.describe()["processes"].as_array().unwrap().iter().map(|process| process["pid"].as_u64().unwrap()).collect()
}

/// A process that has ended but is not yet reaped has an empty command line.
fn is_alive(pid: &u64) -> bool {
    std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty())
}

fn addresses(cluster: &Cluster) -> Value {
    let mut info = cluster.describe();
    info["processes"].as_array_mut().unwrap().iter_mut().for_each(|process| process["pid"] = Value::Null);
    info
}

#[tokio::test]
async fn the_printed_lines_log_in_as_kubeadmin_and_a_restart_loses_nothing() {
    // Longer than a socket's path may be, and awkward for shells and flags.
    let dir = scratch(&format!("it's a, {}", "long ".repeat(20)));
    let mut cluster = Cluster::start(&dir, &[]);
    let printed = cluster.read("stdout");
    let lines: Vec<&str> = printed.lines().filter(|line| line.starts_with("  ")).collect();
    let shell = Shell::new("/nowhere");
    let paste = |then: &str| shell.run(&format!("{}\n{then}", lines[0]));
    paste(lines[1]).ok();
    assert_eq!(paste("oc whoami").ok(), "kube:admin");
    paste("oc adm groups new lasting alice && oc get secrets -A").ok();
    let token = paste("oc whoami -t").ok();
    let user = cluster.review(0, &token).await["user"].take();
    assert_eq!((&user["uid"], &user["groups"]), (&Value::Null, &serde_json::json!(["system:cluster-admins"])));

    portcullis(&["up"], &dir).fails_with("already running");
    cluster.local("stop", "server-7").fails_with("there are etcd, apiserver-0, server-0, operator");
    for private in ["admin.kubeconfig", "kubeadmin-password", "pki", "etcd", "run"] {
        assert_eq!(dir.join(private).metadata().unwrap().permissions().mode() & 0o077, 0, "{private}");
    }
    assert!(cluster.anonymous().get(format!("{}/version", cluster.url_of("etcd"))).send().await.is_err());

    let (before, children) = (addresses(&cluster), pids(&cluster));
    assert!(cluster.end(Signal::INT).success());
    assert!(!children.iter().any(is_alive) && !dir.join("cluster.json").exists());
    cluster.local("start", "etcd").fails_with("is not running");

    let mut cluster = Cluster::start(&dir, &[]);
    assert_eq!((addresses(&cluster), cluster.read("stdout")), (before, printed.clone()));
    assert_eq!(paste("oc get group lasting -o jsonpath='{.users[0]}'").ok(), "alice");
    assert!(cluster.admin_shell().run("oc explain groups").ok().contains("members"));

    let admin = cluster.admin_shell();
    // Any edit of the Secret ends kubeadmin's tokens.
    admin.run("oc label secret kubeadmin -n kube-system edited=yes").ok();
    cluster.comes_to_refuse(&token).await;
    paste(lines[1]).ok();
    admin.run("oc delete secret kubeadmin -n kube-system").ok();
    eventually("kubeadmin is gone", async || paste(lines[1]).code != Some(0)).await;
    cluster.stalls_on("nobody can log in").await;

    let children = pids(&cluster);
    cluster.end(Signal::KILL);
    eventually("a killed up leaves no process behind", async || !children.iter().any(is_alive)).await;
    let cluster = Cluster::start(&dir, &["--without=operator"]);
    cluster.get("/api/v1/namespaces/kube-system/secrets/kubeadmin").await.expect(404);
    assert!(!cluster.read("stdout").contains("kubeadmin"));
}

#[tokio::test]
async fn a_restart_with_the_same_file_keeps_edits_made_in_the_cluster() {
    let mut cluster = Cluster::with_accounts("edited", &[]);
    cluster.get("/api/v1/namespaces/kube-system/secrets/kubeadmin").await.expect(404);
    let token = cluster.token("user0").await;
    cluster.set_htpasswd("htpasswd", cluster.read("accounts") + &htpasswd_line("-s", "added"));
    assert!(cluster.end(Signal::TERM).success());

    let cluster = Cluster::start(&cluster.dir, &[&format!("--htpasswd={}", cluster.dir.join("accounts").display())]);
    cluster.token("added").await;
    assert_eq!(cluster.gateway_status(&token).await, 200);
}

#[test]
fn a_wrong_call_is_explained_before_anything_starts() {
    let dir = scratch("wrong-calls");
    let file = |name: &str, content: &str| {
        std::fs::write(dir.join(name), content).unwrap();
        format!("--htpasswd={}", dir.join(name).display())
    };
    for (flag, text) in [
        ("--htpasswd=/nowhere".to_owned(), "cannot read /nowhere"),
        (file("empty", ""), "no usable entry"),
        (file("plain", "alice:leaked-password"), "line 1 is skipped"),
        (file("huge", &"#\n".repeat(600_000)), "larger than 1 MiB"),
        ("--without=apiserver-1".to_owned(), "no process \"apiserver-1\""),
        ("--replicas=0".to_owned(), "1..=9"),
    ] {
        let outcome = portcullis(&["up", &flag], &dir.join("cluster")).fails_with(text);
        assert!(!outcome.stderr.contains("leaked-password"));
    }
    assert!(!dir.join("cluster/layout.json").exists());
    file("ca.crt", "someone's own");
    portcullis(&["up"], &dir).fails_with("is not a cluster's folder");
    assert_eq!(std::fs::read_to_string(dir.join("ca.crt")).unwrap(), "someone's own");

    std::fs::write(dir.join("kubeconfig"), "users: [{user: {token: leaked-token\n}").unwrap();
    let wait =
        |kubeconfig: &str| run(Command::new(PORTCULLIS).args(["wait", "--kubeconfig"]).arg(dir.join(kubeconfig)), "");
    assert!(!wait("kubeconfig").fails_with("not valid YAML").stderr.contains("leaked-token"));
    wait("absent").fails_with("absent");
}

#[test]
fn wait_takes_kubectls_flags_and_answers_in_json() {
    let wait = |context: &str| {
        let arguments = ["wait", "--kubeconfig", shared().text("adminKubeconfig"), "--context", context, "-o", "json"];
        run(Command::new(PORTCULLIS).args(arguments), "")
    };
    assert_eq!(wait("portcullis").ok(), r#"{"cause":null,"converged":true,"warnings":[]}"#);
    wait("elsewhere").fails_with("elsewhere");
}
