//! The `openshift` attachment, from taking over to giving way.

mod certificates;
mod console;
mod network;
mod proxy;
mod rig;
mod takeover;
mod tls_profile;
mod with_openshift_programs;

use crate::harness::*;
use portcullis_api::kinds;
use portcullis_api::well_known::WEBHOOK_CALLER;
use portcullis_pki::certificate::{Authority, Subject};
use portcullis_pki::{Trust, outbound};
use rig::{HOST, MANAGED, ROUTE, Rig};
use serde_json::json;
use std::time::Duration;

#[tokio::test]
#[ignore = "needs OpenShift's CRDs, in $PORTCULLIS_OPENSHIFT_CRDS or ../shared/openshift-crds"]
async fn bugs_1815799_and_1841372_each_cause_leads_in_turn_until_login_is_proven() {
    let test = "openshift::bugs_1815799_and_1841372_each_cause_leads_in_turn_until_login_is_proven";
    if !network::has_own_network("openshift", test).await {
        return;
    }
    let mut rig = Rig::new("openshift", 3).await;
    let no_webhook = rig.cluster.read("pki/token-webhook.kubeconfig");
    it_refuses_to_start_beside_the_built_in_operator(&rig).await;
    let pki = certificates::RouterPki::new(&rig);
    each_cause_leads_in_turn(&mut rig, &pki).await;
    console::it_is_left_alone_and_gets_what_it_needs(&rig).await;
    our_authority_vouches_only_for_kube_apiserver_and_only_at_the_webhooks(&rig).await;
    tls_profile::every_listener_follows_it_without_a_restart(&rig).await;
    takeover::nothing_is_taken_before_the_copy_and_earlier_watches_end(&rig).await;
    certificates::each_fault_is_named_and_the_last_good_one_serves(&rig, &pki).await;
    proxy::the_probe_follows_the_clusters_proxy(&mut rig).await;
    certificates::a_custom_host_gets_its_own_certificate(&mut rig).await;
    it_gives_way_to_oidc_once_the_api_servers_have(&rig, &no_webhook).await;
}

async fn it_refuses_to_start_beside_the_built_in_operator(rig: &Rig) {
    let (cluster, namespace) = (&rig.cluster, "-n openshift-authentication-operator");
    rig.admin.run(&format!("oc {namespace} create deployment authentication-operator --image=built-in")).ok();
    rig.admin.run("oc -n openshift-authentication create deployment oauth-openshift --image=built-in").ok();
    let install = format!("install --attach=openshift --htpasswd={}/accounts", cluster.dir.display());
    cluster
        .portcullis(&install)
        .fails_with("the built-in operator, Deployment openshift-authentication-operator/authentication-operator");
    cluster.local("start", "operator").ok();
    eventually("the operator exits", async || cluster.process("operator")["pid"].is_null()).await;
    assert!(cluster.read("logs/operator.log").contains("error: the built-in operator"));
    cluster.get(CLUSTER_OPERATOR).await.expect(404);

    rig.admin.run(&format!("oc {namespace} scale deployment authentication-operator --replicas=0")).ok();
    cluster.portcullis(&install).ok();
    cluster.local("start", "operator").ok();
}

/// Asserts that within 10 s `cause` leads, `cleared` is gone, and nothing is Degraded. Doctor must say `id`.
async fn stage(rig: &Rig, cause: &str, cleared: &str, id: &str) {
    let message = rig.cluster.leads_within(10, "Available", cause).await;
    assert!(!message.contains(cleared), "{message}");
    assert_eq!(rig.cluster.statuses().await, ["False", "True", "False"]);
    rig.cluster.leads_within(0, "Progressing", cause).await;
    rig.cluster.doctor_finds(id).await;
}

async fn each_cause_leads_in_turn(rig: &mut Rig, pki: &certificates::RouterPki) {
    for number in 0..3 {
        rig.serve_document(number, None).await;
    }
    rig.serve_service().await;
    let webhook = rig.webhook().await;
    for number in 0..2 {
        rig.restart_api_server(number, &webhook).await;
    }
    let no_certificates = "publish Secret openshift-config-managed/router-certs";
    rig.cluster.leads("Available", no_certificates).await;
    stage(rig, no_certificates, "service CA", "router-certs-missing").await;
    assert_eq!(rig.cluster.node("RouterCertsDegraded").await, ["Unknown", "NoRouterCertSecret"]);
    assert!(
        rig.cluster.condition("Available").await["message"].as_str().unwrap().contains("symptom: waiting for a router")
    );

    pki.publish_good(rig);
    stage(
        rig,
        "waiting for a router to admit Route openshift-authentication/oauth-openshift",
        "router-certs",
        "route-not-admitted",
    )
    .await;
    let route = rig.cluster.get(ROUTE).await.expect(200)["spec"].take();
    assert_eq!([&route["host"], &route["tls"]["termination"]], [HOST, "passthrough"]);

    rig.route("another.apps.test").await;
    rig.admit(HOST).await;
    let closed = "the connection is closed without an answer; a replica is ready, so look at the router";
    stage(rig, closed, "admit", "ingress-unreachable").await;
    assert_eq!(
        rig.cluster.node("OAuthServerRouteEndpointAccessibleControllerAvailable").await,
        ["False", "EndpointUnavailable"]
    );

    let document = rig.document().await;
    for number in 0..2 {
        rig.serve_document(number, Some(&document)).await;
    }
    rig.route(HOST).await;
    stage(
        rig,
        "waiting for master-2 to serve the well-known document: it answers 404",
        "closed",
        "apiserver-well-known",
    )
    .await;
    assert_eq!(rig.cluster.node("WellKnownAvailable").await, ["False", "NotReady"]);
    rig.serve_document(2, Some(&document.replace(HOST, "old.apps.test"))).await;
    stage(
        rig,
        "waiting for master-2 to serve the well-known document: it serves an old",
        "404",
        "apiserver-well-known",
    )
    .await;
    rig.serve_document(2, Some(&document)).await;
    stage(rig, "waiting for master-2 to accept a canary token", "well-known", "apiserver-webhook").await;
    rig.restart_api_server(2, &webhook).await;
    rig.cluster.converge();
    rig.log_in().await;
    rig.cluster.doctor_finds("healthy").await;
    assert_eq!(
        rig.admin.run("oc -n openshift-authentication get deploy/oauth-openshift -o jsonpath={.spec.replicas}").ok(),
        "0"
    );
    rig.cluster.rests().await;
    let events = rig.cluster.events().await;
    assert!(!events.iter().any(|event| event.starts_with("Degraded is True")), "{events:#?}");
}

