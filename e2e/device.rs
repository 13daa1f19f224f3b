//! The device flow, and each refusal in it.

use crate::harness::*;
use serde_json::{Value, json};

const CLIENT: &str = "portcullis-cli";

pub async fn start(cluster: &Cluster) -> Value {
    let form = [("client_id", CLIENT), ("scope", "user:info offline_access")];
    cluster.post_form("/oauth/device/code", &form).await.expect(200)
}

pub async fn poll(cluster: &Cluster, client: &str, codes: &Value) -> Answer {
    let code = codes["device_code"].as_str().unwrap();
    let form =
        [("grant_type", "urn:ietf:params:oauth:grant-type:device_code"), ("device_code", code), ("client_id", client)];
    cluster.post_form("/oauth/token", &form).await
}

/// Logs in as far as the page that asks for approval, and returns the browser and the fields of that page's form.
async fn ask(user: &str, codes: &Value) -> (Jar, [(&'static str, String); 3]) {
    let mut jar = shared().jar();
    let page = jar.log_in(codes["verification_uri_complete"].as_str().unwrap(), user).await;
    (jar, ["user_code", "user_name", "csrf"].map(|name| (name, page.field(name))))
}

async fn decide(user: &str, codes: &Value, button: &str) -> Answer {
    let (mut jar, fields) = ask(user, codes).await;
    let form: Vec<_> = fields.iter().map(|(name, value)| (*name, value.as_str())).chain([(button, "1")]).collect();
    jar.post("/oauth/authorize", &form).await
}

async fn assert_waits(codes: &Value) {
    let error = poll(shared(), CLIENT, codes).await.expect(400)["error"].take();
    assert!(error == "authorization_pending" || error == "slow_down", "{error}");
}

#[tokio::test]
async fn an_approved_code_yields_one_session_to_its_own_client() {
    let cluster = shared();
    let codes = start(cluster).await;
    poll(cluster, CLIENT, &codes).await.refuses_with("authorization_pending");
    eventually("haste is noticed", async || poll(cluster, CLIENT, &codes).await.text.contains("slow_down")).await;

    assert!(decide("user42", &codes, "approve").await.text.contains("is connected"));
    assert!(decide("user43", &codes, "approve").await.text.contains("used already"));
    cluster.catch_up().await;
    poll(cluster, "openshift-cli-client", &codes).await.refuses_with("invalid_grant");
    poll(cluster, CLIENT, &json!({"device_code": codes["user_code"]})).await.refuses_with("invalid_grant");
    let session = poll(cluster, CLIENT, &codes).await.expect(200);
    assert_eq!(session["scope"], "user:info offline_access");
    assert_eq!(cluster.review(0, access_token(&session)).await["user"]["username"], "user42");

    poll(cluster, CLIENT, &codes).await.refuses_with("invalid_grant");
    cluster.post_form("/oauth/revoke", &[("client_id", CLIENT), ("token", access_token(&session))]).await.expect(200);
    poll(cluster, CLIENT, &codes).await.refuses_with("invalid_grant");
}

#[tokio::test]
async fn neither_a_link_nor_a_forged_form_approves_and_a_denial_is_final() {
    let cluster = shared();
    let codes = start(cluster).await;
    let (mut jar, [(_, code), _, (_, csrf)]) = ask("user44", &codes).await;
    let link = format!("/oauth/authorize?user_code={code}&user_name=user44&approve=1&csrf={csrf}");
    assert!(jar.get(&link).await.text.contains("on another device use your account?"));
    let form = [("user_code", code.as_str()), ("user_name", "user44"), ("approve", "1"), ("csrf", &"x".repeat(43))];
    jar.post("/oauth/authorize", &form).await.expect(400);
    cluster.catch_up().await;
    assert_waits(&codes).await;

    assert!(decide("user44", &codes, "deny").await.text.contains("was denied"));
    decide("user44", &codes, "approve").await.expect(400);
    cluster.catch_up().await;
    poll(cluster, CLIENT, &codes).await.refuses_with("access_denied");
}

#[tokio::test]
async fn only_a_known_client_starts_and_only_with_scopes_that_it_may_have() {
    let cluster = shared();
    cluster.add_client("television", json!({"secret": "s", "scopeRestrictions": [{"literals": ["user:info"]}]})).await;
    for ([client, secret, scope], error) in [
        (["nobody", "", ""], "unauthorized_client"),
        (["television", "", "user:info"], "unauthorized_client"),
        (["television", "s", "user:full"], "access_denied"),
        ([CLIENT, "", "role:view:web"], "invalid_scope"),
    ] {
        let form = [("client_id", client), ("client_secret", secret), ("scope", scope)];
        cluster.post_form("/oauth/device/code", &form).await.refuses_with(error);
    }
}

#[tokio::test]
async fn wrong_codes_are_told_to_slow_down_and_keep_nobody_else_out() {
    let cluster = shared();
    let enter = async |source: &str, code: &str| {
        let url = format!("{}/oauth/device?user_code={code}", cluster.listener(0, "issuer"));
        cluster.client_at(source).get(url).answer().await.status
    };
    let wrong = "0000-0000-0000-0000";
    assert_eq!(enter("127.0.2.1", wrong).await, 400);
    eventually("guesses are slowed", async || enter("127.0.2.1", wrong).await == 429).await;
    assert_eq!(enter("127.0.2.2", start(cluster).await["user_code"].as_str().unwrap()).await, 302);
}

#[tokio::test]
async fn one_person_cannot_pile_up_decisions() {
    let cluster = shared();
    for _ in 0..20 {
        decide("user52", &start(cluster).await, "deny").await.expect(200);
    }
    cluster.catch_up().await;
    decide("user52", &start(cluster).await, "deny").await.expect(429);
    decide("user53", &start(cluster).await, "deny").await.expect(200);
}
