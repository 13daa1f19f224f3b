//! The operator's controls and what it publishes, on a single-node cluster with no override.

use crate::gateway::forwarding;
use crate::harness::*;
use rustix::process::Signal;
use serde_json::{Value, json};

const LEASE: &str =
    "/apis/coordination.k8s.io/v1/namespaces/openshift-authentication-operator/leases/portcullis-operator";

#[tokio::test]
async fn the_operator_reports_obeys_its_resources_and_has_one_leader() {
    let cluster = Cluster::with_accounts("operator", &["--replicas=2"]);
    cluster.converge();
    it_publishes_what_openshift_admins_expect(&cluster).await;
    forwarding::by_default_it_forwards_only_our_tokens_and_every_login_works(&cluster).await;
    a_full_size_file_goes_live_under_logins(&cluster).await;
    an_admins_certificate_is_served_and_renewed_live(&cluster).await;
    unmanaged_changes_nothing_and_other_settings_are_answered(&cluster).await;
    another_type_of_login_stands_it_down_and_keeps_the_data(&cluster).await;
    log_levels_change_live_and_a_lapsed_leader_writes_nothing(&cluster).await;
}

async fn set(cluster: &Cluster, path: &str, spec: Value) {
    cluster.patch(path, &json!({"spec": spec})).await.expect(200);
}

async fn it_publishes_what_openshift_admins_expect(cluster: &Cluster) {
    let (admin, version) = (cluster.admin_shell(), env!("CARGO_PKG_VERSION"));
    let table =
        |kind: &str| admin.run(&format!("oc get {kind} | sed -E 's/ +/ /g; s/ [0-9hms]+s( |$)/ AGE\\1/; s/ $//'")).ok();
    assert_eq!(
        table("co"),
        format!(
            "NAME VERSION AVAILABLE PROGRESSING DEGRADED SINCE MESSAGE\nauthentication {version} True False False AGE\n\
             console {version} True False False AGE"
        )
    );
    assert_eq!(
        table("clusterversion"),
        format!(
            "NAME VERSION AVAILABLE PROGRESSING SINCE STATUS\nversion {version} True False AGE Cluster version is {version}"
        )
    );
    let status = cluster.get(OPERATOR).await.expect(200)["status"].take();
    assert_eq!((&status["readyReplicas"], &status["version"]), (&json!(2), &json!(version)));
    for node in status["conditions"].as_array().unwrap() {
        let is_good_when_true =
            ["Available", "Upgradeable"].iter().any(|end| node["type"].as_str().unwrap().ends_with(end));
        assert!(
            node["status"] == if is_good_when_true { "True" } else { "False" } && node["message"] == "All is well",
            "{node}"
        );
    }
    for kind in ["WellKnownAvailable", "OAuthServerDeploymentAvailable", "APIServicesAvailable"] {
        assert_eq!(cluster.node(kind).await, ["True", "AsExpected"]);
    }
    for related in cluster.get(CLUSTER_OPERATOR).await.expect(200)["status"]["relatedObjects"].as_array().unwrap() {
        let [resource, group, name] = ["resource", "group", "name"].map(|field| related[field].as_str().unwrap());
        admin.run(&format!("oc get {resource}.{group} {name}")).ok();
    }
    assert!(
        admin
            .run("oc get events -n openshift-authentication-operator")
            .ok()
            .contains("Available is True (AsExpected), and no longer False")
    );
    cluster.rests().await;
}

async fn a_full_size_file_goes_live_under_logins(cluster: &Cluster) {
    let logins = LoginLoop::start(cluster.shell(), cluster.login_line(&format!("-u user1 -p {PASSWORD}")));
    let filler = incompressible_accounts(9150);
    for (round, filler) in ["", &filler, ""].into_iter().enumerate() {
        let (newcomer, mut file) = (format!("new{round}"), cluster.read("accounts") + filler);
        file += &htpasswd_line("-s", &newcomer);
        assert!(filler.is_empty() || (1_030_000..=1024 * 1024).contains(&file.len()), "{}", file.len());
        cluster.set_htpasswd("htpasswd", file);
        for replica in 0..2 {
            eventually("the new account works", async || {
                cluster.attempt_at(replica, &newcomer, PASSWORD).await.status == 302
            })
            .await;
        }
    }
    assert!(logins.finish() > 1);
    assert_eq!(cluster.describe(), cluster.info, "a process was restarted");
}

async fn an_admins_certificate_is_served_and_renewed_live(cluster: &Cluster) {
    let admin = cluster.admin_shell();
    set(cluster, INSTALLATION, json!({"servingCertificate": {"name": "login-tls"}})).await;
    cluster.leads("Progressing", "waiting for Secret openshift-config/login-tls; the certificate in force stays").await;
    for _ in 0..2 {
        let make = "openssl req -x509 -noenc -newkey rsa:2048 -subj /CN=login -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt";
        let store = "oc -n openshift-config create secret tls login-tls --cert=crt --key=key --dry-run=client -o json | oc apply -f -";
        admin.run(&format!("{make} && {store}")).ok();
        cluster.converge();
        let ca = admin.home.path().join("crt");
        let login = cluster.login_line(&format!("-u user1 -p {PASSWORD} --certificate-authority={}", ca.display()));
        cluster.shell().run(&login).ok();
    }
    set(cluster, INSTALLATION, json!({"servingCertificate": null})).await;
    cluster.converge();
}

