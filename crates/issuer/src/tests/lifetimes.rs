//! When tokens end by themselves, and when they end with what they came from.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_identity::InvalidToken;
use portcullis_identity::testing::providers::{self, FakeProvider};
use portcullis_pki::token::object_name;
use serde_json::json;

const DAY: u64 = 24 * 60 * 60;

#[tokio::test(start_paused = true)]
async fn an_expired_token_is_refused_and_then_pruned() {
    let site = Site::new().await;
    site.patch(Kind::OAuthClient, "app", json!({"accessTokenMaxAgeSeconds": 8})).await;
    let tokens = site.tokens("alice", "").await;
    site.pass(7).await;
    let mut holder = site.agent().with_header("authorization", &format!("Bearer {}", tokens.access));
    assert_eq!(holder.get("/oauth/info").await.expect(200)["expires_in"], 1);
    site.pass(1).await;
    assert_eq!(site.user_of(&tokens).await, Err(InvalidToken::Expired));
    holder.get("/oauth/info").await.expect_error(400, "invalid_request", "not valid");
    site.pass(5).await;
    assert_eq!(site.get(Kind::OAuthAccessToken, &object_name(&tokens.access).unwrap()).await, None);
}

#[tokio::test(start_paused = true)]
async fn use_on_one_replica_postpones_the_inactivity_timeout_on_all() {
    let site = Site::new().await;
    site.patch(Kind::OAuthClient, "app", json!({"accessTokenInactivityTimeoutSeconds": 300})).await;
    let idle = site.tokens("alice", "").await;
    let used = site.tokens("alice", "").await;
    let timeout_of = async |tokens: &Tokens| {
        let stored = site.get(Kind::OAuthAccessToken, &object_name(&tokens.access).unwrap()).await;
        json!(stored)["inactivityTimeoutSeconds"].as_i64()
    };
    assert_eq!(timeout_of(&used).await, Some(300));

    site.pass(50).await;
    assert!(site.replicas[0].review(&used.access).await.is_ok());
    site.pass(125).await;
    site.pass(125).await;
    assert_eq!((timeout_of(&used).await, timeout_of(&idle).await), (Some(350), Some(300)));
    assert!(site.replicas[1].review(&used.access).await.is_ok());
    assert_eq!(site.user_of(&idle).await, Err(InvalidToken::TimedOut));
    let mut holder = site.agent().with_header("authorization", &format!("Bearer {}", idle.access));
    holder.get("/oauth/info").await.expect(400);

    site.patch(Kind::OAuthClient, "app", json!({"accessTokenInactivityTimeoutSeconds": 0})).await;
    assert!(site.user_of(&used).await.is_ok());
    site.pass(3600).await;
    assert_eq!(timeout_of(&used).await, None, "turning the timeout off frees a token in use");
    assert!(site.user_of(&used).await.is_ok());
    assert_eq!(site.user_of(&idle).await, Err(InvalidToken::TimedOut));
}

#[tokio::test(start_paused = true)]
async fn a_sessions_access_tokens_last_fifteen_minutes_and_no_refresh_extends_the_session() {
    let mut site = Site::new().await;
    site.bundle.installation.sessions.max_age_seconds = 1000;
    site.publish().await;
    let first = site.tokens("alice", OFFLINE).await;
    site.pass(899).await;
    assert!(site.user_of(&first).await.is_ok());
    site.pass(1).await;
    assert_eq!(site.user_of(&first).await, Err(InvalidToken::Expired));

    let second = site.agent().refresh(&first).await.tokens();
    assert_eq!(second.expires_in, 100);
    site.pass(100).await;
    assert!(site.user_of(&second).await.is_err());
    site.agent().refresh(&second).await.expect_error(400, "invalid_grant", "expired");
}

#[tokio::test(start_paused = true)]
async fn a_session_whose_account_cannot_be_rechecked_lasts_no_longer_than_a_plain_token() {
    let mut site = Site::new().await;
    let keystone = FakeProvider::new(providers::Kind::Passwords);
    keystone.add_account("carol", "carol-password", &[]);
    site.set_fake_provider("keystone", &keystone).await;
    let unchecked = site.tokens("carol", OFFLINE).await;
    let checked = site.tokens("alice", OFFLINE).await;
    site.pass(DAY - 1).await;
    let unchecked = site.agent().refresh(&unchecked).await.tokens();
    site.pass(1).await;
    site.agent().refresh(&unchecked).await.expect_error(400, "invalid_grant", "expired");
    site.agent().refresh(&checked).await.tokens();
}

