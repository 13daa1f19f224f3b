//! OpenID, against Django OAuth Toolkit.

use super::issuer::openid_provider;
use super::peer::{announced, folder, python};
use super::stage::{CLIENT_SECRET, Stage};
use crate::harness::*;
use portcullis_pki::signing::Signer;
use serde_json::json;

#[tokio::test]
async fn a_real_openid_provider_logs_in_through_chromium() {
    let (stage, folder) = (Stage::take().await, folder("django"));
    std::fs::write(folder.join("signing.key"), Signer::generate().unwrap()).unwrap();
    let callback = format!("{}/oauth2callback/django", stage.text("issuer"));
    let mut django = python(&folder, "django_issuer", &[PASSWORD, CLIENT_SECRET, &callback]);
    let browser = Browser::desktop().await;
    let url = announced(&mut django, "serving at ").await + "/o";
    let provider = |name, client| openid_provider(name, &url).replace("cluster", client).replace("prompt: login, ", "");
    stage.configure(&(provider("django-cli", "passwords") + &provider("django", "browsers")), json!({})).await;

    browser.client.goto(&format!("{}/oauth/token/request", stage.text("issuer"))).await.unwrap();
    browser.click("a[href$='idp=django']").await;
    browser.arrival_at(url.trim_end_matches("/o")).await;
    browser.log_in("dana", PASSWORD).await;
    browser.click("button[autofocus]").await;
    let (command, shell) = (browser.text("#command").await, stage.shell());
    shell.run(&format!("{command} --certificate-authority={}", stage.text("ca"))).ok();
    let whoami = shell.run("oc auth whoami").ok();
    assert!(whoami.contains("dana") && whoami.contains("django-ops django-staff"), "{whoami}");
    let details = json!({"name": "Dana Test", "email": "dana@example.com", "preferred_username": "dana"});
    assert_eq!(stage.identity("django:1").await, (json!("dana"), details));

    // Django remembers the browser, and rotates its refresh token at each use.
    browser.client.goto(&format!("{url}/.well-known/jwks.json")).await.unwrap();
    let cookie = browser.client.get_named_cookie("sessionid").await.unwrap().stripped().to_string();
    let session = stage.session(stage.browse_with("django", &cookie, |_| ()).await).await;
    let session = stage.renewed(&stage.renewed(&session).await).await;
    assert_eq!(session.groups, ["django-ops", "django-staff"]);
    let in_django = |sql: &str| {
        let script = "import sqlite3, sys; sqlite3.connect('django.db').executescript(sys.argv[1])";
        run(std::process::Command::new("/usr/bin/python3").args(["-c", script, sql]).current_dir(&folder), "").ok()
    };
    in_django("update auth_group set name = 'django-dev' where name = 'django-ops'");
    let session = stage.renewed(&session).await;
    assert_eq!(session.groups, ["django-dev", "django-staff"]);
    in_django("delete from oauth2_provider_refreshtoken");
    stage.ends_at_refresh(&session).await;

    // It checks the password before the client's right to the grant, and that grant returns no ID token.
    stage.password("django", "dana", PASSWORD).await.says(401, "does not let this cluster use a password");
    assert_eq!(stage.log_in("", "user3").await.user, "user3");
    stage.password("django-cli", "dana", "wrong").await.asks_again();
    stage
        .password("django-cli", "dana", PASSWORD)
        .await
        .says(401, "returned no id_token; log in with `oc login --web`");
    // Without a choice, the password goes only to the provider that holds her Identity.
    stage.oc_whoami("dana").fails_with("does not let this cluster use a password; log in with `oc login --web`");
    stage.leaks_no_secret();
}
