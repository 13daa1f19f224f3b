//! Taking someone out of the password file.

use crate::harness::*;
use reqwest::Method;
use serde_json::json;

pub async fn it_ends_their_tokens_sessions_codes_and_watches_for_good(cluster: &Cluster) {
    let app = ["leaver", ""];
    cluster.add_client("leaver", json!({})).await;
    cluster.admin_shell().run("oc create clusterrolebinding leaver --clusterrole=view --user=user7").ok();
    let (plain, colleagues) = (cluster.token("user7").await, cluster.token("user8").await);
    let session = cluster.tokens("user7", app, "&scope=user:full+offline_access").await;
    let code = cluster.authorize_as("user7", "client_id=leaver&response_type=code").await;
    let mut watch = cluster.at_gateway(Method::GET, "/api/v1/pods?watch=1", &plain).lines().await;

    let accounts = cluster.read("accounts");
    let others: String = accounts.split_inclusive('\n').filter(|line| !line.starts_with("user7:")).collect();
    cluster.set_htpasswd("htpasswd", others);
    assert_eq!(watch.next().await, None);
    cluster.converge();
    cluster.refresh(app, &session).await.refuses_with("invalid_grant");
    let form = [("client_id", "leaver"), ("code", &parameter(code.location(), "code").unwrap())];
    cluster.exchange(&form).answer().await.refuses_with("invalid_grant");
    let theirs = format!("{OAUTH_API}/oauthaccesstokens?fieldSelector=userName=user7");
    eventually("their tokens are deleted", async || cluster.names(&theirs).await.is_empty()).await;
    assert!(cluster.audit_of("user7").iter().any(|line| line["reason"] == "account_removed"));

    // A namesake revives none of them.
    cluster.set_htpasswd("htpasswd", accounts);
    cluster.converge();
    for (token, status) in
        [(&*plain, 401), (access_token(&session), 401), (&colleagues, 200), (&cluster.token("user7").await, 200)]
    {
        assert_eq!(cluster.gateway_status(token).await, status);
    }
}
