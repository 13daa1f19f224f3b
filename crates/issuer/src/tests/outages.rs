//! A replica that is cut off, lags, or is stuck on an old bundle. None of them may guess, or delete.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_identity::review::{ScopeEnforcer, review};
use portcullis_identity::{InvalidToken, Outage};
use portcullis_pki::token::new_token;

#[tokio::test(start_paused = true)]
async fn a_replica_that_is_cut_off_answers_from_memory_for_a_while_and_then_not_at_all() {
    let site = Site::new().await;
    let session = site.tokens("alice", OFFLINE).await;
    let code = site.code("alice", "").await;
    site.settle().await;
    let replica = &site.replicas[0];
    replica.backend.set_down(true);
    site.pass(10).await;
    assert!(replica.review(&session.access).await.is_ok());
    site.agent().exchange(&code).await.expect_error(503, "temporarily_unavailable", "could not be used");

    site.pass(5).await;
    assert!(review(&replica.core, &session.access, ScopeEnforcer::ApiServer).await.is_err());
    let refused = site.agent().refresh(&session).await;
    refused.expect_error(503, "temporarily_unavailable", "not known to be current");
    assert_eq!(refused.headers["retry-after"], "1");

    replica.backend.set_down(false);
    site.pass(1).await;
    site.agent().refresh(&session).await.tokens();
    site.agent().exchange(&code).await.tokens();
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_lags_waits_for_a_new_token_and_never_calls_it_unknown() {
    let site = Site::new().await;
    let lagging = &site.replicas[1];
    lagging.backend.set_lagging(true);
    let tokens = site.tokens("alice", "").await;
    assert!(review(&lagging.core, &tokens.access, ScopeEnforcer::ApiServer).await.is_err());

    let catch_up = async {
        site.pass(1).await;
        lagging.backend.set_lagging(false);
    };
    let (verdict, ()) = tokio::join!(lagging.review(&tokens.access), catch_up);
    assert_eq!(verdict.unwrap().username, "alice");
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_lags_finishes_a_first_login_and_spends_no_code_twice() {
    let site = Site::new().await;
    site.replicas[1].backend.set_lagging(true);
    let [first, second] = [site.code("alice", "").await, site.code("alice", "").await];
    site.agent_at(1).exchange(&first).await.tokens();
    site.agent().exchange(&second).await.tokens();
    site.agent_at(1).exchange(&second).await.expect_error(400, "unauthorized_client", "already used");
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_unknown_tokens_gets_no_answer_rather_than_a_refusal() {
    let site = Site::new().await;
    let replica = &site.replicas[0];
    for _ in 0..100 {
        assert_eq!(replica.review(&new_token().unwrap()).await, Err(InvalidToken::Unknown));
    }
    let outcome = review(&replica.core, &new_token().unwrap(), ScopeEnforcer::ApiServer).await;
    assert!(matches!(outcome, Err(Outage::TooManyLookups)));
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_is_stuck_on_an_old_bundle_deletes_nothing_of_those_who_were_added_since() {
    let mut site = Site::new().await;
    site.replicas[1].is_stuck = true;
    site.set_password_file("staff", &[("carol", "carol-password")]).await;
    let session = site.tokens("carol", OFFLINE).await;
    site.pass(120).await;
    assert_eq!(site.count(Kind::OAuthAccessToken), 1, "it has not even noticed that it is behind");

    site.replicas[1].core.set_settings_are_newest(false);
    site.agent_at(1).refresh(&session).await.expect_error(503, "temporarily_unavailable", "loading new settings");
    site.agent().refresh(&session).await.tokens();
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_has_missed_a_bundle_ends_no_session_at_a_refresh() {
    let mut site = Site::new().await;
    site.replicas[1].is_stuck = true;
    site.set_password_file("staff", &[("carol", "carol-password")]).await;
    let session = site.tokens("carol", OFFLINE).await;
    for seconds in [0, 60] {
        site.pass(seconds).await;
        site.agent_at(1).refresh(&session).await.expect_error(503, "temporarily_unavailable", "loading new settings");
    }
    site.agent().refresh(&session).await.tokens();
}

#[tokio::test(start_paused = true)]
async fn refreshes_of_an_ended_session_cause_only_a_bounded_number_of_reads() {
    let mut site = Site::new().await;
    let session = site.tokens("alice", OFFLINE).await;
    // No sweep can delete the session while the published bundle cannot be read.
    site.cluster.state().bundles_are_unreachable = true;
    site.set_password_file("staff", &[("alice", "another")]).await;
    site.cluster.state().reads_of_published_bundle = 0;
    for _ in 0..200 {
        site.agent().refresh(&session).await.expect_error(400, "invalid_grant", "has been changed");
    }
    site.agent().refresh(&session).await.expect_error(429, "slow_down", "too often");
    assert_eq!(site.cluster.state().reads_of_published_bundle, 200);
}
