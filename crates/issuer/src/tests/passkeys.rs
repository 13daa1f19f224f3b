//! Passkeys, as a second factor and alone.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_identity::people;
use portcullis_identity::testing::providers::{self, FakeProvider};
use portcullis_identity::testing::{ISSUER, SoftwarePasskey};
use serde_json::json;

const LOGIN_PAGE: &str = "/passkey?then=%2Foauth%2Fauthorize%3Fclient_id%3Dapp%26response_type%3Dcode";

fn options(page: &Answer) -> String {
    assert!(page.allows_script());
    page.between("data-options=\"", "\"")
}

async fn enrol(site: &Site, user: &str) -> SoftwarePasskey {
    let mut browser = site.agent();
    let page = browser.get(&site.invite(user, false).await).await;
    let (passkey, response) = SoftwarePasskey::create(&options(&page), ISSUER);
    let form =
        [("code", &*page.field("code")), ("passkey_state", &page.field("passkey_state")), ("passkey", &response)];
    assert!(browser.submit("/invitation", &form).await.element("oc-command").ends_with("--web"));
    site.settle().await;
    passkey
}

/// Returns the browser, and the form that it is about to submit.
async fn sign(site: &Site, passkey: &SoftwarePasskey) -> (Agent, [(&'static str, String); 3]) {
    let mut browser = site.agent();
    let page = browser.get(LOGIN_PAGE).await;
    let response = passkey.get(&options(&page));
    (browser, [("then", page.field("then")), ("passkey_state", page.field("passkey_state")), ("passkey", response)])
}

async fn submit(browser: &mut Agent, form: &[(&str, String); 3]) -> Answer {
    browser.submit("/passkey", &form.each_ref().map(|(name, value)| (*name, value.as_str()))).await
}

async fn log_in(site: &Site, passkey: &SoftwarePasskey) -> Answer {
    let (mut browser, form) = sign(site, passkey).await;
    submit(&mut browser, &form).await
}

#[tokio::test(start_paused = true)]
async fn an_issuer_that_cannot_carry_passkeys_says_why_and_offers_totp_without_script() {
    let mut site = Site::new().await;
    for (issuer, why) in [(ISSUER, "certificate that browsers trust"), ("https://192.0.2.1", "IP address")] {
        site.set_spec("issuer", json!(issuer)).await;
        let link = site.invite("alice", false).await;
        let page = site.agent().get(link.trim_start_matches(issuer)).await;
        assert!(page.element("no-passkeys").contains(why) && page.text.contains("<svg") && !page.allows_script());
        site.agent().get(LOGIN_PAGE).await.expect_error(400, "invalid_request", why);
    }
}

#[tokio::test(start_paused = true)]
async fn a_passkey_logs_in_alone_and_its_answer_works_once() {
    let mut site = Site::new().await;
    site.allow_passkeys().await;
    let passkey = enrol(&site, "alice").await;
    let (mut browser, form) = sign(&site, &passkey).await;
    let accepted = submit(&mut browser, &form).await;
    let tokens = site.agent().exchange(&browser.get(accepted.location()).await.parameter("code")).await.tokens();
    let account = site.whoami(&tokens.access).await;
    assert_eq!([&account["user"], &account["amr"]], [&json!("alice"), &json!(["swk", "mfa"])]);

    let writes = site.backend.write_count();
    submit(&mut browser, &form).await.expect(403);
    assert_eq!(
        (site.backend.write_count(), site.last_audit_summary().as_str()),
        (writes, "login deny passkey_refused")
    );
    let (mut browser, form) = sign(&site, &passkey).await;
    site.pass(300).await;
    submit(&mut browser, &form).await.expect(403);
}

#[tokio::test(start_paused = true)]
async fn a_passkey_counts_only_for_its_owner_at_our_origin_and_when_it_was_unlocked() {
    let mut site = Site::new().await;
    site.allow_passkeys().await;
    let mut alices = enrol(&site, "alice").await;
    let mut bobs = enrol(&site, "bob").await;

    let mut browser = site.agent();
    let page = browser.fill_in_form(CODE_FOR_APP, "alice", "alice-password").await;
    for (passkey, status) in [(&bobs, 403), (&alices, 302)] {
        let form = [("passkey_state", &*page.field("passkey_state")), ("passkey", &passkey.get(&options(&page)))];
        browser.answer_second_step(&page, &form).await.expect(status);
    }
    bobs.user_handle = alices.user_handle.clone();
    log_in(&site, &bobs).await.expect(403);
    alices.verifies_user = false;
    log_in(&site, &alices).await.expect(403);
    alices.verifies_user = true;
    alices.origin = "https://login.example.evil.example".to_owned();
    log_in(&site, &alices).await.expect(403);
}

#[tokio::test(start_paused = true)]
async fn a_passkey_alone_works_only_while_the_provider_confirms_the_account() {
    let mut site = Site::new().await;
    site.allow_passkeys().await;
    let [directory, sso] = [providers::Kind::Directory, providers::Kind::Redirects].map(FakeProvider::new);
    directory.add_account("carol", "carol-password", &[]);
    sso.add_account("dave", "", &[]);
    site.set_fake_provider("corp", &directory).await;
    site.set_fake_provider("sso", &sso).await;
    site.code("carol", "").await;
    site.tokens_from("sso", "dave", "").await;
    let [alices, bobs, carols, daves] = [
        enrol(&site, "alice").await,
        enrol(&site, "bob").await,
        enrol(&site, "carol").await,
        enrol(&site, "dave").await,
    ];

    log_in(&site, &carols).await.expect(302);
    directory.state().is_down = true;
    log_in(&site, &carols).await.expect(503);
    directory.state().is_down = false;
    directory.state().accounts.clear();
    site.set_password_file("staff", &[("bob", "bob-password")]).await;
    for passkey in [&alices, &carols, &daves] {
        assert!(log_in(&site, passkey).await.text.contains("cannot vouch for you"));
    }
    people::disable(&site.root(), "bob", "").await.unwrap();
    assert!(log_in(&site, &bobs).await.text.contains("disabled"));
}

#[tokio::test(start_paused = true)]
async fn a_passkey_does_not_log_in_as_a_later_user_of_its_name() {
    let mut site = Site::new().await;
    site.allow_passkeys().await;
    let mut earlier = enrol(&site, "alice").await;
    site.delete(Kind::User, "alice").await;
    site.delete(Kind::Identity, "staff:alice").await;
    site.oc_login("alice", "alice-password").await.expect(401);
    log_in(&site, &earlier).await.expect(403);

    // The later User has a passkey too, so that their handle leads to the state that holds both.
    let mut state = json!(site.get(Kind::UserState, "alice").await);
    people::reset_mfa(&site.root(), "alice", "").await.unwrap();
    let later = enrol(&site, "alice").await;
    let factors = [state["factors"][0].take(), json!(site.get(Kind::UserState, "alice").await)["factors"][0].take()];
    site.patch(Kind::UserState, "alice", json!({"factors": factors})).await;
    earlier.user_handle = later.user_handle.clone();
    log_in(&site, &earlier).await.expect(403);
    log_in(&site, &later).await.expect(302);
}
