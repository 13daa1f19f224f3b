//! A client that must ask first.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_identity::InvalidToken;
use serde_json::json;

const PAGE: &str = "/oauth/authorize/approve";
const TWO_SCOPES: &str = "/oauth/authorize?client_id=app&response_type=code&scope=user:info+user:check-access";

async fn site() -> Site {
    let site = Site::new().await;
    site.patch(Kind::OAuthClient, "app", json!({"grantMethod": "prompt"})).await;
    site
}

/// A browser that has logged in, and is looking at the consent page.
async fn asked(site: &Site, user: &str) -> Agent {
    let mut browser = site.agent();
    let to_page = browser.log_in(TWO_SCOPES, user).await;
    assert!(browser.get(&format!("/oauth/{}", to_page.location())).await.text.contains("user:check-access"));
    browser
}

/// Submits the page as `alice`, and returns what the client is then sent.
async fn answer(browser: &mut Agent, fields: &[(&str, &str)]) -> Answer {
    let back = browser.submit(PAGE, &[fields, &[("then", TWO_SCOPES), ("user_name", "alice")]].concat()).await;
    browser.get(back.location()).await
}

#[tokio::test(start_paused = true)]
async fn consent_can_be_denied_or_given_in_part_but_not_widened() {
    let site = site().await;
    let denied = answer(&mut asked(&site, "alice").await, &[("scope", "user:info")]).await;
    assert_eq!(denied.parameter("error"), "access_denied");
    assert!(site.audit.take_summaries().contains(&"consent deny access_denied".to_owned()));

    let ticked = [("approve", ""), ("scope", "user:info"), ("scope", "user:full")];
    let code = answer(&mut asked(&site, "alice").await, &ticked).await.parameter("code");
    assert_eq!(site.agent().exchange(&code).await.expect(200)["scope"], "user:info");
    site.code("alice", "&scope=user:info").await;
    asked(&site, "alice").await;
}

#[tokio::test(start_paused = true)]
async fn consent_cannot_be_forged_or_given_for_someone_else() {
    let site = site().await;
    let form = [("approve", ""), ("scope", "user:info"), ("then", TWO_SCOPES), ("user_name", "alice")];
    asked(&site, "alice").await.post(PAGE, &form).await.expect_error(400, "invalid_request", "another site");
    asked(&site, "bob").await.submit(PAGE, &form).await.expect(302);
    assert_eq!(site.count(Kind::OAuthClientAuthorization), 0);
}

#[tokio::test(start_paused = true)]
async fn withdrawing_consent_ends_its_tokens_and_a_new_client_of_the_same_name_must_ask_again() {
    let site = site().await;
    let all = [("approve", ""), ("scope", "user:info"), ("scope", "user:check-access")];
    let code = answer(&mut asked(&site, "alice").await, &all).await.parameter("code");
    let tokens = site.agent().exchange(&code).await.tokens();
    site.settle().await;
    site.audit.take();
    site.delete(Kind::OAuthClientAuthorization, "alice:app").await;
    assert_eq!(site.audit.take_summaries(), ["token_revoked allow consent_withdrawn"]);
    assert_eq!(site.user_of(&tokens).await, Err(InvalidToken::Unknown));

    answer(&mut asked(&site, "alice").await, &all).await.parameter("code");
    site.delete(Kind::OAuthClient, "app").await;
    site.add_client("app", json!({"grantMethod": "prompt"})).await;
    asked(&site, "alice").await;
}

#[tokio::test(start_paused = true)]
async fn a_code_does_not_outlive_the_consent_that_it_came_from() {
    let site = site().await;
    let ticked = [("approve", ""), ("scope", "user:info")];
    let code = answer(&mut asked(&site, "alice").await, &ticked).await.parameter("code");
    site.delete(Kind::OAuthClientAuthorization, "alice:app").await;
    site.agent_at(1).exchange(&code).await.expect_error(400, "invalid_grant", "consent");
}
