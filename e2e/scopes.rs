//! A scope narrows even a cluster admin's token, by whichever way it reaches the cluster.

use crate::harness::*;
use portcullis_api::well_known::CANARY_USER;
use reqwest::Method;
use serde_json::json;

#[tokio::test]
async fn an_admins_user_info_token_cannot_read_secrets_anywhere() {
    let cluster = shared();
    cluster.make_admin("user30").await;
    let (full, scoped) = (cluster.token("user30").await, cluster.token_with("user30", "&scope=user:info").await);
    for server in cluster.api_servers().into_iter().chain([cluster.text("server").to_owned()]) {
        let get = |path: &str, token: &str| cluster.anonymous().get(format!("{server}{path}")).bearer_auth(token);
        get("/api/v1/secrets", &full).answer().await.expect(200);
        for path in ["/api/v1/secrets", "/metrics", &format!("{USER_API}/users")] {
            let refusal = get(path, &scoped).answer().await.expect(403);
            assert!(refusal["message"].as_str().unwrap().contains("scopes do not cover"), "{refusal}");
        }
        get("/api/v1/secrets", &scoped).header("impersonate-user", "system:admin").answer().await.expect(403);
        assert_eq!(
            get(&format!("{USER_API}/users/~"), &scoped).answer().await.expect(200)["metadata"]["name"],
            "user30"
        );
    }
    let at_replica = |token: &str| {
        cluster.anonymous().get(format!("{}{OAUTH_API}/oauthclients", cluster.url_of("server-0"))).bearer_auth(token)
    };
    at_replica(&full).answer().await.expect(200);
    at_replica(&scoped).answer().await.expect(403);

    let shell = cluster.shell();
    cluster.oc_login(&shell, &format!("--token={scoped}")).ok();
    assert_eq!(shell.run("oc whoami").ok(), "user30");
    shell.run("oc create namespace escape").fails_with("scopes do not cover");

    let audited = cluster.audit_of("user30");
    let refusal = audited.iter().find(|line| line["action"] == "create namespaces").unwrap();
    assert_eq!(
        json!(["event", "decision", "reason", "scopes"].map(|field| &refusal[field])),
        json!(["scope", "deny", "insufficient_scope", ["user:info"]])
    );
    assert!(cluster.audit_of(CANARY_USER).is_empty());
}

#[tokio::test]
async fn a_role_scope_covers_that_role_in_that_namespace_and_grants_nothing() {
    let cluster = shared();
    cluster.make_admin("user31").await;
    for (user, scope, path, status) in [
        ("user31", "role:edit:default", "/api/v1/namespaces/default/configmaps", 200),
        ("user31", "role:edit:default", "/api/v1/namespaces/kube-system/configmaps", 403),
        ("user31", "role:edit:default", "/api/v1/configmaps", 403),
        ("user31", "role:edit:default", "/api/v1/namespaces/default/secrets", 403),
        ("user31", "role:edit:default:!", "/api/v1/namespaces/default/secrets", 200),
        ("user31", "role:view:*", "/api/v1/configmaps", 200),
        ("user31", "role:cluster-admin:*", "/api/v1/configmaps", 403),
        ("user31", "role:missing?x=1:*", "/api/v1/configmaps", 403),
        ("user32", "role:cluster-admin:*:!", "/api/v1/configmaps", 403),
    ] {
        let token = cluster.token_with(user, &format!("&scope={scope}")).await;
        assert_eq!(cluster.at_gateway(Method::GET, path, &token).answer().await.status, status, "{scope} {path}");
    }
}

#[tokio::test]
async fn scoped_tokens_are_refused_while_an_api_server_would_ignore_their_scopes() {
    let cluster = Cluster::with_accounts("unenforced", &[]);
    let (full, scoped) = (cluster.token("user0").await, cluster.token_with("user0", "&scope=user:info").await);
    assert_eq!(cluster.gateway_status(&scoped).await, 200);

    // The webhook is still there, but behind RBAC, where it cannot take anything away.
    let mut config: serde_json::Value = serde_json::from_str(&cluster.read("authorization.json")).unwrap();
    config["authorizers"].as_array_mut().unwrap().reverse();
    std::fs::write(cluster.dir.join("authorization.json"), config.to_string()).unwrap();
    cluster.local("kill", "apiserver-0").ok();
    cluster.local("start", "apiserver-0").ok();

    let refusal = json!("scoped tokens are refused until every API server is shown to enforce scopes");
    let review = async || cluster.review_at(0, &json!({"token": scoped})).await;
    eventually("scoped tokens are refused", async || review().await.text.contains(&refusal.to_string())).await;
    assert_eq!((cluster.gateway_status(&scoped).await, cluster.gateway_status(&full).await), (401, 200));
    cluster.stalls_on("apiserver-0 does not ask the scope webhook before RBAC").await;
    cluster.doctor_finds("apiserver-webhook").await;
}
