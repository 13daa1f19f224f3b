//! What logins and reviews cost the cluster, by kube-apiserver's own counters.

use crate::harness::*;
use futures::future::join_all;
use portcullis_pki::token::new_token;
use serde_json::json;
use std::time::{Duration, Instant};

/// Reads of records, less those with which the index proves itself current: one for each of its watches.
async fn record_reads(cluster: &Cluster) -> i64 {
    cluster
        .weigh_requests(|labels| match labels {
            _ if !labels.contains("\"records\"") => 0,
            _ if labels.contains("\"WATCH\"") => -1,
            _ => (labels.contains("\"GET\"") || labels.contains("\"LIST\"")).into(),
        })
        .await
}

#[tokio::test]
async fn only_a_successful_login_writes_and_only_an_unknown_token_reads() {
    let cluster = Cluster::with_accounts("cost", &[]);
    let token = cluster.token("user0").await;
    eventually("kube-apiserver has finished starting", async || {
        let before = cluster.writes().await;
        tokio::time::sleep(Duration::from_secs(4)).await;
        cluster.writes().await == before
    })
    .await;
    let (written, read) = (cluster.writes().await, record_reads(&cluster).await);

    let (issuer, client) = (cluster.text("issuer"), "openshift-challenging-client");
    for _ in 0..5 {
        cluster.attempt("nobody", "").await.expect(401);
        cluster
            .authorize(&format!("client_id={client}&response_type=code"))
            .basic_auth("user1", Some("wrong"))
            .answer()
            .await
            .expect(401);
        let invitation = cluster.authorize("client_id=openshift-browser-client&response_type=code").answer().await;
        cluster.anonymous().get(format!("{issuer}{}", invitation.location())).answer().await.expect(200);
        cluster.exchange(&[("client_id", client), ("code", &new_token().unwrap())]).answer().await.expect(400);
        let codes = crate::device::start(&cluster).await;
        crate::device::poll(&cluster, "portcullis-cli", &codes).await.refuses_with("authorization_pending");
    }
    for _ in 0..100 {
        assert_eq!(cluster.review(0, &token).await["authenticated"], true);
    }
    assert_eq!(cluster.writes().await, written);

    for _ in 0..10 {
        let code = parameter(
            cluster.authorize_as("user0", &format!("client_id={client}&response_type=code")).await.location(),
            "code",
        )
        .unwrap();
        cluster.exchange(&[("client_id", client), ("code", &code)]).answer().await.expect(200);
    }
    assert_eq!(cluster.writes().await, written + 10);
    let records = cluster.get(RECORDS).await.text;
    assert!(records.contains("OAuthAccessToken") && !records.contains("managedFields"));
    // A watch is counted when it ends, a moment before or after its read.
    assert!((record_reads(&cluster).await - read).abs() <= 4, "reviews or logins read from the cluster");

    let (started, (webhook, url)) = (Instant::now(), cluster.client_in("webhookKubeconfig"));
    let guess = || webhook.post(&url).json(&json!({"spec": {"token": new_token().unwrap()}})).answer();
    let (answers, _) = tokio::join!(join_all((0..400).map(|_| guess())), async {
        assert_eq!(cluster.review(0, &cluster.token("user0").await).await["authenticated"], true);
    });
    let (lookups, budget) = (
        cluster.requests(|labels| labels.contains("\"records\"") && labels.contains("\"404\"")).await,
        100 + 50 * (started.elapsed().as_secs() + 1),
    );
    // The first login looked for its User and Identity.
    assert!(lookups <= budget + 2, "{lookups} lookups");
    // Beyond the budget there is no answer, rather than a guess.
    assert!(answers.iter().all(|answer| answer.status == 503 || answer.text.contains("token lookup failed")));
    assert!(answers.iter().filter(|answer| answer.status == 201).count() as u64 <= lookups);

    strangers_cannot_fill_the_gateway(&cluster, &token).await;
}

async fn strangers_cannot_fill_the_gateway(cluster: &Cluster, token: &str) {
    machine::allow_many_sockets();
    let grant = "kubectl create rolebinding watchers --clusterrole=view --user=system:anonymous";
    cluster.admin_shell().run(grant).ok();
    let (client, gateway) = (cluster.anonymous(), cluster.listener(0, "gateway"));
    let watch = || client.get(format!("{gateway}/api/v1/namespaces/default/pods?watch=1&resourceVersion=0"));
    let direct = format!("{}/api/v1/namespaces/default/pods", cluster.url_of("apiserver-0"));
    eventually("anyone may watch", async || client.get(&direct).answer().await.status == 200).await;
    let mut open = Vec::new();
    for _ in 0..1024 / 16 {
        open.extend(join_all((0..16).map(|_| watch().timeout(Duration::from_secs(10 * PATIENCE)).lines())).await);
    }
    let version = || client.get(format!("{gateway}/version"));
    assert!(version().answer().await.expect(503)["message"].to_string().contains("too many requests in progress"));
    version().bearer_auth(token).answer().await.expect(200);
    // Another address gets the place of one of the watches, and then leaves it free.
    cluster.client_at("127.0.6.1").get(format!("{gateway}/version")).answer().await.expect(200);
    eventually("a place comes free", async || version().answer().await.status == 200).await;
}
