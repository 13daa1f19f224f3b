//! Passkeys, with Chromium's virtual authenticator.

use super::{ADMIN, NEW_PASSWORD, Site, form};
use crate::harness::*;
use crate::kubectl_login::terminal::with_portcullis;
use crate::people_commands::authenticator::text_of;
use fantoccini::key::Key;

async fn log_out(site: &Site, browser: &Browser) {
    browser.follow("#logout").await;
    site.open(browser, "").await;
}

#[tokio::test]
async fn a_passkey_from_the_console_is_a_second_factor_and_a_whole_login() {
    let site = Site::take().await;
    let browser = Browser::desktop().await;
    let authenticator = browser.add_authenticator().await;
    site.log_in(&browser, "", "user20", PASSWORD).await;
    let shell = with_portcullis(site.shell());
    site.oc_login(&shell, &format!("-u user20 -p {PASSWORD}")).ok();
    let printed = shell.run("portcullis mfa add passkey").ok();
    browser.client.goto(printed.split_whitespace().last().unwrap()).await.unwrap();
    browser.follow("#add-passkey").await;
    browser.inspect("console-add-passkey").await;
    browser.tab_to("[name=name]").await;
    browser.leave_by(browser.press(&format!("laptop{}", Key::Enter))).await;
    browser.shows("h1", "Added laptop").await;

    // An authenticator makes no second passkey for one person.
    browser.follow("#saved").await;
    browser.follow("#add-passkey").await;
    browser.click("#passkey").await;
    assert!(browser.text("#passkey-error:not([hidden])").await.contains("already has a passkey"));
    browser.inspect("console-add-passkey-refused").await;

    log_out(&site, &browser).await;
    browser.leave_by(browser.log_in("user20", PASSWORD)).await;
    browser.inspect("second-step-passkey").await;
    browser.tab_to("#passkey").await;
    browser.leave_by(browser.press(&Key::Enter)).await;
    browser.shows("#login", "with a password and a passkey").await;

    log_out(&site, &browser).await;
    browser.inspect("login-with-passkeys").await;
    browser.follow("#passkey-login").await;
    browser.set_user_verified(&authenticator, false).await;
    browser.click("#passkey").await;
    browser.text("#passkey-error:not([hidden])").await;
    browser.inspect("passkey-login-refused").await;
    browser.set_user_verified(&authenticator, true).await;
    browser.follow("#passkey").await;
    browser.shows("#login", "with a passkey").await;
    assert_eq!(browser.text("#user").await, "user20");

    // The authenticator keeps a passkey that its owner has removed here.
    browser.submit(&form("remove-factor"), &[]).await;
    log_out(&site, &browser).await;
    browser
        .client
        .goto(&browser.client.current_url().await.unwrap().as_str().replace("/login?", "/passkey?"))
        .await
        .unwrap();
    browser.follow("#passkey").await;
    browser.shows("#error", "not accepted").await;
}

#[tokio::test]
async fn an_invited_person_sets_a_password_and_a_passkey_on_a_phone() {
    let site = Site::take().await;
    let (mut admin, csrf) = site.visitor(ADMIN).await;
    let fields = [("csrf", csrf.as_str()), ("intent", "invite"), ("user", "invitee"), ("provider", "htpasswd")];
    let link = text_of(&admin.post("/console/invite", &fields).await, "link");

    let browser = Browser::phone().await;
    browser.add_authenticator().await;
    browser.client.goto(&link).await.unwrap();
    browser.inspect("invitation").await;
    browser.fill_in("form", &[("password", NEW_PASSWORD), ("password_again", NEW_PASSWORD)]).await;
    browser.follow("#passkey").await;
    assert!(browser.has("#recovery-codes").await, "{}", browser.text("main").await);
    browser.follow("a[href='/console']").await;
    browser.follow("#passkey-login").await;
    browser.follow("#passkey").await;
    assert_eq!(browser.text("#user").await, "invitee");
    assert_eq!(site.attempt_at(0, "invitee", NEW_PASSWORD).await.status, 401, "the password alone is not enough");
}

#[tokio::test]
async fn only_the_page_that_adds_a_passkey_may_run_a_script() {
    let site = Site::take().await;
    let (mut person, csrf) = site.visitor("user21").await;
    for (intent, has_script) in [("offer-passkey", true), ("offer-totp", false)] {
        let page = person.post("/console", &[("csrf", &csrf), ("intent", intent)]).await;
        assert_eq!((page.status, page.header("content-security-policy").contains("script-src")), (200, has_script));
    }
}