#[tokio::test(start_paused = true)]
async fn a_password_that_comes_back_revives_no_token() {
    let mut site = Site::new().await;
    let tokens = [site.tokens("alice", "").await, site.tokens("bob", OFFLINE).await];
    site.audit.take();
    site.set_password_file("staff", &[("alice", "another")]).await;
    let mut lines = site.audit.take_summaries();
    lines.sort();
    assert_eq!(lines, ["token_revoked allow account_removed", "token_revoked allow password_changed"]);
    site.set_password_file("staff", &[("alice", "alice-password"), ("bob", "bob-password")]).await;
    for tokens in &tokens {
        assert_eq!(site.user_of(tokens).await, Err(InvalidToken::Unknown));
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_is_absent_pauses_its_tokens_and_loses_none() {
    let mut site = Site::new().await;
    let session = site.tokens("alice", OFFLINE).await;
    site.remove_provider("staff").await;
    assert_eq!(site.user_of(&session).await, Err(InvalidToken::ProviderAbsent));
    site.pass(60).await;
    site.agent().refresh(&session).await.expect_error(503, "temporarily_unavailable", "not configured");
    site.set_password_file("staff", &[("alice", "alice-password")]).await;
    assert!(site.user_of(&session).await.is_ok());
    site.agent().refresh(&session).await.tokens();
}

#[tokio::test(start_paused = true)]
async fn a_token_ends_for_good_with_its_identity_its_user_or_its_client() {
    for (kind, name) in [(Kind::Identity, "staff:alice"), (Kind::User, "alice"), (Kind::OAuthClient, "app")] {
        let site = Site::new().await;
        let session = site.tokens("alice", OFFLINE).await;
        let same_again = json!(site.get(kind, name).await);
        site.delete(kind, name).await;
        site.create(kind, same_again).await;
        assert!(site.user_of(&session).await.is_err(), "{kind:?}");
        site.agent().refresh(&session).await.expect_error(400, "invalid_grant", "the session is over");
        site.pass(70).await;
        assert_eq!(site.count(Kind::OAuthAccessToken), 0, "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_scoped_token_is_refused_until_scopes_are_enforced() {
    let mut site = Site::new().await;
    let scoped = site.tokens("alice", "&scope=user:info").await;
    let full = site.tokens("alice", "").await;
    assert!(site.user_of(&scoped).await.is_ok());
    site.bundle.scopes_enforced = false;
    site.publish().await;
    assert_eq!(site.user_of(&scoped).await, Err(InvalidToken::ScopesUnenforced));
    assert!(site.user_of(&full).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn nothing_is_issued_or_accepted_while_the_built_in_login_is_turned_off() {
    let mut site = Site::new().await;
    let session = site.tokens("alice", OFFLINE).await;
    site.bundle.stood_down = true;
    site.publish().await;
    assert_eq!(site.user_of(&session).await, Err(InvalidToken::StoodDown));
    site.agent().refresh(&session).await.expect_error(400, "access_denied", "turned off");
    site.authorize("alice", "client_id=app&response_type=token").await.expect_error(400, "access_denied", "turned off");
}

#[tokio::test(start_paused = true)]
async fn a_token_in_use_does_not_time_out_while_its_provider_is_absent() {
    let mut site = Site::new().await;
    site.patch(Kind::OAuthClient, "app", json!({"accessTokenInactivityTimeoutSeconds": 300})).await;
    let tokens = site.tokens("alice", "").await;
    site.remove_provider("staff").await;
    for _ in 0..4 {
        site.pass(100).await;
        assert_eq!(site.user_of(&tokens).await, Err(InvalidToken::ProviderAbsent));
    }
    site.set_password_file("staff", &[("alice", "alice-password")]).await;
    assert_eq!(site.user_of(&tokens).await.unwrap(), "alice");
}
