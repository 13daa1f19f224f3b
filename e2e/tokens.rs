//! A token's life: review and revocation. Expiry and inactivity are tested in process, where a test can move the clock.

use crate::harness::*;
use portcullis_pki::token::new_token;
use reqwest::Method;
use serde_json::json;

#[tokio::test]
async fn a_review_has_openshifts_shape() {
    let cluster = shared();
    cluster
        .post(&format!("{USER_API}/groups"), &json!({"metadata": {"name": "Review Team"}, "users": ["user20"]}))
        .await
        .expect(201);
    let token = cluster.token("user20").await;
    let uid = cluster.get(&format!("{USER_API}/users/user20")).await.expect(200)["metadata"]["uid"].clone();
    let extra = json!({"scopes.authorization.openshift.io": ["user:full"]});
    let user = json!({"username": "user20", "uid": uid, "groups": ["Review Team", "system:authenticated:oauth"], "extra": extra});
    assert_eq!(
        cluster.review(1, &token).await,
        json!({"authenticated": true, "user": user, "audiences": ["https://kubernetes.default.svc"]})
    );

    for bad in [object_name(&token), new_token().unwrap(), "not-ours".into(), "portcullis-canary~forged".into()] {
        assert_eq!(cluster.review(0, &bad).await, json!({"user": {}, "error": "token lookup failed"}));
    }
    let elsewhere = cluster.review_at(0, &json!({"token": token, "audiences": ["vault"]})).await.expect(201);
    assert!(elsewhere["status"]["authenticated"].is_null());
    cluster.review_at(0, &json!({"token": ""})).await.expect(400);
}

#[tokio::test]
async fn a_token_from_one_replica_works_on_the_other_at_once() {
    let cluster = shared();
    let (client, (webhook, _)) = (cluster.anonymous(), cluster.client_in("webhookKubeconfig"));
    let login = format!(
        "{}/oauth/authorize?client_id=openshift-challenging-client&response_type=token",
        cluster.listener(0, "issuer")
    );
    let review = format!("{}{OAUTH_API}/tokenreviews", cluster.url_of("server-1"));
    for _ in 0..30 {
        let token = parameter(
            client.get(&login).basic_auth("user21", Some(PASSWORD)).answer().await.location(),
            "access_token",
        );
        let answer = webhook.post(&review).json(&json!({"spec": {"token": token}})).answer().await;
        assert_eq!(answer.expect(201)["status"]["authenticated"], true);
    }
}

#[tokio::test]
async fn deleting_a_client_ends_its_tokens_and_codes_for_good() {
    let cluster = shared();
    cluster.add_client("doomed", json!({})).await;
    let grant = async |kind: &str, name| {
        parameter(
            cluster.authorize_as("user24", &format!("client_id=doomed&response_type={kind}")).await.location(),
            name,
        )
    };
    let (token, code) = (grant("token", "access_token").await.unwrap(), grant("code", "code").await.unwrap());
    cluster.delete(&format!("{OAUTH_API}/oauthclients/doomed")).await.expect(200);
    cluster.comes_to_refuse(&token).await;
    cluster.add_client("doomed", json!({})).await;
    assert_eq!(cluster.gateway_status(&token).await, 401);
    cluster.exchange(&[("client_id", "doomed"), ("code", &code)]).answer().await.expect(400);
}

#[tokio::test]
async fn a_code_made_through_the_api_is_exchanged_once() {
    let cluster = shared();
    cluster.add_client("planter", json!({})).await;
    let code = cluster.plant("oauthauthorizetokens", "user25", "planter", json!({"expiresIn": 300})).await;
    let exchange = async || cluster.exchange(&[("client_id", "planter"), ("code", &code)]).answer().await.status;
    eventually("it is exchanged", async || exchange().await == 200).await;
    assert_eq!((exchange().await, exchange().await), (400, 400));
    cluster.get(&format!("{OAUTH_API}/oauthauthorizetokens/{}", object_name(&code))).await.expect(404);
}

#[tokio::test]
async fn people_see_and_delete_only_their_own_tokens() {
    let cluster = shared();
    let (mine, second, theirs) =
        (cluster.token("user26").await, cluster.token("user26").await, cluster.token("user27").await);
    cluster.catch_up().await;
    let ask =
        async |method, path: String| cluster.at_gateway(method, &format!("{OAUTH_API}/{path}"), &mine).answer().await;
    let own = ask(Method::GET, "useroauthaccesstokens?fieldSelector=clientName=openshift-challenging-client".into())
        .await
        .expect(200);
    assert_eq!(
        own["items"].as_array().unwrap().iter().map(|item| &item["userName"]).collect::<Vec<_>>(),
        ["user26", "user26"]
    );
    ask(Method::GET, "useroauthaccesstokens?fieldSelector=userName=user27".into()).await.expect(400);
    ask(Method::GET, "oauthaccesstokens".into()).await.expect(403);

    let name = object_name(&theirs);
    ask(Method::GET, format!("useroauthaccesstokens/{name}")).await.expect(404);
    ask(Method::DELETE, format!("useroauthaccesstokens/{name}")).await.expect(404);
    ask(Method::DELETE, format!("oauthaccesstokens/{name}")).await.expect(403);
    ask(Method::DELETE, "oauthaccesstokens".into()).await.expect(403);
    assert_eq!(cluster.gateway_status(&theirs).await, 200);

    ask(Method::DELETE, format!("useroauthaccesstokens/{}", object_name(&second))).await.expect(200);
    cluster.comes_to_refuse(&second).await;
}

#[tokio::test]
async fn no_password_token_or_secret_is_logged_stored_or_shown() {
    let cluster = shared();
    let secret = "client-secret-9Z";
    cluster.add_client("discreet", json!({"secret": secret})).await;
    let code =
        parameter(cluster.authorize_as("user28", "client_id=discreet&response_type=code").await.location(), "code")
            .unwrap();
    let exchange = async |secret| {
        cluster.exchange(&[("client_id", "discreet"), ("client_secret", secret), ("code", &code)]).answer().await
    };
    let wrong_secret = exchange(PASSWORD).await.text;
    let token = exchange(secret).await.expect(200)["access_token"].as_str().unwrap().to_owned();
    assert_eq!(cluster.gateway_status(&token).await, 200);

    let admin = cluster.admin_shell();
    let mut shown = [
        wrong_secret,
        exchange(secret).await.text,
        cluster.attempt(PASSWORD, "").await.text,
        cluster.review_at(0, &json!({"audiences": token})).await.text,
        cluster.patch(&format!("{OAUTH_API}/oauthclients/discreet"), &json!({"additionalSecrets": secret})).await.text,
        cluster.patch(&format!("{OAUTH_API}/oauthclients/discreet"), &json!({"grantMethod": "bad"})).await.text,
        admin.run("oc get oauthclients,oauthaccesstokens -o wide").ok(),
        admin.run("oc get clusteroperators,portcullises,oauthaccesstokens -o yaml").ok(),
        cluster.logs(),
    ]
    .concat();
    assert!(shown.contains("token_issued") && shown.contains("discreet") && !shown.contains(secret));
    // Records do hold a client's secret, which the API must be able to return.
    shown += &admin.run("oc get records -o json").ok();
    for hidden in [PASSWORD, token.trim_start_matches("sha256~"), code.trim_start_matches("sha256~"), "$2y$"] {
        assert!(!shown.contains(hidden), "{hidden} is exposed");
    }
}
