//! What a person may change of their own account.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::account::*;
use portcullis_identity::InvalidToken;
use portcullis_identity::testing::providers::{self, FakeProvider};
use portcullis_identity::testing::totp_code;
use portcullis_pki::token::{new_token, object_name};
use serde_json::json;
use std::time::Duration;

const NEW: &str = "a new and long password";
const CHANGES: [&str; 4] = [PASSWORD_PATH, TOTP_PATH, REMOVE_FACTOR_PATH, RECOVERY_CODES_PATH];

#[tokio::test(start_paused = true)]
async fn a_chosen_password_ends_every_session_and_counts_until_an_admin_changes_the_line() {
    let mut site = Site::new().await;
    let session = site.tokens("alice", OFFLINE).await;
    let code = site.code("alice", "").await;
    let token = site.token("alice", "").await;
    site.holding(&token).post(PASSWORD_PATH, &[("password", "short")]).await.expect_error(400, "invalid_request", "12");
    site.holding(&token).post(PASSWORD_PATH, &[("password", NEW)]).await.expect(200);
    assert_eq!(site.review(&token).await, Err(InvalidToken::SessionsEnded));
    site.agent().refresh(&session).await.expect(400);
    site.agent().exchange(&code).await.expect(400);
    site.oc_login_at(1, "alice", NEW).await.expect(302);

    site.delete(Kind::User, "alice").await;
    site.delete(Kind::Identity, "staff:alice").await;
    site.oc_login("alice", "alice-password").await.expect(401);
    site.oc_login("alice", NEW).await.expect(302);
    site.set_password_file("staff", &[("alice", "set-by-an-admin")]).await;
    site.oc_login("alice", NEW).await.expect(401);
    site.oc_login("alice", "set-by-an-admin").await.expect(302);
}

#[tokio::test(start_paused = true)]
async fn a_password_of_the_greatest_length_still_needs_its_code() {
    let site = Site::new().await;
    let longest = "ab".repeat(36);
    site.holding(&site.token("alice", "").await).post(PASSWORD_PATH, &[("password", &longest)]).await.expect(200);
    let app = site.enrol("alice").await;
    for rest in ["", "000000", "x"] {
        site.oc_login("alice", &format!("{longest}{rest}")).await.expect(401);
    }
    site.oc_login("alice", &format!("{longest}{}", site.next_code(&app).await)).await.expect(302);
}

#[tokio::test(start_paused = true)]
async fn a_change_needs_a_fresh_login_of_our_own_clients_with_the_factor() {
    let site = Site::new().await;
    let stale = site.token("alice", "").await;
    site.pass(300).await;
    let of_an_app = site.tokens("alice", "").await.access;
    let scoped = site.tokens("alice", "&scope=user:info").await.access;
    let made_by_an_admin = new_token().unwrap();
    let mut copy = json!(site.get(Kind::OAuthAccessToken, &object_name(&stale).unwrap()).await);
    json_patch::merge(
        &mut copy,
        &json!({"metadata": {"name": object_name(&made_by_an_admin)}, "source": null, "authTime": null}),
    );
    let mut copy = portcullis_api::Object::decode(Kind::OAuthAccessToken, copy).unwrap();
    copy.bind_to_client(&site.get(Kind::OAuthClient, "openshift-challenging-client").await.unwrap().meta().uid);
    site.records.create(copy).await.unwrap();
    let from_before_the_factor = site.token("alice", "").await;
    let offer = site.holding(&from_before_the_factor).post(TOTP_PATH, &[]).await.expect(200);
    site.enrol("alice").await;

    for (token, status, code) in [
        (&stale, 403, "login_required"),
        (&from_before_the_factor, 403, "login_required"),
        (&made_by_an_admin, 403, "login_required"),
        (&of_an_app, 403, "access_denied"),
        (&scoped, 403, "insufficient_scope"),
        (&"sha256~unknown".to_owned(), 401, "invalid_token"),
    ] {
        for path in CHANGES {
            site.holding(token).post(path, &[("password", NEW), ("id", "x")]).await.expect_error(status, code, "");
        }
    }
    let code = totp_code(offer["secret"].as_str().unwrap(), site.now());
    let form = [("state", offer["state"].as_str().unwrap()), ("code", &code)];
    site.holding(&from_before_the_factor).post(TOTP_CONFIRM_PATH, &form).await.expect_error(403, "login_required", "");
    site.holding(&site.token("bob", "").await).post(TOTP_CONFIRM_PATH, &form).await.expect_error(
        400,
        "invalid_request",
        "",
    );
}

