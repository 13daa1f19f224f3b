//! Who may use a replica's `api` listener, and how little Portcullis's own accounts may do.

use crate::harness::*;
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use reqwest::Client;
use serde_json::json;

fn client_signed_by(authority: &KeyedCertificate, user: &str) -> Client {
    let leaf = Authority::load(authority).unwrap().issue(Subject::Client { user, group: None }, now()).unwrap();
    shared().client_as(Some(&leaf))
}

fn authority(name: &str) -> KeyedCertificate {
    KeyedCertificate {
        certificate: shared().read(&format!("pki/{name}.crt")),
        key: shared().read(&format!("pki/{name}.key")),
    }
}

#[tokio::test]
async fn identity_headers_count_only_with_the_front_proxys_certificate() {
    let cluster = shared();
    let forged = Authority::generate("front-proxy-ca", now()).unwrap();
    let url = format!("{}{OAUTH_API}/oauthclients", cluster.url_of("server-0"));
    let as_admin =
        |client: Client| client.get(&url).header("x-remote-user", "admin").header("x-remote-group", "system:masters");
    for (client, status) in [
        (client_signed_by(&authority("front-proxy-ca"), "front-proxy"), 200),
        (client_signed_by(&authority("front-proxy-ca"), "another-name"), 401),
        (client_signed_by(&forged, "front-proxy"), 401),
        (client_signed_by(&authority("portcullis-ca"), "front-proxy"), 401),
        (client_signed_by(&authority("cluster-ca"), "front-proxy"), 403),
        (cluster.anonymous(), 401),
    ] {
        as_admin(client).answer().await.expect(status);
    }
    as_admin(cluster.anonymous()).bearer_auth(cluster.token("user50").await).answer().await.expect(403);
    // The proxy's word says who is asking, not that they may.
    client_signed_by(&authority("front-proxy-ca"), "front-proxy")
        .get(&url)
        .header("x-remote-user", "user50")
        .answer()
        .await
        .expect(403);
}

#[tokio::test]
async fn the_webhooks_answer_only_kube_apiserver_and_those_whom_rbac_allows() {
    let cluster = shared();
    let token = cluster.token("user51").await;
    let impostor = client_signed_by(
        &Authority::generate("cluster-ca", now()).unwrap(),
        "system:serviceaccount:openshift-oauth-apiserver:openshift-authenticator",
    );
    let review = json!({"spec": {"token": token}});
    for path in [format!("{OAUTH_API}/tokenreviews"), "/webhooks/scopes".to_owned()] {
        let url = format!("{}{path}", cluster.url_of("server-1"));
        cluster.anonymous().post(&url).json(&review).answer().await.expect(401);
        impostor.post(&url).json(&review).answer().await.expect(401);
        cluster.anonymous().post(&url).bearer_auth(&token).json(&review).answer().await.expect(403);
    }
    assert_eq!(
        cluster.post(&format!("{OAUTH_API}/tokenreviews"), &review).await.expect(201)["status"]["user"]["username"],
        "user51"
    );
    let (webhook, _) = cluster.client_in("webhookKubeconfig");
    webhook.get(format!("{}{USER_API}/users", cluster.url_of("server-1"))).answer().await.expect(403);
}

#[tokio::test]
async fn a_service_accounts_token_is_put_to_kube_apiserver() {
    let cluster = shared();
    let token = cluster.admin_shell().run("oc create serviceaccount robot >/dev/null && oc create token robot").ok();
    let ask = |token: &str| {
        cluster.anonymous().get(format!("{}{USER_API}/users/~", cluster.url_of("server-0"))).bearer_auth(token).answer()
    };
    assert_eq!(ask(&token).await.expect(200)["metadata"]["name"], "system:serviceaccount:default:robot");
    ask("not-a-token").await.expect(401);
    assert_eq!(cluster.gateway_status(&token).await, 200);
}

#[tokio::test]
async fn neither_role_nor_an_ordinary_user_can_reach_beyond_its_job() {
    let admin = shared().admin_shell();
    let server = "--as=system:serviceaccount:openshift-authentication:portcullis";
    let operator = "--as=system:serviceaccount:openshift-authentication-operator:portcullis-operator";
    let user = "--as=someone --as-group=system:authenticated:oauth";
    for (who, what) in [
        (server, "get secrets -n openshift-config"),
        (server, "get secrets -n openshift-authentication-operator"),
        (server, "impersonate users"),
        (operator, "list secrets -n kube-system"),
        (operator, "list records"),
        (operator, "create clusterrolebindings"),
        (user, "list records"),
        (user, "list users"),
        (user, "create oauthaccesstokens"),
    ] {
        assert_eq!(admin.run(&format!("oc auth can-i {what} {who}")).stdout.trim(), "no", "{who} {what}");
    }
}
