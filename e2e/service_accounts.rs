//! Service accounts as OAuth clients.

mod with_openshift_programs;

use crate::harness::*;
use serde_json::json;

const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";
const CALLBACK: &str = "https://proxy.example/cb";

/// Creates a service account, and returns its name as a client and a token of its own.
async fn account(name: &str, callback: Option<&str>) -> (String, String) {
    let annotations = json!({"serviceaccounts.openshift.io/oauth-redirecturi.main": callback.unwrap_or_default()});
    let metadata = json!({"name": name, "annotations": callback.map(|_| annotations)});
    shared().post(ACCOUNTS, &json!({"metadata": metadata})).await.expect(201);
    let granted = shared().post(&format!("{ACCOUNTS}/{name}/token"), &json!({"spec": {}})).await.expect(201);
    (format!("system:serviceaccount:default:{name}"), granted["status"]["token"].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn its_secret_is_its_own_token_and_never_nothing_and_its_grants_end_with_it() {
    let cluster = shared();
    let ((client, secret), (_, neighbours)) =
        (account("proxy", Some(CALLBACK)).await, account("neighbour", None).await);
    let mut jar = cluster.jar();
    let scopes = ["user:info", "role:view:default"];
    let begin = format!("/oauth/authorize?client_id={client}&response_type=code&scope={}", scopes.join("+"));
    let question = jar.log_in(&begin, "user54").await;
    let [csrf, then] = ["csrf", "then"].map(|name| question.field(name));
    let form = [
        ("csrf", &*csrf),
        ("then", &then),
        ("user_name", "user54"),
        ("scope", scopes[0]),
        ("scope", scopes[1]),
        ("approve", "1"),
    ];
    let reply = jar.post("/oauth/authorize/approve", &form).await;
    assert!(reply.location().starts_with(CALLBACK));
    let code = parameter(reply.location(), "code").unwrap();

    let unsigned = format!("{}.", secret.rsplit_once('.').unwrap().0);
    let elsewhere = json!({"spec": {"audiences": ["https://vault.example"]}});
    let elsewhere = cluster.post(&format!("{ACCOUNTS}/proxy/token"), &elsewhere).await.expect(201);
    let elsewhere = elsewhere["status"]["token"].as_str().unwrap();
    for wrong in ["", " ", "wrong", elsewhere, &neighbours, &unsigned, &cluster.token("user54").await] {
        let form = [("code", &*code), ("client_id", &client), ("client_secret", wrong)];
        cluster.exchange(&form).answer().await.refuses_with("unauthorized_client");
    }
    cluster.exchange(&[("code", &code), ("client_id", &client)]).answer().await.refuses_with("unauthorized_client");
    let tokens = cluster.exchange(&[("code", &code)]).basic_auth(&client, Some(&secret)).answer().await.expect(200);
    assert_eq!(cluster.review(1, access_token(&tokens)).await["user"]["username"], "user54");
    let as_device = [("client_id", &*client), ("client_secret", &secret), ("scope", "user:info")];
    cluster.post_form("/oauth/device/code", &as_device).await.refuses_with("unauthorized_client");

    cluster.delete(&format!("{ACCOUNTS}/proxy")).await.expect(200);
    cluster.comes_to_refuse(access_token(&tokens)).await;
    let consent = format!("{OAUTH_API}/oauthclientauthorizations/user54:{client}");
    eventually("the consent goes", async || cluster.get(&consent).await.status == 404).await;
}

#[tokio::test]
async fn it_gets_only_its_own_addresses_and_narrow_scopes() {
    let cluster = shared();
    let ((client, _), (bare, _)) = (account("narrow", Some(CALLBACK)).await, account("bare", None).await);
    let begin = async |client: &str, more: &str| {
        cluster.authorize_as("user55", &format!("client_id={client}&response_type=code{more}")).await
    };
    for scope in ["", "user:full", "role:view:kube-system", "role:view:*", "user:info+offline_access"] {
        let reply = begin(&client, &format!("&scope={scope}")).await;
        assert_eq!(parameter(reply.location(), "error").unwrap(), "access_denied", "{scope}");
    }
    begin(&client, "&scope=user:info&redirect_uri=https://app.example/cb").await.refuses_with("invalid_request");
    assert!(begin(&bare, "&scope=user:info").await.refuses_with("server_error").contains("annotate it"));
    for absent in ["system:serviceaccount:default:absent", "system:serviceaccount:default:../narrow"] {
        begin(absent, "&scope=user:info").await.refuses_with("unauthorized_client");
    }
}
