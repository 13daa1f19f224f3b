//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use super::harness::*;
use portcullis_api::account::{TOTP_CONFIRM_PATH, TOTP_PATH};
use portcullis_api::people::NewGrant;
use portcullis_api::token_exchange::ACCESS_TOKEN;
use portcullis_identity::testing::providers::{FakeProvider, Kind};
use portcullis_identity::testing::totp_code;
use portcullis_identity::{Caller, access};
use serde_json::json;

#[tokio::test(start_paused = true)]
async fn the_largest_request_passes_through_a_form_or_a_provider_and_can_be_refreshed() {
    let mut site = Site::new().await;
    let provider = FakeProvider::new(Kind::Redirects);
    provider.add_account("carol", "", &[]);
    site.set_fake_provider("sso", &provider).await;
    let scopes: String = (0..31).map(|number| format!("+role:{number:r>249}:n")).collect();
    let redirect_uri = format!("{:a<2048}", format!("{CALLBACK}/"));
    let more = format!("&scope=offline_access{scopes}&redirect_uri={redirect_uri}&nonce={}", "n".repeat(512));

    let by_form = site.agent().log_in(&format!("{CODE_FOR_APP}&idp=staff{more}"), "alice").await;
    let mut browser = site.agent();
    let returned = site.return_from(&mut browser, "sso", "carol", &more).await;
    assert!(browser.cookies.iter().all(|(name, value)| name.len() + value.len() <= 4096));
    for answer in [by_form, browser.get(returned.location()).await] {
        let code = answer.parameter("code");
        let form = [("grant_type", "authorization_code"), ("code", &code), ("redirect_uri", &redirect_uri)];
        let tokens = site.agent().post_as("app", "/oauth/token", &form).await.tokens();
        site.settle().await;
        site.user_of(&site.agent().refresh(&tokens).await.tokens()).await.unwrap();
    }
    let too_many = site.authorize("alice", &format!("client_id=app&response_type=code{OFFLINE}{scopes}")).await;
    assert_eq!(too_many.parameter("error"), "invalid_scope");
}

#[tokio::test(start_paused = true)]
async fn a_child_tokens_namespaces_and_lifetime() {
    let site = Site::new().await;
    let parent = site.session("alice").await.access;
    for (namespaces, seconds, status) in [(30, "86400", 200), (31, "86400", 400), (30, "86401", 400)] {
        let scope: String = (0..namespaces).map(|number| format!("role:view:n{number} ")).collect();
        site.token_exchange(ACCESS_TOKEN, &parent, &[("scope", &scope), ("expires_in", seconds)]).await.expect(status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_factors_name() {
    let site = Site::new().await;
    let mut alice = site.holding(&site.token("alice", "").await);
    let offer = alice.post(TOTP_PATH, &[]).await.expect(200);
    let (state, code) = (offer["state"].as_str().unwrap(), totp_code(offer["secret"].as_str().unwrap(), site.now()));
    for (characters, status) in [(61, 400), (60, 200)] {
        let form = [("state", state), ("code", &code), ("name", &"é".repeat(characters))];
        alice.post(TOTP_CONFIRM_PATH, &form).await.expect(status);
    }
}

#[tokio::test(start_paused = true)]
async fn grants_and_requests_of_one_person() {
    const NINETY_DAYS: i64 = 90 * 24 * 60 * 60;
    let mut site = Site::new().await;
    let policy = |group| json!({"group": group, "requesters": ["staff"], "approvers": ["leads"], "maxDuration": "1h"});
    site.set_spec("access", json!({"policies": [policy("a"), policy("b")]})).await;
    site.add_group("staff", &["alice"]).await;
    let (root, alice) = (site.root(), site.caller(&site.token("alice", "").await).await);
    let create = async |caller: &Caller, user: &str, group: &str, seconds| {
        let new = NewGrant { user: user.to_owned(), group: group.to_owned(), seconds, reason: "a test".to_owned() };
        access::create(caller, &new).await.map(drop).map_err(|refusal| refusal.to_string())
    };
    assert!(create(&root, "alice", "c", NINETY_DAYS + 1).await.unwrap_err().contains("90 days"));
    for _ in 0..99 {
        create(&root, "alice", "c", NINETY_DAYS).await.unwrap();
    }
    create(&alice, "", "a", 60).await.unwrap();
    assert!(create(&alice, "", "b", 60).await.unwrap_err().contains("100 grants"));
    for _ in 100..200 {
        create(&root, "alice", "c", 60).await.unwrap();
    }
    assert!(create(&root, "alice", "c", 60).await.unwrap_err().contains("200 grants"));
}