#[tokio::test(start_paused = true)]
async fn a_factor_is_stored_only_once_and_only_when_a_code_confirms_it() {
    let site = Site::new().await;
    let token = site.token("alice", "").await;
    let offer = site.holding(&token).post(TOTP_PATH, &[]).await.expect(200);
    assert!(offer["uri"].as_str().unwrap().starts_with("otpauth://totp/login.example:alice?"), "{offer}");
    let confirm = async |code: &str| {
        let form = [("state", offer["state"].as_str().unwrap()), ("code", code), ("name", "my\nphone")];
        site.holding(&token).post(TOTP_CONFIRM_PATH, &form).await
    };
    confirm("000000").await.expect_error(403, "access_denied", "wrong");
    assert_eq!(site.count(Kind::UserState), 0);
    site.pass(600).await;
    let code = totp_code(offer["secret"].as_str().unwrap(), site.now());
    assert_eq!(confirm(&code).await.expect(200)["factor"]["name"], "my phone");
    confirm(&code).await.expect_error(409, "invalid_request", "added already");
    assert_eq!(site.whoami(&token).await["methods"], json!(["basic", "totp"]));
}

#[tokio::test(start_paused = true)]
async fn the_last_factor_can_go_unless_one_is_required_and_takes_its_recovery_codes_along() {
    let mut site = Site::new().await;
    let token = site.token("alice", "").await;
    let app = site.add_totp(&token).await;
    for _ in 0..2 {
        assert!(site.add_totp(&token).await.recovery_codes.is_empty());
    }
    let offer = site.holding(&token).post(TOTP_PATH, &[]).await.expect(200);
    let fourth = [
        ("state", offer["state"].as_str().unwrap()),
        ("code", &totp_code(offer["secret"].as_str().unwrap(), site.now())),
    ];
    site.holding(&token).post(TOTP_CONFIRM_PATH, &fourth).await.expect_error(409, "invalid_request", "remove one");
    site.holding(&token).post(RECOVERY_CODES_PATH, &[]).await.expect(200);
    site.oc_login("alice", &format!("alice-password{}", app.recovery_codes[0])).await.expect(401);

    site.set_spec("mfa", json!({"required": true})).await;
    let factors = site.whoami(&token).await["factors"].take();
    let remove = async |site: &Site, position: usize| {
        site.holding(&token).post(REMOVE_FACTOR_PATH, &[("id", factors[position]["id"].as_str().unwrap())]).await
    };
    for (position, status) in [(0, 200), (0, 404), (1, 200), (2, 409)] {
        remove(&site, position).await.expect(status);
    }
    site.set_spec("mfa", json!({})).await;
    remove(&site, 2).await.expect(200);
    assert_eq!(site.whoami(&site.token("alice", "").await).await["recoveryCodes"], 0);
}

#[tokio::test(start_paused = true)]
async fn a_password_that_a_provider_keeps_cannot_be_changed_here() {
    let mut site = Site::new().await;
    let directory = FakeProvider::new(providers::Kind::Directory);
    directory.add_account("carol", "carol-password", &[]);
    site.set_fake_provider("corp", &directory).await;
    let answer = site.holding(&site.token("carol", "").await).post(PASSWORD_PATH, &[("password", NEW)]).await;
    answer.expect_error(409, "invalid_request", "at your identity provider");
}

#[tokio::test(start_paused = true)]
async fn a_device_that_was_approved_cannot_change_the_account() {
    let site = Site::new().await;
    site.add_client("portcullis-cli", json!({})).await;
    let started = site.agent().post_as("portcullis-cli", "/oauth/device/code", &[]).await.expect(200);
    let page = format!("/oauth/authorize?user_code={}", started["user_code"].as_str().unwrap());
    let mut browser = site.agent();
    browser.log_in(&page, "alice").await.expect(200);
    browser.submit(&page, &[("user_name", "alice"), ("approve", "")]).await.expect(200);
    let poll = [("grant_type", crate::device::GRANT_TYPE), ("device_code", started["device_code"].as_str().unwrap())];
    let token = site.agent().post_as("portcullis-cli", "/oauth/token", &poll).await.tokens().access;
    assert_eq!(site.whoami(&token).await["methods"], json!(["form", "device"]));
    site.holding(&token).post(TOTP_PATH, &[]).await.expect_error(403, "login_required", "device code");
}

#[tokio::test(start_paused = true)]
async fn a_change_is_audited_even_if_its_client_hangs_up_after_the_write() {
    let site = Site::new().await;
    let token = site.token("alice", "").await;
    site.add_totp(&token).await;
    site.audit.take();
    // The handler then waits for its write to reach the index.
    site.replicas[0].backend.set_lagging(true);
    let mut client = site.holding(&token);
    assert!(tokio::time::timeout(Duration::from_millis(100), client.post(RECOVERY_CODES_PATH, &[])).await.is_err());
    site.pass(5).await;
    assert_eq!(site.audit.take_summaries(), ["recovery_codes_replaced allow"]);
}
