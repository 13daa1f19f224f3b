//! Taking someone out of the password file.

use crate::harness::*;
use reqwest::Method;
use serde_json::json;

fn remove_user7(cluster: &Cluster) {
    let accounts = cluster.read("accounts");
    let others: String = accounts.split_inclusive('\n').filter(|line| !line.starts_with("user7:")).collect();
    cluster.set_htpasswd("htpasswd", others);
}

pub async fn it_ends_their_tokens_sessions_codes_and_watches_for_good(cluster: &Cluster) {
    let app = ["leaver", ""];
    cluster.add_client("leaver", json!({})).await;
    cluster.admin_shell().run("oc create clusterrolebinding leaver --clusterrole=view --user=user7").ok();
    let (plain, colleagues) = (cluster.token("user7").await, cluster.token("user8").await);
    let session = cluster.tokens("user7", app, "&scope=user:full+offline_access").await;
    let code = cluster.authorize_as("user7", "client_id=leaver&response_type=code").await;
    let mut watch = cluster.at_gateway(Method::GET, "/api/v1/pods?watch=1", &plain).lines().await;

    remove_user7(cluster);
    assert_eq!(watch.next().await, None);
    cluster.converge();
    cluster.refresh(app, &session).await.refuses_with("invalid_grant");
    let form = [("client_id", "leaver"), ("code", &parameter(code.location(), "code").unwrap())];
    cluster.exchange(&form).answer().await.refuses_with("invalid_grant");
    let theirs = format!("{OAUTH_API}/oauthaccesstokens?fieldSelector=userName=user7");
    eventually("their tokens are deleted", async || cluster.names(&theirs).await.is_empty()).await;
    assert!(cluster.audit_of("user7").iter().any(|line| line["reason"] == "account_removed"));

    // Putting the account back revives none of them.
    cluster.set_htpasswd("htpasswd", cluster.read("accounts"));
    cluster.converge();
    for (token, status) in
        [(&*plain, 401), (access_token(&session), 401), (&colleagues, 200), (&cluster.token("user7").await, 200)]
    {
        assert_eq!(cluster.gateway_status(token).await, status);
    }
}

/// A token that was made through the API names no Identity, so only a replica that saw its user leave refuses it.
pub async fn it_is_remembered_if_it_comes_while_the_index_is_stale(cluster: &Cluster) {
    let token = cluster.plant("oauthaccesstokens", "user7", "openshift-challenging-client", json!({})).await;
    assert_eq!(cluster.review(0, &token).await["authenticated"], true);
    let is_stale = async || cluster.review_at(0, &json!({"token": token})).await.status == 503;

    // The replica loses its records, and still gets its bundles.
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/portcullis:server";
    let rules = cluster.get(role).await.expect(200)["rules"].take();
    let others: Vec<_> = rules.as_array().unwrap().iter().filter(|rule| rule["resources"][0] != "records").collect();
    cluster.patch(role, &json!({"rules": others})).await.expect(200);
    eventually("the index is stale", &is_stale).await;
    let bundles_seen = || cluster.read("logs/server-0.log").matches("a new bundle is in force").count();
    let before = bundles_seen();
    remove_user7(cluster);
    eventually("the new file is in force", async || bundles_seen() > before).await;

    cluster.patch(role, &json!({"rules": rules})).await.expect(200);
    eventually("the index is current", async || !is_stale().await).await;
    eventually("it is refused", async || cluster.review(0, &token).await["error"].is_string()).await;
    cluster.converge();
}
