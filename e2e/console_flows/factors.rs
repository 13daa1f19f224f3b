//! A person looks after their own authenticator app, recovery codes and password.

use super::{ADMIN, MARKUP, NEW_PASSWORD, Site, form};
use crate::harness::*;
use crate::people_commands::authenticator::totp_code;
use fantoccini::key::Key;
use serde_json::json;
use std::process::Command;

async fn give_code(browser: &Browser, code: &str) {
    browser.leave_by(browser.keys("#code", &format!("{code}{}", Key::Enter))).await;
}

#[tokio::test]
async fn a_person_adds_an_app_and_changes_their_password_on_a_phone() {
    let site = Site::take().await;
    let (browser, user) = (Browser::phone().await, "user10");
    site.log_in(&browser, "", user, PASSWORD).await;
    browser.follow("#add-totp").await;
    let secret = browser.text("#totp-secret").await;
    let picture = browser.inspect("console-add-totp").await;
    let scanned = run(Command::new("zbarimg").args(["--quiet", "--raw", "--nodbus"]).arg(picture), "").ok();
    assert!(
        scanned.starts_with("otpauth://totp/") && parameter(&scanned, "secret") == Some(secret.clone()),
        "{scanned}"
    );
    browser.submit(&form("add-totp"), &[("code", &totp_code(&secret, 600)), ("name", MARKUP)]).await;
    browser.shows("#refusal", "that code is wrong").await;
    assert_eq!(browser.text("#totp-secret").await, secret);
    browser.submit(&form("add-totp"), &[("code", &totp_code(&secret, 0))]).await;
    let first_codes = browser.text("#recovery-codes").await;
    browser.inspect("console-recovery-codes").await;
    browser.follow("#saved").await;
    browser.shows("#factors", MARKUP).await;
    browser.submit(&form("recovery-codes"), &[]).await;
    let codes = browser.text("#recovery-codes").await;

    browser.follow("#saved").await;
    browser.submit(&form("password"), &[("password", NEW_PASSWORD), ("again", PASSWORD)]).await;
    browser.shows("#refusal", "differ").await;
    assert!(!browser.client.source().await.unwrap().contains(NEW_PASSWORD));
    browser.inspect("console-password-refused").await;
    browser.submit(&form("password"), &[("password", NEW_PASSWORD), ("again", NEW_PASSWORD)]).await;
    browser.follow("#log-in-again").await;
    browser.leave_by(browser.log_in(user, NEW_PASSWORD)).await;
    give_code(&browser, first_codes.lines().next().unwrap()).await;
    browser.shows("#error", "wrong").await;
    browser.inspect("second-step-refused").await;
    give_code(&browser, codes.lines().next().unwrap()).await;
    browser.shows("#login", "a password and a recovery code").await;
    browser.shows("#events", "password changed").await;
    browser.inspect("console-with-factor").await;
    browser.submit(&form("remove-factor"), &[]).await;
    browser.shows("#factors", "You have no second factor").await;
}

#[tokio::test]
async fn an_admin_cannot_require_a_factor_that_they_lack_and_can_let_others_enrol() {
    let site = Site::take().await;
    site.add_group("careful", &["user12"]).await;
    site.add_group("admins", &[ADMIN]).await;
    let admin = Browser::desktop().await;
    site.log_in(&admin, "/settings", ADMIN, PASSWORD).await;
    admin.submit(&form("mfa"), &[("groups", "careful\nadmins")]).await;
    admin.shows("#refusal", "would lock you out").await;
    admin.click("[name=required]").await;
    admin.submit(&form("mfa"), &[("groups", "careful")]).await;
    admin.shows("#refusal", "add one under My access").await;
    assert_eq!(site.get(INSTALLATION).await.expect(200)["spec"]["mfa"], json!(null));
    admin.click("[name=required]").await;
    admin.submit(&form("mfa"), &[]).await;
    admin.shows("#mfa", "Members of careful").await;
    admin.fill_in(&form("requests"), &[]).await;
    admin.click("[name=requests]").await;
    admin.submit(&form("requests"), &[]).await;
    admin.shows("#requests", "Requests are logged").await;
    site.open(&admin, "/audit?search=settings_changed").await;
    admin.shows("#events", "members of careful need a second factor").await;

    site.open(&admin, "/user?name=user12").await;
    admin.shows("h1", "needs factor").await;
    admin.submit(&form("enrol"), &[]).await;
    let (link, person) = (admin.text("#link").await, Browser::phone().await);
    person.client.goto(&link).await.unwrap();
    person.inspect("invitation-to-enrol").await;
    person.submit("form", &[("totp", &totp_code(&person.text("#totp-secret").await, 0))]).await;
    person.shows("h1", "ready").await;
    person.inspect("invitation-done").await;
    person.client.goto(&link).await.unwrap();
    person.shows("h1", "does not work").await;

    admin.follow("#to-person").await;
    admin.shows("#facts", "totp").await;
    admin.submit(&form("reset-mfa"), &[("reason", "a lost phone")]).await;
    assert_ne!(admin.text("#link").await, link);
}

#[tokio::test]
async fn an_old_login_is_asked_to_log_in_again_and_comes_back() {
    let site = Site::take().await;
    let (browser, other_browser) = (Browser::desktop().await, Browser::phone().await);
    for browser in [&browser, &other_browser] {
        site.log_in(browser, "", "user13", PASSWORD).await;
    }
    // Once the person has a factor, a login without it is no longer proof enough.
    other_browser.follow("#add-totp").await;
    let secret = other_browser.text("#totp-secret").await;
    other_browser.submit(&form("add-totp"), &[("code", &totp_code(&secret, 0))]).await;
    other_browser.text("#recovery-codes").await;

    browser.follow("#add-totp").await;
    browser.shows("#refusal", "Log in again").await;
    assert!(!browser.has("#add-totp, [data-form=remove-factor], [data-form=password]").await);
    browser.inspect("console-stale").await;
    browser.follow("#log-in-again").await;
    browser.leave_by(browser.log_in("user13", PASSWORD)).await;
    give_code(&browser, &totp_code(&secret, 30)).await;
    browser.shows("#login", "a password and an authenticator app").await;
    assert!(browser.has("#add-totp").await);
    browser.inspect("console-with-factor").await;
    assert_eq!(site.names(&format!("{OAUTH_API}/oauthaccesstokens?fieldSelector=userName=user13")).await.len(), 2);
}
