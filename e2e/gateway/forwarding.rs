//! Which requests the gateway forwards. This changes a setting, so it runs on clusters that are not shared.

use crate::browser::start_oc_login_web;
use crate::harness::*;
use crate::kubectl_login::login_line;
use crate::kubectl_login::terminal::with_portcullis;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::{Method, RequestBuilder};
use serde_json::json;

/// Closes the gateway of a local cluster, as `install` leaves it, and opens it again.
pub async fn by_default_it_forwards_only_our_tokens_and_every_login_works(cluster: &Cluster) {
    let admin = cluster.admin_shell();
    let foreign = admin.run("oc create serviceaccount outsider >/dev/null && oc create token outsider").ok();
    assert_eq!(cluster.gateway_status(&foreign).await, 200);
    let set_forwarding = async |value: Option<bool>| {
        cluster.patch(INSTALLATION, &json!({"spec": {"gatewayForwardsAllRequests": value}})).await.expect(200);
        let expected = if value.is_some() { 200 } else { 401 };
        eventually("it takes effect", async || cluster.gateway_status(&foreign).await == expected).await;
        cluster.converge();
    };
    set_forwarding(None).await;

    let ours = cluster.token("user9").await;
    let request = |method, path: &str| cluster.anonymous().request(method, format!("{}{path}", cluster.text("server")));
    let api = || request(Method::GET, "/api");
    let as_protocol = |request: RequestBuilder, token: &str| {
        let protocols =
            format!("base64url.bearer.authorization.k8s.io.{}, binary.k8s.io", URL_SAFE_NO_PAD.encode(token));
        request
            .header("connection", "Upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-protocol", protocols)
    };
    for (case, refused) in [
        ("anonymous", api()),
        ("an anonymous health check", request(Method::GET, "/readyz")),
        ("under the version", request(Method::GET, "/version/x")),
        ("a write to the version", request(Method::POST, "/version")),
        ("a service account", api().bearer_auth(&foreign)),
        ("as a protocol", as_protocol(api(), &foreign)),
        ("before ours in one header", api().bearer_auth(format!("{foreign} {ours}"))),
        ("in a second header", api().bearer_auth(&foreign).bearer_auth(&ours)),
        ("with ours as a protocol", as_protocol(api().bearer_auth(&foreign), &ours)),
        ("as a protocol beside ours", as_protocol(api().bearer_auth(&ours), &foreign)),
    ] {
        let answer = refused.answer().await;
        assert!(answer.status == 401 && answer.text.contains("this gateway forwards only"), "{case}: {answer:#?}");
    }
    assert_eq!(cluster.gateway_status("sha256~made-up").await, 401);
    // kube-apiserver would refuse this token, had it been passed on.
    request(Method::GET, "/version").bearer_auth("wrong").answer().await.expect(200);
    as_protocol(api(), &ours).answer().await.expect(200);

    let shell = with_portcullis(cluster.shell());
    cluster.oc_login(&shell, &format!("-u user9 -p {PASSWORD}")).ok();
    let token = shell.run("oc whoami -t").ok();
    shell.run("oc logout").ok();
    cluster.comes_to_refuse(&token).await;
    oc_login_web(cluster, &shell, "user8").await;
    assert_eq!(shell.run("oc whoami").ok(), "user8");
    shell.pipe(PASSWORD, &format!("{} -u user7", login_line(cluster))).ok();
    assert_eq!(shell.run("oc whoami").ok(), "user7");
    set_forwarding(Some(true)).await;
}

async fn oc_login_web(cluster: &Cluster, shell: &Shell, user: &str) {
    let (mut oc, url) = start_oc_login_web(cluster, shell).await;
    let answer = cluster.jar().log_in(&url, user).await;
    shell.run(&format!("curl --silent '{}'", answer.location())).ok();
    assert!(oc.wait().unwrap().success());
}
