//! Processes that are missing, killed or frozen.

use crate::harness::*;
use crate::{removal, verdict};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

async fn becomes(cluster: &Cluster, kind: &str, status: &str) -> String {
    eventually(&format!("{kind} is {status}"), async || cluster.condition(kind).await["status"] == status).await;
    cluster.condition(kind).await["message"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn with_portcullis_down_certificates_and_service_accounts_still_work() {
    let cluster = Cluster::with_accounts("outage", &[]);
    cluster.make_admin("user0").await;
    let robot = cluster.admin_shell().run("oc create serviceaccount robot >/dev/null && oc create token robot").ok();
    let scoped = cluster.token_with("user0", "&scope=user:info").await;
    let ask = async |path: &str, token: &str| {
        cluster
            .anonymous()
            .get(format!("{}{path}", cluster.url_of("apiserver-0")))
            .bearer_auth(token)
            .answer()
            .await
            .status
    };
    assert_eq!(ask("/api", &scoped).await, 200);

    let namesake = json!({"metadata": {"name": "namesake"}, "identities": ["ldap:namesake"]});
    cluster.post(&format!("{USER_API}/users"), &namesake).await.expect(201);

    cluster.local("kill", "server-0").ok();
    // kube-apiserver still remembers who this is, and cannot ask what the scope covers.
    assert!(matches!(ask("/api/v1/secrets", &scoped).await, 401 | 403 | 500));
    assert_eq!(ask("/api", &robot).await, 200);
    cluster.post("/api/v1/namespaces", &json!({"metadata": {"name": "made-meanwhile"}})).await.expect(201);
    assert!(becomes(&cluster, "Available", "False").await.starts_with("waiting for server-0"));
    cluster.stalls_on("waiting for server-0").await;
    cluster.doctor_finds("oauth-pods-down").await;
    let namesake = format!("{PORTCULLIS} user add namesake --role cluster-admin");
    cluster.admin_shell().pipe(PASSWORD, &namesake).fails_with("belongs to Identity ldap:namesake");

    cluster.local("start", "server-0").ok();
    cluster.converge();
    assert_eq!(cluster.gateway_status(&scoped).await, 200);

    verdict::wait_doctor_and_the_console_agree_in_every_state(&cluster).await;
    removal::it_is_remembered_if_it_comes_while_the_index_is_stale(&cluster).await;
    a_good_token_is_never_refused_for_an_api_servers_trouble(&cluster).await;
}

async fn a_good_token_is_never_refused_for_an_api_servers_trouble(cluster: &Cluster) {
    let (token, command) = (cluster.token("user0").await, cluster.command_of("apiserver-0"));
    let client = cluster.anonymous();
    let ask = || client.get(format!("{}/api/v1/secrets", cluster.listener(0, "gateway"))).bearer_auth(&token).answer();

    cluster.local("kill", "apiserver-0").ok();
    cluster.local("start", "apiserver-0").ok();
    eventually("it is back, and forbade nothing as it started", async || {
        let answer = ask().await;
        assert!(matches!(answer.status, 200 | 429 | 503), "{answer:#?}");
        answer.status == 200
    })
    .await;

    cluster.local("kill", "apiserver-0").ok();
    let without_webhook: Vec<_> = command.iter().filter(|word| !word.contains("token-webhook")).collect();
    let _deaf = Daemon::start(&cluster.dir, "deaf", &without_webhook);
    eventually("the gateway says why", async || {
        let answer = ask().await;
        assert_eq!(answer.status, 503, "{answer:#?}");
        answer.text.contains("could not confirm")
    })
    .await;
}

#[tokio::test]
async fn an_index_that_may_be_stale_answers_nothing_and_recovers_by_itself() {
    let cluster = Cluster::with_accounts("stale", &["--replicas=2"]);
    cluster.make_admin("user0").await;
    let (kept, revoked) = (cluster.token("user0").await, cluster.token("user0").await);
    let status_at = async |replica, token: &str| cluster.review_at(replica, &json!({"token": token})).await.status;

    // A new API server has no history, so the frozen replica's watch gets a 410 when it wakes.
    cluster.signal("server-1", Signal::STOP);
    let (admin, _) = cluster.client_in("adminKubeconfig");
    cluster.local("kill", "apiserver-0").ok();
    cluster.doctor_finds("apiserver-down").await;
    let restart = async || {
        cluster.local("start", "apiserver-0").ok();
        await_ready(&admin, &cluster.url_of("apiserver-0")).await;
    };
    restart().await;
    let url = format!("{}{OAUTH_API}/oauthaccesstokens/{}", cluster.url_of("server-0"), object_name(&revoked));
    admin.delete(url).answer().await.expect(200);
    cluster.local("kill", "apiserver-0").ok();
    restart().await;
    cluster.signal("server-1", Signal::CONT);
    eventually("the revocation arrives", async || {
        cluster.review_at(1, &json!({"token": revoked})).await.text.contains("token lookup failed")
    })
    .await;
    assert!(cluster.read("logs/server-1.log").matches("listed all records").count() >= 2);
    assert_eq!(cluster.review(1, &kept).await["authenticated"], true);
    cluster.converge();

    // With etcd frozen, every connection stays open and every watch stays silent.
    let mut watch = cluster
        .at_gateway(Method::GET, "/api/v1/configmaps?watch=1&fieldSelector=metadata.name=none", &kept)
        .lines()
        .await;
    cluster.signal("etcd", Signal::STOP);
    within(20, "reviews fail", async || status_at(0, &kept).await == 503 && status_at(1, &kept).await == 503).await;
    assert_eq!((status_at(0, &revoked).await, cluster.gateway_status(&kept).await), (503, 503));
    cluster.anonymous().get(format!("{}/readyz", cluster.url_of("server-0"))).answer().await.expect(503);
    assert_eq!(cluster.attempt("user0", "").await.expect(503)["error"], "temporarily_unavailable");
    assert_eq!(watch.next().await, None);
    cluster.doctor_finds("etcd").await;
    cluster.signal("etcd", Signal::CONT);
    eventually("reviews work again", async || cluster.gateway_status(&kept).await == 200).await;
    cluster.local("kill", "etcd").ok();
    assert!(cluster.portcullis("doctor").stdout.starts_with("Login is failing: etcd"));
}
