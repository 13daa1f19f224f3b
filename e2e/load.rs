//! One address's flood, a balancer that names its clients, and a very large Group.

use crate::harness::sockets::{address_of, connect_from};
use crate::harness::*;
use serde_json::json;

/// This is over the limit of the issuer and of the `api` listener.
const FLOOD: usize = 4200;
const BALANCER: &str = "127.0.5.1";
const CHALLENGE: &str = "/oauth/authorize?client_id=openshift-challenging-client&response_type=token";

#[tokio::test]
async fn floods_balancers_and_large_groups() {
    machine::allow_many_sockets();
    let cluster = Cluster::with_accounts("load", &[]);
    one_address_cannot_take_every_connection(&cluster).await;
    addresses_are_real_behind_haproxy(&cluster).await;
    a_group_of_100_000_is_one_object_to_oc_and_in_a_backup(&cluster).await;
}

async fn log_in_from(cluster: &Cluster, source: &str, issuer: &str, user: &str) -> Option<Answer> {
    let request = cluster.client_at(source).get(format!("{issuer}{CHALLENGE}"));
    request.basic_auth(user, Some(PASSWORD)).header("x-csrf-token", "1").try_answer().await
}

async fn one_address_cannot_take_every_connection(cluster: &Cluster) {
    for listener in ["issuer", "api"].map(|kind| cluster.listener(0, kind)) {
        let answers =
            async |source| cluster.client_at(source).get(format!("{listener}/livez")).try_answer().await.is_some();
        let mut held = Vec::new();
        // The replica closes a silent connection after 10 s, so a busy machine may need more than one flood to fill it.
        eventually("the flood's own address is turned away", async || {
            held.clear();
            for _ in 0..FLOOD {
                held.push(connect_from("127.0.5.2", &listener).await);
            }
            !answers("127.0.5.2").await
        })
        .await;
        assert!(answers("127.0.5.3").await, "{listener}");
        drop(held);
        eventually("the address is served again", async || answers("127.0.5.2").await).await;
    }
}

async fn addresses_are_real_behind_haproxy(cluster: &Cluster) {
    let [issuer, gateway] = ["issuer", "gateway"].map(|kind| cluster.listener(0, kind));
    let mut config = "defaults\n mode tcp\n timeout connect 30s\n timeout client 60s\n timeout server 60s\n".to_owned();
    let routes = [(&issuer, "send-proxy"), (&issuer, "send-proxy-v2"), (&gateway, "send-proxy-v2"), (&issuer, "")];
    let [version_1, version_2, to_gateway, without_header] = routes.map(|(listener, option)| {
        let (port, target) = (lasting_port(), address_of(listener));
        config +=
            &format!("listen at{port}\n bind 127.0.0.1:{port}\n server replica {target} source {BALANCER} {option}\n");
        format!("https://127.0.0.1:{port}")
    });
    std::fs::write(cluster.dir.join("haproxy.cfg"), config).unwrap();
    let _haproxy = Daemon::start(&cluster.dir, "haproxy", &["/usr/sbin/haproxy", "-db", "-f", "haproxy.cfg"]);
    let source_of = |user| cluster.audit_of(user).pop().unwrap()["source"].take();

    eventually("HAProxy listens", async || log_in_from(cluster, "127.0.5.4", &without_header, "user1").await.is_some())
        .await;
    assert_eq!(source_of("user1"), BALANCER);
    assert!(log_in_from(cluster, "127.0.5.4", &version_2, "user1").await.is_none(), "nobody is listed yet");

    cluster.patch(INSTALLATION, &json!({"spec": {"proxyProtocol": {"from": ["balancer"]}}})).await.expect(200);
    cluster.stalls_on("spec.proxyProtocol.from takes networks").await;
    cluster
        .patch(INSTALLATION, &json!({"spec": {"proxyProtocol": {"from": [format!("{BALANCER}/32")]}}}))
        .await
        .expect(200);
    cluster.converge();
    for (front, source, user) in
        [(&version_1, "127.0.5.5", "user2"), (&version_2, "127.0.5.6", "user3"), (&issuer, "127.0.5.7", "user4")]
    {
        log_in_from(cluster, source, front, user).await.unwrap().expect(302);
        assert_eq!(source_of(user), source);
    }
    let request = cluster.client_at("127.0.5.5").get(format!("{to_gateway}/api"));
    request.bearer_auth(cluster.token("user2").await).answer().await.expect(200);

    assert!(log_in_from(cluster, "127.0.5.4", &without_header, "user1").await.is_none());
    assert!(cluster.logs().contains("has no PROXY header"));
    let probe = cluster.client_at(BALANCER).get(format!("{}/livez", cluster.listener(0, "api")));
    probe.answer().await.expect(200);
}

async fn a_group_of_100_000_is_one_object_to_oc_and_in_a_backup(cluster: &Cluster) {
    let mut members: Vec<String> =
        (0..100_000).map(|number| format!("firstname.lastname{number:06}@corp.example.com")).collect();
    let staff = format!("{USER_API}/groups/staff");
    cluster
        .post(&format!("{USER_API}/groups"), &json!({"metadata": {"name": "staff"}, "users": members}))
        .await
        .expect(201);
    let token = cluster.token("alice").await;
    let is_member = async || cluster.review(0, &token).await["user"]["groups"][0] == "staff";

    let written = cluster.writes().await;
    cluster.admin_shell().run("oc adm groups add-users staff alice").ok();
    assert!(is_member().await);
    assert!(cluster.writes().await - written < 10, "the whole Group was written again");
    members.push("alice".to_owned());

    let backup = cluster.dir.join("backup.jsonl").display().to_string();
    cluster.portcullis(&format!("export {backup}")).ok();
    assert!(!cluster.read("backup.jsonl").contains("GroupPart"));
    cluster.patch(&staff, &json!({"users": []})).await.expect(200);
    assert!(!is_member().await);
    cluster.portcullis(&format!("import {backup} --overwrite")).ok();
    eventually("the Group is back", is_member).await;
    cluster.portcullis("user remove alice").ok();
    members.pop();
    assert!(cluster.get(&staff).await.expect(200)["users"] == json!(members));
}