async fn unmanaged_changes_nothing_and_other_settings_are_answered(cluster: &Cluster) {
    set(cluster, OPERATOR, json!({"managementState": "Unmanaged"})).await;
    cluster.stalls_on("managementState is Unmanaged").await;
    assert_eq!(cluster.statuses().await, ["Unknown"; 3]);
    let client = format!("{OAUTH_API}/oauthclients/openshift-cli-client");
    cluster.delete(&client).await.expect(200);
    cluster.set_htpasswd("htpasswd", cluster.read("accounts"));
    cluster.rests().await;
    cluster.get(&client).await.expect(404);
    cluster.token("new2").await;

    set(
        cluster,
        OPERATOR,
        json!({"managementState": "Removed", "unsupportedConfigOverrides": {"oauthServer": {"a": 1}}}),
    )
    .await;
    cluster.leads("Degraded", "Removed is not supported").await;
    assert_eq!(cluster.node("ManagementStateDegraded").await, ["True", "Removed"]);
    assert_eq!(cluster.node("UnsupportedConfigOverridesUpgradeable").await, ["False", "UnsupportedConfigOverridesSet"]);
    set(cluster, OPERATOR, json!({"managementState": "Managed"})).await;
    cluster.converge();
    cluster.leads("Upgradeable", r#"["oauthServer"]"#).await;
    cluster.get(&client).await.expect(200);
    cluster.attempt("new2", "").await.expect(401);
    set(cluster, OPERATOR, json!({"unsupportedConfigOverrides": null})).await;
    cluster.leads("Upgradeable", "All is well").await;
}

async fn another_type_of_login_stands_it_down_and_keeps_the_data(cluster: &Cluster) {
    let token = cluster.token("user2").await;
    let robot = cluster.admin_shell().run("oc create serviceaccount robot >/dev/null && oc create token robot").ok();
    for kind in ["None", "OIDC"] {
        set(cluster, AUTHENTICATION, json!({"type": kind})).await;
        assert_eq!(cluster.wait("2m").ok(), "Portcullis has stood down.");
        cluster.leads("Available", &format!("the authentication type is \"{kind}\"")).await;
        assert_eq!((cluster.gateway_status(&token).await, cluster.gateway_status(&robot).await), (401, 200));
        assert_eq!(cluster.review(1, &token).await["error"], "the cluster's built-in login is turned off");
        assert_eq!(cluster.attempt("user2", "").await.expect(400)["error"], "access_denied");
        let document = format!("{}/.well-known/oauth-authorization-server", cluster.text("server"));
        cluster.anonymous().get(document).answer().await.expect(404);
        assert!(!cluster.admin_shell().run("oc get apiservices").ok().contains("portcullis-api"));
    }
    set(cluster, AUTHENTICATION, json!({"type": "IntegratedOAuth"})).await;
    assert_eq!(cluster.wait("2m").ok(), "Login is available.");
    assert_eq!(cluster.gateway_status(&token).await, 200);
    cluster.get(&format!("{USER_API}/users/user2")).await.expect(200);
}

async fn log_levels_change_live_and_a_lapsed_leader_writes_nothing(cluster: &Cluster) {
    let [serve, operate] = ["server-0", "operator"].map(|process| cluster.command_of(process));
    cluster.local("stop", "server-0").ok();
    let replica = Daemon::start(&cluster.dir, "quiet-replica", &serve);
    let second =
        Daemon::start(&cluster.dir, "second-operator", &[&operate[..3], &["--identity=second".to_owned()]].concat());
    cluster.converge();
    let refuse = async || {
        cluster.anonymous().post(format!("{}/oauth/token", cluster.listener(0, "issuer"))).answer().await.expect(400);
        [replica.log().contains("DEBUG"), second.log().contains("DEBUG")]
    };
    assert_eq!(refuse().await, [false, false]);
    set(cluster, OPERATOR, json!({"logLevel": "Debug", "operatorLogLevel": "Trace"})).await;
    eventually("both are talkative", async || refuse().await == [true, true]).await;
    cluster.converge();
    assert!(!second.log().contains("reason="), "the standby wrote:\n{}", second.log());

    cluster.signal("operator", Signal::STOP);
    let holder = async || cluster.get(LEASE).await.expect(200)["spec"]["holderIdentity"].take();
    eventually("the standby takes over", async || holder().await == "second").await;
    // With the new leader frozen too, only the old one could write, and it has every reason to.
    second.signal(Signal::STOP);
    let client = format!("{OAUTH_API}/oauthclients/openshift-cli-client");
    cluster.delete(&client).await.expect(200);
    let logged = cluster.read("logs/operator.log").len();
    cluster.signal("operator", Signal::CONT);
    let wants_to_write = || {
        cluster
            .read("logs/operator.log")
            .split_off(logged)
            .lines()
            .filter(|line| line.contains("writes=") && !line.contains("writes=0"))
            .count()
    };
    eventually("the old leader plans writes", async || wants_to_write() >= 3).await;
    cluster.get(&client).await.expect(404);
    assert_eq!(holder().await, "second");
    second.signal(Signal::CONT);
    cluster.converge();
    cluster.get(&client).await.expect(200);

    second.signal(Signal::TERM);
    within(10, "a leader that is stopped hands over at once", async || holder().await == "operator").await;
}
