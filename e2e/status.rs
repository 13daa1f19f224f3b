//! Two public bugs in OpenShift's status, on one cluster's life from install to outage.

use crate::harness::*;
use rustix::process::Signal;
use serde_json::json;

#[tokio::test]
async fn bugs_1841372_and_1694173_available_waits_for_every_api_server_and_then_stays_true() {
    let cluster = Cluster::with_accounts("status", &["--apiservers=3", "--replicas=2", "--without=apiserver-2"]);
    the_third_api_server_holds_back_the_first_available(&cluster).await;
    let available = cluster.condition("Available").await;

    cluster
        .patch(
            "/apis/config.openshift.io/v1/oauths/cluster",
            &json!({"spec": {"tokenConfig": {"accessTokenMaxAgeSeconds": 999}}}),
        )
        .await
        .expect(200);
    cluster.converge();
    any_one_process_can_be_lost(&cluster).await;
    let upgraded = a_version_is_published_once_every_replica_runs_it(&cluster).await;
    assert_eq!(cluster.condition("Available").await, available, "Available changed along the way");

    // Frozen, they accept connections and answer nothing, which takes longest to notice.
    upgraded[1..].iter().for_each(|replica| replica.signal(Signal::STOP));
    within(15, "Available is False", async || cluster.condition("Available").await["status"] == "False").await;
    cluster.leads("Available", "waiting for server-0").await;
    cluster.doctor_finds("oauth-pods-down").await;
    let events = cluster.events().await;
    assert!(events.iter().any(|event| event.starts_with("Degraded is False")), "{events:#?}");
    assert!(!events.iter().any(|event| event.starts_with("Degraded is True")), "{events:#?}");
}

async fn the_third_api_server_holds_back_the_first_available(cluster: &Cluster) {
    assert!(cluster.process("apiserver-2")["pid"].is_null() && cluster.read("stdout").contains("has not converged"));
    cluster.leads("Progressing", "waiting for apiserver-2").await;
    cluster.stalls_on("waiting for apiserver-2").await;
    cluster.doctor_finds("apiserver-down").await;
    assert_eq!(cluster.statuses().await, ["False", "True", "False"]);
    assert_eq!(
        cluster.get(INSTALLATION).await.expect(200)["status"]["expectedAPIServers"],
        json!(["apiserver-0", "apiserver-1", "apiserver-2"])
    );
    let admin = cluster.admin_shell();
    assert!(admin.run("oc get co").ok().contains("waiting for apiserver-2"));
    assert!(admin.run("oc get clusterversion").ok().contains("waiting on authentication"));

    let mut command = cluster.command_of("apiserver-0");
    command.retain(|flag| !flag.contains("token-webhook") && !flag.contains("secure-port"));
    command.push(format!("--secure-port={}", cluster.url_of("apiserver-2").rsplit(':').next().unwrap()));
    let without_webhook = Daemon::start(&cluster.dir, "without-webhook", &command);
    cluster.leads("Progressing", "waiting for apiserver-2 to accept a canary token through the webhook").await;
    assert_eq!(cluster.statuses().await, ["False", "True", "False"]);
    cluster.doctor_finds("apiserver-webhook").await;
    drop(without_webhook);
    cluster.local("start", "apiserver-2").ok();
    await_api_servers(cluster).await;
    cluster.converge();
}

async fn any_one_process_can_be_lost(cluster: &Cluster) {
    let token = cluster.token("user0").await;
    for (action, process) in [
        ("kill", "apiserver-0"),
        ("stop", "apiserver-1"),
        ("kill", "server-0"),
        ("stop", "server-1"),
        ("kill", "operator"),
    ] {
        cluster.local(action, process).ok();
        assert!(cluster.process(process)["pid"].is_null());
        // Asked at once, while the published status still says that all is well.
        cluster.wait("8s").fails_with(if process == "operator" { "the operator is not running" } else { process });
        let verdict = match process.split('-').next().unwrap() {
            "apiserver" => "healthy apiserver-down",
            "server" => "healthy oauth-pods-down",
            _ => "unknown operator-down",
        };
        cluster.doctor_finds(verdict).await;
        let shell = cluster.shell();
        cluster.oc_login(&shell, &format!("-u user0 -p {PASSWORD}")).ok();
        // An API server whose own check of the group was cut off leaves it out of discovery until its next one.
        within(2 * PATIENCE, "the API groups answer", async || {
            shell.run("oc get useroauthaccesstokens").code == Some(0)
        })
        .await;
        shell.run("oc logout").ok();
        assert_eq!(cluster.gateway_status(&token).await, 200);
        cluster.anonymous().get(cluster.text("console")).answer().await.expect(200);
        cluster.local("start", process).ok();
        // Status would name an API server that is still starting, in place of the next process that is lost.
        await_api_servers(cluster).await;
        cluster.converge();
    }
}

async fn await_api_servers(cluster: &Cluster) {
    for server in cluster.api_servers() {
        await_ready(&cluster.anonymous(), &server).await;
    }
}

/// Returns the new operator and replicas.
async fn a_version_is_published_once_every_replica_runs_it(cluster: &Cluster) -> Vec<Daemon> {
    let published = || cluster.admin_shell().run("oc get co,clusterversion --no-headers | awk 'NF { print $2 }'").ok();
    let (old, mut upgraded) = (published(), Vec::new());
    assert_eq!(old, format!("{0}\n{0}\n{0}", env!("CARGO_PKG_VERSION")));
    for (process, awaited) in [("operator", Some("server-0")), ("server-0", Some("server-1")), ("server-1", None)] {
        let command = [cluster.command_of(process), vec!["--release=9.9.9".to_owned()]].concat();
        cluster.local("stop", process).ok();
        upgraded.push(Daemon::start(&cluster.dir, &format!("new-{process}"), &command));
        if let Some(awaited) = awaited {
            cluster.leads("Progressing", &format!("waiting for {awaited}: it does not run version 9.9.9")).await;
            assert_eq!(published(), old);
        }
    }
    cluster.converge();
    eventually("the version is complete", async || published() == "9.9.9\n9.9.9\n9.9.9").await;
    upgraded
}