async fn our_authority_vouches_only_for_kube_apiserver_and_only_at_the_webhooks(rig: &Rig) {
    let service_ca =
        rig.admin.run("oc -n openshift-authentication extract configmap/portcullis-service-ca --to=-").ok();
    let name = "portcullis-api.openshift-authentication.svc";
    let address: std::net::SocketAddr = rig.cluster.url_of("server-0").trim_start_matches("https://").parse().unwrap();
    let stranger = Authority::generate("portcullis-ca", now()).unwrap();
    for (signer, user, statuses) in [
        (rig.authority("portcullis-ca"), WEBHOOK_CALLER, ["201", "401"]),
        (rig.authority("portcullis-ca"), "system:admin", ["401", "401"]),
        (stranger, WEBHOOK_CALLER, ["401", "401"]),
    ] {
        let subject = Subject::Client { user, group: Some("system:masters") };
        let pair = Authority::load(&signer).unwrap().issue(subject, now()).unwrap();
        // Over HTTP/2, some releases of curl fail if they are refused before they have sent the body.
        let curl = format!(
            "curl -s --http1.1 -o /dev/null -w '%{{http_code}}' --cacert {} --cert {} --connect-to ::{address} https://{name}",
            rig.file("service-ca.crt", &service_ca),
            rig.file("caller.pem", &format!("{}{}", pair.certificate, pair.key)),
        );
        let review = format!(r#"{curl}{OAUTH_API}/tokenreviews --json '{{"spec": {{"token": "t"}}}}'"#);
        assert_eq!(
            [review, format!("{curl}{USER_API}/users")].map(|line| rig.admin.run(&line).ok()),
            statuses,
            "{user}"
        );
    }
    // The gateway finds API servers by the name in their certificates too. Its own is in a bundle without its root.
    let published = rig.admin.run("oc -n openshift-config-managed extract configmap/default-ingress-cert --to=-").ok();
    let client =
        outbound::pinned_to("127.0.0.1", &Trust::from_pem(&published).unwrap(), Duration::from_secs(PATIENCE)).unwrap();
    client
        .get(format!("{}/version", rig.cluster.listener(0, "gateway").replace("127.0.0.1", HOST)))
        .answer()
        .await
        .expect(200);
}

async fn it_gives_way_to_oidc_once_the_api_servers_have(rig: &Rig, no_webhook: &str) {
    let cluster = &rig.cluster;
    cluster.patch(AUTHENTICATION, &json!({"spec": {"type": "OIDC"}})).await.expect(200);
    for number in 0..3 {
        cluster
            .leads("Progressing", &format!("waiting for master-{number} to restart without the token webhook"))
            .await;
        cluster.get(ROUTE).await.expect(200);
        rig.restart_api_server(number, no_webhook).await;
    }
    assert_eq!(cluster.wait("2m").ok(), "Portcullis has stood down.");
    let config = cluster.get(AUTHENTICATION).await.expect(200);
    assert!(
        config["spec"]["webhookTokenAuthenticator"].is_null()
            && config["status"]["integratedOAuthMetadata"]["name"] == ""
    );
    for gone in [ROUTE, &format!("{MANAGED}/configmaps/oauth-openshift"), USER_API] {
        eventually(gone, async || cluster.get(gone).await.status == 404).await;
    }

    cluster.patch(AUTHENTICATION, &json!({"spec": {"type": ""}})).await.expect(200);
    rig.admit(rig::CUSTOM_HOST).await;
    // Each of these waits until the operator has published it again, so that `uninstall` has it to withdraw.
    rig.document().await;
    rig.webhook().await;
    cluster.portcullis("uninstall --purge").ok();
    let config = cluster.get(AUTHENTICATION).await.expect(200);
    assert!(
        config["spec"]["webhookTokenAuthenticator"].is_null()
            && config["status"]["integratedOAuthMetadata"]["name"] == ""
    );
    cluster.get(ROUTE).await.expect(404);
    assert!(cluster.get(OPERATOR).await.expect(200)["status"]["conditions"].is_null());
    for kind in [kinds::OAUTH, kinds::OPERATOR, kinds::CLUSTER_OPERATOR, kinds::ROUTE] {
        cluster.get(&format!("{}/{}", kinds::CRD.path(""), kind.resource())).await.expect(200);
    }
}
