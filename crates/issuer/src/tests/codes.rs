//! The authorization code grant and the implicit grant.

use super::harness::*;
use futures::future::join_all;
use portcullis_api::Kind;
use portcullis_identity::InvalidToken;
use portcullis_pki::token::{new_token, object_name, sha256_base64url};
use serde_json::json;

const VERIFIER: &str = "a-code-verifier-that-is-forty-three-letters-long";

#[tokio::test(start_paused = true)]
async fn a_returning_login_is_one_write_and_two_audit_lines() {
    let site = Site::new().await;
    site.tokens("alice", "").await;
    site.audit.take();
    let writes = site.backend.write_count();

    let code = site.code("alice", "").await;
    assert_eq!(site.backend.write_count(), writes);
    let tokens = site.agent_at(1).exchange(&code).await.tokens();
    assert_eq!(site.backend.write_count(), writes + 1);
    assert_eq!(site.audit.take_summaries(), ["login allow", "token_issued allow"]);
    assert_eq!(site.user_of(&tokens).await.unwrap(), "alice");
}

#[tokio::test(start_paused = true)]
async fn a_code_lasts_five_minutes() {
    let site = Site::new().await;
    let codes = [site.code("alice", "").await, site.code("alice", "").await];
    site.pass(299).await;
    site.agent().exchange(&codes[0]).await.tokens();
    site.pass(1).await;
    site.agent().exchange(&codes[1]).await.expect_error(400, "unauthorized_client", "expired");
}

#[tokio::test(start_paused = true)]
async fn of_racing_exchanges_at_two_replicas_one_wins() {
    let site = Site::new().await;
    let code = site.code("alice", "").await;
    let answers = join_all((0..20).map(async |number| site.agent_at(number % 2).exchange(&code).await)).await;
    assert_eq!(answers.iter().filter(|answer| answer.status == 200).count(), 1);
    for answer in answers.iter().filter(|answer| answer.status != 200) {
        answer.expect_error(400, "unauthorized_client", "already used");
    }
}

#[tokio::test(start_paused = true)]
async fn a_code_stays_spent_after_its_token_is_deleted_until_it_expires() {
    let site = Site::new().await;
    let code = site.code("alice", "").await;
    let tokens = site.agent().exchange(&code).await.tokens();
    let name = object_name(&tokens.access).unwrap();
    site.delete(Kind::OAuthAccessToken, &name).await;
    for _ in 0..10 {
        site.agent_at(1).exchange(&code).await.expect_error(400, "unauthorized_client", "already used");
        assert_eq!(site.user_of(&tokens).await, Err(InvalidToken::Unknown));
        site.pass(50).await;
    }
    assert!(!site.replicas[0].core.store.index().unwrap().is_tombstone(&name), "its record should have been pruned");
}

#[tokio::test(start_paused = true)]
async fn a_refused_exchange_names_its_fault_and_does_not_spend_the_code() {
    let site = Site::new().await;
    site.add_client("other", json!({})).await;
    let challenge = sha256_base64url(VERIFIER.as_bytes());
    let code = site.code("alice", &format!("&code_challenge={challenge}&code_challenge_method=S256")).await;
    let good = [
        ("grant_type", "authorization_code"),
        ("code", code.as_str()),
        ("client_id", "app"),
        ("client_secret", SECRET),
        ("redirect_uri", CALLBACK),
        ("code_verifier", VERIFIER),
    ];
    for (name, value, error, words) in [
        ("grant_type", "password", "access_denied", "not allowed"),
        ("grant_type", "client_credentials", "access_denied", "not allowed"),
        ("grant_type", "magic", "unsupported_grant_type", "grant_type must be"),
        ("code", "", "invalid_grant", "code is missing"),
        ("code", &code.replacen('~', "~A", 1), "unauthorized_client", "unknown"),
        ("client_id", "", "invalid_request", "must be named"),
        ("client_id", "nobody", "unauthorized_client", "unknown or its secret is wrong"),
        ("client_id", "other", "invalid_grant", "another client"),
        ("client_secret", "", "unauthorized_client", "unknown or its secret is wrong"),
        ("redirect_uri", &format!("{CALLBACK}/deeper"), "invalid_request", "redirect_uri differs"),
        ("code_verifier", "", "invalid_request", "code_verifier is missing"),
        ("code_verifier", &challenge, "invalid_grant", "does not match"),
    ] {
        let form = good.map(|field| if field.0 == name { (name, value) } else { field });
        site.agent().post("/oauth/token", &form).await.expect_error(400, error, words);
    }
    let repeated = [&good[..], &[("code", "another")]].concat();
    site.agent().post("/oauth/token", &repeated).await.expect_error(400, "invalid_request", "more than once");
    let mut two_names = site.agent().with_password("other", SECRET);
    two_names.post("/oauth/token", &good).await.expect_error(400, "invalid_request", "client_id differs");

    site.agent().post("/oauth/token", &good).await.tokens();
}

#[tokio::test(start_paused = true)]
async fn a_challenge_cannot_be_stripped_from_a_request() {
    let site = Site::new().await;
    let form =
        [("grant_type", "authorization_code"), ("code", &site.code("alice", "").await), ("code_verifier", VERIFIER)];
    site.agent().post_as("app", "/oauth/token", &form).await.expect_error(400, "invalid_grant", "does not match");
}

