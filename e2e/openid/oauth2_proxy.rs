//! oauth2-proxy, with the flags that its own page on OpenID Connect gives.

use crate::harness::*;
use crate::providers::peer::listens;
use serde_json::json;
use std::fs;

/// Returns the proxy and its address.
async fn start(cluster: &Cluster, client: &str, email_domain: &str) -> (Daemon, String) {
    let (folder, port) = (scratch(client), free_port());
    let address = format!("127.0.0.1:{port}");
    let callback = format!("http://{address}/oauth2/callback");
    let restrictions = json!([{"literals": ["openid", "profile", "email", "groups"]}]);
    cluster
        .add_client(client, json!({"secret": "proxy", "redirectURIs": [callback], "scopeRestrictions": restrictions}))
        .await;
    fs::write(folder.join("page"), "the application").unwrap();
    let command = [
        "oauth2-proxy",
        "--provider=oidc",
        &format!("--client-id={client}"),
        "--client-secret=proxy",
        &format!("--redirect-url={callback}"),
        &format!("--oidc-issuer-url={}", cluster.text("issuer")),
        "--cookie-secure=false",
        "--cookie-secret=sixteen-letters!",
        &format!("--email-domain={email_domain}"),
        &format!("--upstream=file://{}/#/static/", folder.display()),
        // The page assumes a free port, and an issuer without TLS.
        &format!("--http-address={address}"),
        &format!("--provider-ca-file={}", cluster.text("ca")),
    ];
    let mut proxy = Daemon::start(&folder, "oauth2-proxy", &command);
    listens(&mut proxy, port).await;
    (proxy, address)
}

async fn visit(cluster: &Cluster, address: &str, user: &str) -> Answer {
    let mut at_proxy = Jar::new(cluster.client_at("127.0.0.1"), &format!("http://{address}"));
    at_proxy.get("/static/page").await.expect(403);
    let invitation = at_proxy.get("/oauth2/start?rd=/static/page").await;
    let reply = cluster.jar().log_in(invitation.location(), user).await;
    at_proxy.get(reply.location()).await
}

#[tokio::test]
async fn it_lets_in_anyone_by_default_and_a_domain_only_on_someones_word() {
    let (cluster, user) = (shared(), "user19");
    let (open, open_address) = start(cluster, "oauth2-proxy", "*").await;
    let (by_domain, address) = start(cluster, "oauth2-proxy-by-domain", "example.com").await;
    assert_eq!(visit(cluster, &open_address, user).await.text, "the application", "{}", open.log());
    visit(cluster, &address, user).await.expect(403);

    let typed_in = json!({"extra": {"email": "someone@example.com"}});
    cluster.patch(&format!("{USER_API}/identities/htpasswd:{user}"), &typed_in).await.expect(200);
    cluster.catch_up().await;
    visit(cluster, &address, user).await.expect(500);
    assert!(by_domain.log().contains("isn't verified"), "{}", by_domain.log());

    let vouch = format!("oc annotate user {user} portcullis.dev/verified-email=someone@example.com");
    cluster.admin_shell().run(&vouch).ok();
    cluster.catch_up().await;
    assert_eq!(visit(cluster, &address, user).await.text, "the application", "{}", by_domain.log());
}
