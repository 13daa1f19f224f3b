//! The refresh token grant, revocation and introspection.

use super::harness::*;
use futures::future::join_all;
use portcullis_api::Kind;
use portcullis_identity::InvalidToken;
use portcullis_pki::token::object_name;
use serde_json::json;

#[tokio::test(start_paused = true)]
async fn racing_refreshes_at_two_replicas_rotate_once() {
    let site = Site::new().await;
    let first = site.tokens("alice", OFFLINE).await;
    site.audit.take();
    let answers = join_all((0..10).map(async |number| site.agent_at(number % 2).refresh(&first).await.tokens())).await;
    assert!(answers.iter().all(|tokens| tokens.access == answers[0].access && tokens.access != first.access));
    assert_eq!(site.audit.take_summaries().iter().filter(|line| *line == "token_refreshed allow").count(), 1);

    assert!(site.user_of(&first).await.is_ok(), "requests in flight go on");
    site.agent().refresh(&answers[9]).await.tokens();
    assert_eq!(site.user_of(&first).await, Err(InvalidToken::Unknown));
}

#[tokio::test(start_paused = true)]
async fn a_spent_refresh_token_is_answered_for_thirty_seconds_and_then_ends_only_its_own_session() {
    let site = Site::new().await;
    let other_device = site.tokens("alice", OFFLINE).await;
    let first = site.tokens("alice", OFFLINE).await;
    let second = site.agent().refresh(&first).await.tokens();
    site.audit.take();

    site.pass(30).await;
    let writes = site.backend.write_count();
    assert_eq!(site.agent_at(1).refresh(&first).await.tokens().access, second.access);
    assert_eq!(site.backend.write_count(), writes);
    site.pass(1).await;
    site.agent_at(1).refresh(&first).await.expect_error(400, "invalid_grant", "used before");
    let lines = site.audit.take();
    assert_eq!(
        [&lines[0]["event"], &lines[1]["reason"], &lines[1]["user"]],
        ["refresh_repeated", "refresh_token_reused", "alice"]
    );
    assert_eq!(site.user_of(&second).await, Err(InvalidToken::Unknown));
    site.agent().refresh(&second).await.expect_error(400, "invalid_grant", "revoked");
    site.agent().refresh(&other_device).await.tokens();
}

#[tokio::test(start_paused = true)]
async fn a_refresh_token_from_two_rotations_ago_has_no_grace() {
    let site = Site::new().await;
    let first = site.tokens("alice", OFFLINE).await;
    let second = site.agent().refresh(&first).await.tokens();
    site.agent().refresh(&second).await.tokens();
    site.agent().refresh(&first).await.expect_error(400, "invalid_grant", "used before");
}

#[tokio::test(start_paused = true)]
async fn a_refresh_that_races_a_revocation_does_not_revive_the_session() {
    let site = Site::new().await;
    for head_start in 0..12 {
        let session = site.tokens("alice", OFFLINE).await;
        site.settle().await;
        let revoke = async {
            for _ in 0..head_start {
                tokio::task::yield_now().await;
            }
            site.agent_at(1).post_as("app", "/oauth/revoke", &[("token", &session.refresh)]).await.expect(200);
        };
        tokio::join!(async { site.agent().refresh(&session).await }, revoke);
        site.settle().await;
        assert_eq!(site.count(Kind::OAuthAccessToken), 0, "with a head start of {head_start}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_refresh_names_its_fault_and_spends_nothing() {
    let site = Site::new().await;
    site.add_client("other", json!({})).await;
    let session = site.tokens("alice", "&scope=user:info+offline_access").await;
    assert_eq!(site.review(&session.refresh).await, Err(InvalidToken::Unknown));
    let refresh = async |client, token: &str, scope| {
        let form = [("grant_type", "refresh_token"), ("refresh_token", token), ("scope", scope)];
        site.agent().post_as(client, "/oauth/token", &form).await
    };
    refresh("app", &session.access, "").await.expect_error(400, "invalid_grant", "not one of ours");
    refresh("other", &session.refresh, "").await.expect_error(400, "invalid_grant", "another client");
    refresh("nobody", &session.refresh, "").await.expect_error(400, "unauthorized_client", "unknown");
    refresh("app", &session.refresh, "user:full").await.expect_error(400, "invalid_scope", "cannot gain");
    site.pass(60).await;
    let session = refresh("app", &session.refresh, "user:info").await.tokens();

    site.patch(Kind::OAuthClient, "app", json!({"scopeRestrictions": [{"literals": ["user:check-access"]}]})).await;
    refresh("app", &session.refresh, "").await.expect_error(400, "invalid_grant", "no longer have");
}

#[tokio::test(start_paused = true)]
async fn one_users_refreshes_are_limited_and_nobody_elses() {
    let site = Site::new().await;
    let anothers = site.tokens("bob", OFFLINE).await;
    let mut session = site.tokens("alice", OFFLINE).await;
    for _ in 0..200 {
        session = site.agent().refresh(&session).await.tokens();
    }
    site.agent().refresh(&session).await.expect_error(429, "slow_down", "renew too often");
    site.agent().refresh(&anothers).await.tokens();
    site.pass(1).await;
    site.agent().refresh(&session).await.tokens();
}

#[tokio::test(start_paused = true)]
async fn a_client_revokes_its_own_session_by_any_of_its_tokens_and_no_other() {
    let site = Site::new().await;
    site.add_client("other", json!({})).await;
    let revoke = async |client, token: &str| site.agent().post_as(client, "/oauth/revoke", &[("token", token)]).await;
    for by_refresh_token in [true, false] {
        let session = site.tokens("alice", OFFLINE).await;
        site.pass(900).await;
        let token = if by_refresh_token { &session.refresh } else { &session.access };
        revoke("other", token).await.expect_error(400, "unauthorized_client", "another client");
        site.audit.take();
        revoke("app", token).await.expect(200);
        revoke("app", token).await.expect(200);
        assert_eq!(site.audit.take_summaries(), ["token_revoked allow client_request"]);
        site.agent().refresh(&session).await.expect_error(400, "invalid_grant", "revoked");
    }
    // The name of a token's object is no secret, so it revokes nothing.
    let plain = site.tokens("alice", "").await;
    revoke("app", &object_name(&plain.access).unwrap()).await.expect(200);
    revoke("app", "").await.expect_error(400, "invalid_request", "token is missing");
    assert!(site.user_of(&plain).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn introspection_is_for_clients_with_a_secret_and_says_nothing_of_a_token_that_is_not_active() {
    let site = Site::new().await;
    site.add_client("api", json!({})).await;
    site.add_client("public", json!({"secret": null})).await;
    let session = site.tokens("alice", OFFLINE).await;
    let ask = async |client, token: &str| {
        site.agent().post_as(client, "/oauth/introspect", &[("token", token)]).await.expect(200)
    };
    let answer = ask("api", &session.access).await;
    assert_eq!(
        [&answer["active"], &answer["username"], &answer["exp"]],
        [&json!(true), &json!("alice"), &json!(site.now() + 900)]
    );
    let as_public = [("client_id", "public"), ("token", &session.access)];
    site.agent().post("/oauth/introspect", &as_public).await.expect_error(400, "unauthorized_client", "with a secret");

    let inactive = json!({"active": false});
    assert_eq!(ask("app", &session.refresh).await["token_type"], "refresh_token");
    assert_eq!(ask("api", &session.refresh).await, inactive);
    site.agent().refresh(&session).await.tokens();
    assert_eq!(ask("app", &session.refresh).await, inactive);
    site.pass(900).await;
    assert_eq!(ask("api", &session.access).await, inactive);
}