#[tokio::test(start_paused = true)]
async fn a_code_ends_with_its_password_its_user_its_client_and_its_scopes() {
    let mut site = Site::new().await;
    let code = site.code("alice", "").await;
    site.set_password_file("staff", &[("alice", "another"), ("bob", "bob-password")]).await;
    site.agent().exchange(&code).await.expect_error(400, "invalid_grant", "no longer exists");

    let code = site.code("bob", "").await;
    site.patch(Kind::OAuthClient, "app", json!({"scopeRestrictions": [{"literals": ["user:info"]}]})).await;
    site.agent().exchange(&code).await.expect_error(400, "invalid_grant", "no longer have");
    site.delete(Kind::OAuthClient, "app").await;
    site.add_client("app", json!({})).await;
    site.agent().exchange(&code).await.expect_error(400, "invalid_grant", "another client");

    let code = site.code("bob", "").await;
    site.delete(Kind::User, "bob").await;
    site.agent().exchange(&code).await.expect_error(400, "invalid_grant", "no longer exists");
    assert_eq!(site.count(Kind::OAuthAccessToken), 0);
}

#[tokio::test(start_paused = true)]
async fn a_code_made_through_the_api_is_exchanged_once_and_only_in_time() {
    let site = Site::new().await;
    let user = site.create(Kind::User, json!({"metadata": {"name": "robot"}})).await;
    let codes = [new_token().unwrap(), new_token().unwrap()];
    for code in &codes {
        let mut stored = json!({"metadata": {"name": object_name(code)}, "clientName": "app", "expiresIn": 60});
        json_patch::merge(
            &mut stored,
            &json!({"userName": "robot", "userUID": user.meta().uid, "scopes": ["user:full"]}),
        );
        site.create(Kind::OAuthAuthorizeToken, stored).await;
    }
    let answers = join_all([0, 1].map(async |replica| site.agent_at(replica).exchange(&codes[0]).await.status)).await;
    assert!(answers == [200, 400] || answers == [400, 200], "{answers:?}");
    site.pass(60).await;
    site.agent().exchange(&codes[1]).await.expect_error(400, "unauthorized_client", "expired");
}

#[tokio::test(start_paused = true)]
async fn the_implicit_grant_gives_a_token_in_the_fragment_and_never_a_session() {
    let site = Site::new().await;
    let answer = site.authorize("alice", &format!("client_id=app&response_type=token&state=s{OFFLINE}")).await;
    assert!(answer.location().starts_with(&format!("{CALLBACK}#")) && !answer.location().contains("refresh"));
    assert_eq!([answer.parameter("scope"), answer.parameter("state")], ["user:full", "s"]);
    assert_eq!(site.review(&answer.parameter("access_token")).await.unwrap().username, "alice");
}

#[tokio::test(start_paused = true)]
async fn a_bad_client_or_address_is_never_redirected_to() {
    let site = Site::new().await;
    for (query, error, words) in [
        ("response_type=code", "server_error", "client_id is missing"),
        ("client_id=nobody", "unauthorized_client", "no OAuthClient"),
        ("client_id=app&client_id=app", "invalid_request", "more than once"),
        ("client_id=app&redirect_uri=https://elsewhere.example/callback", "invalid_request", "redirect_uri"),
        ("client_id=app&response_type=code&idp=nowhere", "invalid_request", "idp names no"),
    ] {
        site.authorize("alice", query).await.expect_error(400, error, words);
    }
    assert_eq!(site.count(Kind::User), 0);
}

#[tokio::test(start_paused = true)]
async fn other_errors_go_to_the_client_with_its_state_and_are_audited() {
    let site = Site::new().await;
    site.add_client("narrow", json!({"scopeRestrictions": [{"literals": ["user:info"]}]})).await;
    for (query, error) in [
        ("client_id=app&response_type=id_token", "unsupported_response_type"),
        ("client_id=app&response_type=code&code_challenge=short", "invalid_request"),
        (&format!("client_id=app&response_type=code&nonce={}", "n".repeat(513)), "invalid_request"),
        ("client_id=app&response_type=code&scope=everything", "invalid_scope"),
        ("client_id=app&response_type=code&scope=openid&prompt=none", "login_required"),
        ("client_id=narrow&response_type=code&scope=user:full", "access_denied"),
    ] {
        let answer = site.authorize("alice", &format!("{query}&state=s")).await;
        assert_eq!([answer.parameter("error"), answer.parameter("state")], [error, "s"]);
        assert_eq!(site.audit.take_summaries(), [format!("request deny {error}")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_is_too_large_or_not_a_form_is_refused() {
    let site = Site::new().await;
    let large = "x".repeat(33 * 1024);
    site.agent().post("/oauth/token", &[("code", &large)]).await.expect_error(413, "invalid_request", "larger than");
    let mut sends_json = site.agent().with_header("content-type", "application/json");
    sends_json.post("/oauth/token", &[("code", "x")]).await.expect_error(400, "invalid_request", "must be application");
}
