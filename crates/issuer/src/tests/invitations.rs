//! Links that set a password or enrol a factor.

use super::harness::*;
use futures::future::join_all;
use portcullis_api::Kind;
use portcullis_api::account::REMOVE_FACTOR_PATH;
use portcullis_api::people::{InvitationRequest, PersonState};
use portcullis_identity::testing::totp_code;
use portcullis_identity::{InvalidToken, people};
use serde_json::json;

const NEW: &str = "a new and long password";

async fn accept(mut browser: Agent, page: &Answer, more: &[(&str, &str)]) -> Answer {
    let form = [("code", &*page.field("code")), ("password", NEW), ("password_again", NEW)];
    browser.submit("/invitation", &[more, &form].concat()).await
}

async fn open(mut browser: Agent, link: &str) -> (Agent, Answer) {
    let page = browser.get(link).await;
    (browser, page)
}

#[tokio::test(start_paused = true)]
async fn opening_a_link_spends_nothing_and_its_form_works_once() {
    let site = Site::new().await;
    let old_token = site.token("alice", "").await;
    let link = site.invite("alice", true).await;
    assert_eq!(site.review(&old_token).await, Err(InvalidToken::SessionsEnded));
    for password in ["alice-password", ""] {
        site.oc_login("alice", password).await.expect(401);
    }
    assert_eq!(people::show(&site.root(), "alice").await.unwrap().person.state, PersonState::Invited);
    assert!(!json!(site.get(Kind::UserState, "alice").await).to_string().contains(link.split_once('=').unwrap().1));

    let writes = site.backend.write_count();
    let pages = join_all([0, 1].map(|replica| open(site.agent_at(replica), &link))).await;
    assert_eq!(site.backend.write_count(), writes);
    assert_ne!(pages[0].1.element("totp-secret"), pages[1].1.element("totp-secret"));
    let mut answers = join_all(pages.iter().map(|(browser, page)| accept(browser.clone(), page, &[]))).await;
    answers.sort_by_key(|answer| answer.status);
    assert_eq!(answers[0].element("command"), "portcullis login https://cluster.example:6443 --user alice");
    assert!(answers[1].status == 400 && answers[1].text.contains("has been used"));
    site.agent().get(&link).await.expect(400);
    site.oc_login("alice", NEW).await.expect(302);
    site.oc_login("alice", "alice-password").await.expect(401);
}

#[tokio::test(start_paused = true)]
async fn a_refused_form_keeps_the_link_and_the_secret_that_was_scanned() {
    let mut site = Site::new().await;
    site.set_spec("mfa", json!({"required": true})).await;
    let (browser, page) = open(site.agent(), &site.invite("alice", true).await).await;
    let (state, code) = (page.field("totp_state"), totp_code(&page.element("totp-secret"), site.now()));
    for (form, why) in [
        (vec![], "you need a second factor"),
        (vec![("totp", "000000")], "that code is wrong"),
        (vec![("totp", &code), ("password", "differs from the other")], "passwords differ"),
        (vec![("totp", &code), ("password", "short"), ("password_again", "short")], "fewer than 12"),
    ] {
        let again = accept(browser.clone(), &page, &[&form[..], &[("totp_state", &state)]].concat()).await;
        assert!(again.text.contains(why), "{why}: {again:?}");
        assert_eq!(again.element("totp-secret"), page.element("totp-secret"));
    }
    let form = [("totp_state", state.as_str()), ("totp", &code)];
    browser.clone().post("/invitation", &[("code", &page.field("code"))]).await.expect_error(
        400,
        "invalid_request",
        "another site",
    );
    assert_eq!(accept(browser, &page, &form).await.element("recovery-codes").lines().count(), 10);
}

#[tokio::test(start_paused = true)]
async fn a_link_ends_with_its_time_its_successor_a_suspension_or_an_admins_password() {
    let mut site = Site::new().await;
    let is_open = async |site: &Site, link: &str| site.agent().get(link).await.status == 200;
    let replaced = site.invite("alice", true).await;
    let expiring = site.invite("alice", false).await;
    site.pass(3 * 24 * 60 * 60 - 1).await;
    assert!(!is_open(&site, &replaced).await && is_open(&site, &expiring).await);
    site.pass(1).await;
    assert!(!is_open(&site, &expiring).await);

    let suspended = site.invite("alice", false).await;
    people::disable(&site.root(), "alice", "").await.unwrap();
    assert!(people::invite(&site.root(), "alice", &InvitationRequest::default()).await.is_err());
    people::enable(&site.root(), "alice", "").await.unwrap();
    assert!(!is_open(&site, &suspended).await);

    let overtaken = site.invite("alice", false).await;
    site.set_password_file("staff", &[("alice", "set-by-an-admin")]).await;
    assert!(!is_open(&site, &overtaken).await);
    site.oc_login("alice", "set-by-an-admin").await.expect(302);
    for code in ["", "staff:alice"] {
        assert!(!is_open(&site, &format!("/invitation?code={code}")).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_link_gets_nobody_past_a_factor() {
    let site = Site::new().await;
    let (browser, page) = open(site.agent(), &site.invite("alice", false).await).await;
    let app = site.add_totp(&site.token("alice", "").await).await;
    let code = totp_code(&page.element("totp-secret"), site.now());
    let enrolling = [("totp_state", &*page.field("totp_state")), ("totp", &code)];
    accept(browser, &page, &enrolling).await.expect(400);
    let refusal = people::invite(&site.root(), "alice", &InvitationRequest::default()).await.unwrap_err();
    assert!(refusal.to_string().contains("has a factor already"));

    let (browser, page) = open(site.agent(), &site.invite("alice", true).await).await;
    assert!(!page.text.contains("totp-secret"));
    accept(browser.clone(), &page, &enrolling).await.expect(400);
    accept(browser, &page, &[]).await.expect(200);
    site.oc_login("alice", NEW).await.expect(401);
    site.oc_login("alice", &format!("{NEW}{}", site.next_code(&app).await)).await.expect(302);
}

#[tokio::test(start_paused = true)]
async fn a_link_to_enrol_does_not_come_back_when_a_factor_is_removed() {
    let site = Site::new().await;
    let link = site.invite("alice", false).await;
    let token = site.token("alice", "").await;
    site.add_totp(&token).await;
    let id = site.whoami(&token).await["factors"][0]["id"].take();
    site.holding(&token).post(REMOVE_FACTOR_PATH, &[("id", id.as_str().unwrap())]).await.expect(200);
    site.agent().get(&link).await.expect(400);
}
