//! OpenShift's oauth-proxy as a service account's sidecar. `gateway::access_reviews` sends the same reviews without it.

use super::account;
use crate::gateway::rbac::{add_namespace, bind};
use crate::harness::*;
use crate::providers::peer::listens;
use std::fs;
use std::path::PathBuf;

/// Puts the folder `pod` where a pod has its service account's files, in a mount namespace of its own.
const AS_IN_A_POD: &str = "mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
    cp -r pod /var/run/secrets/kubernetes.io/serviceaccount && exec env \"$@\"";
const REVIEW: &str = r#"{"namespace":"proxied","resource":"services","resourceName":"proxy","verb":"get"}"#;

#[tokio::test]
#[ignore = "needs oauth-proxy in the folder that PORTCULLIS_OPENSHIFT_PROGRAMS names"]
async fn oauth_proxy_lets_in_those_who_pass_its_access_review() {
    let program = PathBuf::from(std::env::var_os("PORTCULLIS_OPENSHIFT_PROGRAMS").unwrap()).join("oauth-proxy");
    let (cluster, folder, port) = (shared(), scratch("oauth-proxy"), free_port());
    let address = format!("127.0.0.1:{port}");
    let (allowed, refused) = ("user29", "user48");
    add_namespace(cluster, "proxied").await;
    bind(cluster, "proxied", "ClusterRole/view", &format!("User/{allowed}")).await;
    let (_, token) = account("sidecar", Some(&format!("https://{address}/oauth/callback"))).await;
    fs::create_dir(folder.join("pod")).unwrap();
    let authority = fs::read_to_string(cluster.text("ca")).unwrap();
    for (file, content) in
        [("pod/token", &*token), ("pod/namespace", "default"), ("pod/ca.crt", &authority), ("page", "the application")]
    {
        fs::write(folder.join(file), content).unwrap();
    }

    let (issuer, gateway, api_server) = (cluster.text("issuer"), cluster.text("server"), cluster.url_of("apiserver-0"));
    let command = [
        "KUBERNETES_SERVICE_HOST=127.0.0.1",
        &format!("KUBERNETES_SERVICE_PORT={}", api_server.rsplit_once(':').unwrap().1),
        program.to_str().unwrap(),
        &format!("--upstream=file://{}/#/static/", folder.display()),
        "--cookie-secret=SECRET",
        "--openshift-service-account=sidecar",
        "--https-address=",
        &format!("--http-address={address}"),
        &format!("--openshift-sar={REVIEW}"),
        // Its README asks for these "if you are running outside of OpenShift".
        &format!("--login-url={issuer}/oauth/authorize"),
        &format!("--redeem-url={issuer}/oauth/token"),
        &format!("--validate-url={gateway}{USER_API}/users/~"),
        &format!("--openshift-review-url={gateway}/apis/authorization.openshift.io/v1/subjectaccessreviews"),
        &format!("--openshift-ca={}", cluster.text("ca")),
    ];
    let launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", AS_IN_A_POD, "sh"];
    let mut proxy = Daemon::start(&folder, "oauth-proxy", &[&launcher[..], &command].concat());
    listens(&mut proxy, port).await;

    assert_eq!(visit(cluster, &address, allowed).await.text, "the application", "{}", proxy.log());
    visit(cluster, &address, refused).await.expect(403);
    assert!(proxy.log().contains(&format!("Permission denied for {refused}@cluster.local")), "{}", proxy.log());
}

async fn visit(cluster: &Cluster, address: &str, user: &str) -> Answer {
    let mut at_proxy = Jar::new(cluster.client_at("127.0.0.1"), &format!("http://{address}"));
    at_proxy.get("/static/page").await.expect(403);
    let invitation = at_proxy.get("/oauth/start?rd=/static/page").await;
    let mut at_issuer = cluster.jar();
    let question = at_issuer.log_in(invitation.location(), user).await;
    let [csrf, then] = ["csrf", "then"].map(|name| question.field(name));
    let consent = [
        ("csrf", &*csrf),
        ("then", &then),
        ("user_name", user),
        ("scope", "user:info"),
        ("scope", "user:check-access"),
        ("approve", "1"),
    ];
    let reply = at_issuer.post("/oauth/authorize/approve", &consent).await;
    // An Ingress would end TLS in front of the proxy.
    at_proxy.get(&reply.location().replacen("https", "http", 1)).await
}
