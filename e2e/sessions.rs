//! Refresh tokens, revocation and introspection.

use crate::harness::*;
use futures::future::join_all;
use serde_json::{Value, json};

const OFFLINE: &str = "&scope=user:full+offline_access";

async fn client(name: &'static str) -> [&'static str; 2] {
    shared().add_client(name, json!({"secret": "first-secret"})).await;
    [name, "first-secret"]
}

async fn sessions_of(user: &str) -> Vec<String> {
    shared().catch_up().await;
    shared().names(&format!("{OAUTH_API}/oauthaccesstokens?fieldSelector=userName={user}")).await
}

async fn about(path: &str, [client, secret]: [&str; 2], token: &Value) -> Answer {
    shared()
        .post_form(path, &[("token", token.as_str().unwrap()), ("client_id", client), ("client_secret", secret)])
        .await
}

#[tokio::test]
async fn racing_refreshes_rotate_once_and_a_reused_token_ends_only_its_own_device() {
    let (cluster, app) = (shared(), client("renewer").await);
    let (first, other_device) =
        (cluster.tokens("user33", app, OFFLINE).await, cluster.tokens("user33", app, OFFLINE).await);
    assert_eq!(first["expires_in"], 900);

    let answers = join_all((0..10).map(|_| cluster.refresh(app, &first))).await;
    let second = answers[0].expect(200);
    assert!(answers.iter().all(|answer| answer.expect(200)["access_token"] == second["access_token"]));
    assert_ne!(first["access_token"], second["access_token"]);
    assert_eq!(cluster.audit_of("user33").iter().filter(|line| line["event"] == "token_refreshed").count(), 1);
    for replica in 0..2 {
        assert_eq!(cluster.review(replica, access_token(&second)).await["user"]["username"], "user33");
    }
    assert_eq!(cluster.gateway_status(access_token(&first)).await, 200, "requests in flight go on");

    let third = cluster.refresh(app, &second).await.expect(200);
    cluster.comes_to_refuse(access_token(&first)).await;
    assert_eq!(sessions_of("user33").await.len(), 2);

    assert!(cluster.refresh(app, &first).await.refuses_with("invalid_grant").contains("used before"));
    cluster.comes_to_refuse(access_token(&third)).await;
    cluster.refresh(app, &third).await.refuses_with("invalid_grant");
    assert!(cluster.audit_of("user33").iter().any(|line| line["reason"] == "refresh_token_reused"));
    cluster.refresh(app, &other_device).await.expect(200);
}

#[tokio::test]
async fn the_grace_period_ends() {
    let (cluster, app) = (shared(), client("dawdler").await);
    let first = cluster.tokens("user34", app, OFFLINE).await;
    let second = cluster.refresh(app, &first).await.expect(200);
    // The stored time is moved, to spare the test the wait.
    let name = portcullis_pki::token::sha256_hex(sessions_of("user34").await[0].as_bytes());
    let path = format!("{RECORDS}/oauthaccesstoken-{name}");
    let mut stored: Value =
        serde_json::from_str(cluster.get(&path).await.expect(200)["data"].as_str().unwrap()).unwrap();
    stored["renewal"]["renewedAt"] = (stored["renewal"]["renewedAt"].as_i64().unwrap() - 31).into();
    cluster.patch(&path, &json!({"data": stored.to_string()})).await.expect(200);

    assert!(cluster.refresh(app, &first).await.refuses_with("invalid_grant").contains("used before"));
    cluster.comes_to_refuse(access_token(&second)).await;
}

#[tokio::test]
async fn a_refused_refresh_names_its_fault_and_spends_nothing() {
    let (cluster, app, stranger) = (shared(), client("careful").await, client("stranger").await);
    assert!(cluster.tokens("user35", app, "").await["refresh_token"].is_null(), "it was not asked for");
    let implicit = cluster.authorize_as("user35", &format!("client_id=careful&response_type=token{OFFLINE}")).await;
    assert_eq!(parameter(implicit.location(), "scope").unwrap(), "user:full");

    let session = cluster.tokens("user35", app, "&scope=user:info+offline_access").await;
    let token = session["refresh_token"].as_str().unwrap();
    assert_eq!(cluster.gateway_status(token).await, 401);
    cluster.refresh(stranger, &session).await.refuses_with("invalid_grant");
    for secret in ["", "wrong"] {
        cluster.refresh(["careful", secret], &session).await.refuses_with("unauthorized_client");
    }
    for other in ["", token.split_at(token.len() - 2).0, access_token(&session)] {
        cluster.refresh(app, &json!({"refresh_token": other})).await.refuses_with("invalid_grant");
    }
    let form =
        [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", app[0]), ("client_secret", app[1])];
    let wider = [&form[..], &[("scope", "user:full")]].concat();
    cluster.post_form("/oauth/token", &wider).await.refuses_with("invalid_scope");
    let session = cluster.refresh(app, &session).await.expect(200);
    assert_eq!(session["scope"], "user:info offline_access");

    let narrower = json!({"scopeRestrictions": [{"literals": ["user:check-access"]}]});
    cluster.patch(&format!("{OAUTH_API}/oauthclients/careful"), &narrower).await.expect(200);
    cluster.catch_up().await;
    assert!(cluster.refresh(app, &session).await.refuses_with("invalid_grant").contains("no longer"));
}

#[tokio::test]
async fn a_session_ends_with_its_user_and_with_its_client() {
    let (cluster, app) = (shared(), client("mortal").await);
    for (user, doomed) in
        [("user36", format!("{USER_API}/users/user36")), ("user37", format!("{OAUTH_API}/oauthclients/mortal"))]
    {
        let session = cluster.tokens(user, app, OFFLINE).await;
        cluster.delete(&doomed).await.expect(200);
        cluster.catch_up().await;
        cluster.refresh(app, &session).await.expect(400);
        assert_eq!(cluster.gateway_status(access_token(&session)).await, 401);
    }
}

#[tokio::test]
async fn a_client_revokes_its_own_sessions_by_either_token_and_no_others() {
    let (cluster, app, stranger) = (shared(), client("revoker").await, client("meddler").await);
    for kind in ["access_token", "refresh_token"] {
        let session = cluster.tokens("user38", app, OFFLINE).await;
        for caller in [stranger, ["revoker", "wrong"]] {
            about("/oauth/revoke", caller, &session[kind]).await.refuses_with("unauthorized_client");
        }
        assert_eq!(cluster.gateway_status(access_token(&session)).await, 200);
        for _ in 0..2 {
            about("/oauth/revoke", app, &session[kind]).await.expect(200);
        }
        cluster.comes_to_refuse(access_token(&session)).await;
        cluster.refresh(app, &session).await.refuses_with("invalid_grant");
    }
    // The name of a token's object is no secret, so it revokes nothing.
    let plain = cluster.tokens("user38", app, "").await;
    for unknown in ["nonsense", &object_name(access_token(&plain))] {
        about("/oauth/revoke", app, &unknown.into()).await.expect(200);
    }
    assert_eq!(cluster.gateway_status(access_token(&plain)).await, 200);
}

#[tokio::test]
async fn introspection_is_for_clients_with_a_secret_and_says_nothing_of_a_dead_token() {
    let (cluster, app, api) = (shared(), client("inspected").await, client("inspector").await);
    let session = cluster.tokens("user39", app, OFFLINE).await;
    let ask = async |caller, token: &Value| about("/oauth/introspect", caller, token).await;
    let answer = ask(api, &session["access_token"]).await.expect(200);
    assert_eq!(
        json!([answer["active"], answer["username"], answer["client_id"], answer["scope"]]),
        json!([true, "user39", "inspected", "user:full offline_access"])
    );
    assert!(answer["exp"].as_i64().unwrap() - answer["iat"].as_i64().unwrap() <= 901);
    for caller in [["openshift-cli-client", ""], ["inspector", ""]] {
        ask(caller, &session["access_token"]).await.refuses_with("unauthorized_client");
    }

    let inactive = json!({"active": false});
    assert_eq!(ask(app, &session["refresh_token"]).await.expect(200)["active"], true);
    assert_eq!(ask(api, &session["refresh_token"]).await.expect(200), inactive);
    let renewed = cluster.refresh(app, &session).await.expect(200);
    assert_eq!(ask(app, &session["refresh_token"]).await.expect(200), inactive);
    about("/oauth/revoke", app, &renewed["refresh_token"]).await.expect(200);
    cluster.catch_up().await;
    for token in [&renewed["access_token"], &renewed["refresh_token"], &"nonsense".into()] {
        assert_eq!(ask(app, token).await.expect(200), inactive);
    }
}

#[tokio::test]
async fn a_client_has_lifetimes_and_further_secrets_of_its_own() {
    let cluster = shared();
    let fields = json!({"secret": "new", "additionalSecrets": ["old"], "accessTokenMaxAgeSeconds": 120});
    cluster.add_client("changing", fields).await;
    for (secret, more) in [("new", ""), ("old", OFFLINE)] {
        assert_eq!(cluster.tokens("user41", ["changing", secret], more).await["expires_in"], 120);
    }
    let session = cluster.tokens("user41", ["changing", "old"], OFFLINE).await;
    cluster.patch(&format!("{OAUTH_API}/oauthclients/changing"), &json!({"additionalSecrets": null})).await.expect(200);
    cluster.catch_up().await;
    cluster.refresh(["changing", "old"], &session).await.refuses_with("unauthorized_client");
    cluster.refresh(["changing", "new"], &session).await.expect(200);
}

#[tokio::test]
async fn one_users_refreshes_are_rationed_and_nobody_elses() {
    let (cluster, app) = (shared(), client("restless").await);
    let (session, anothers) =
        (cluster.tokens("user84", app, OFFLINE).await, cluster.tokens("user85", app, OFFLINE).await);
    let (client, url) = (cluster.anonymous(), format!("{}/oauth/token", cluster.listener(0, "issuer")));
    // A scope that it lacks, so that no attempt spends the token.
    let refresh = |session: &Value| {
        let token = session["refresh_token"].as_str().unwrap();
        let form = [("grant_type", "refresh_token"), ("refresh_token", token), ("scope", "openid")];
        client.post(&url).basic_auth(app[0], Some(app[1])).form(&form).answer()
    };
    eventually("it is slowed", async || {
        join_all((0..50).map(|_| refresh(&session))).await.iter().any(|it| it.status == 429)
    })
    .await;
    refresh(&anothers).await.refuses_with("invalid_scope");
    eventually("it goes on", async || cluster.refresh(app, &session).await.status == 200).await;
}
