//! The pages, in real Chromium.

use crate::harness::*;
use fantoccini::key::Key;
use serde_json::json;
use std::fs;
use std::process::Child;

/// Returns the running `oc login --web`, and the address that it has asked a browser to open.
pub async fn start_oc_login_web(cluster: &Cluster, shell: &Shell) -> (Child, String) {
    shell.run(r#"printf '#!/bin/sh\necho "$1" > "$HOME/url"\n' > xdg-open; chmod +x xdg-open"#).ok();
    let line = format!("exec timeout {PATIENCE} {} >/dev/null", cluster.login_line("--web"));
    let oc = shell.command(&line).spawn().unwrap();
    let url = || fs::read_to_string(shell.home.path().join("url")).unwrap_or_default();
    eventually("oc opens a browser", async || url().ends_with('\n')).await;
    (oc, url().trim().to_owned())
}

#[tokio::test]
async fn a_token_is_requested_by_keyboard_alone_on_a_desktop_and_a_phone() {
    let cluster = shared();
    // A name that would be markup if it were not escaped.
    let user = "<b>&\"x";
    for browser in [Browser::desktop().await, Browser::phone().await] {
        browser.client.goto(&format!("{}/oauth/token/request", cluster.text("issuer"))).await.unwrap();
        browser.text("#co-login-form").await;
        browser.inspect("login").await;

        browser.log_in(user, "wrong").await;
        assert_eq!(browser.text("[role=alert]").await, "That user name and password do not match.");
        browser.inspect("login-refused").await;
        browser.log_in(user, PASSWORD).await;
        browser.text("button[autofocus]").await;
        browser.inspect("token-offer").await;
        browser.keys("button", &Key::Enter).await;

        let command = browser.text("#command").await;
        assert_eq!(browser.text("strong").await, user);
        browser.inspect("token").await;
        let shell = cluster.shell();
        shell.run(&format!("{command} --certificate-authority={}", cluster.text("ca"))).ok();
        assert_eq!(shell.run("oc whoami").ok(), user);

        browser.client.refresh().await.unwrap();
        assert!(browser.text("[role=alert]").await.contains("already used"));
        browser.inspect("failure").await;
    }
}

#[tokio::test]
async fn oc_login_web_completes_in_the_browser() {
    let cluster = shared();
    let (shell, browser) = (cluster.shell(), Browser::desktop().await);
    let (mut oc, url) = start_oc_login_web(cluster, &shell).await;
    browser.client.goto(&url).await.unwrap();
    browser.log_in("user80", PASSWORD).await;
    assert!(oc.wait().unwrap().success());
    assert_eq!(shell.run("oc whoami").ok(), "user80");
}

#[tokio::test]
async fn consent_can_be_denied_given_in_part_and_is_remembered() {
    let cluster = shared();
    let callback = format!("{}/oauth/token/implicit", cluster.text("issuer"));
    cluster.add_client("dashboard", json!({"grantMethod": "prompt", "redirectURIs": [callback]})).await;
    let browser = Browser::phone().await;
    let begin = async |scopes: &str| {
        let url = format!(
            "{}/oauth/authorize?client_id=dashboard&response_type=token&state=s&scope={scopes}",
            cluster.text("issuer")
        );
        browser.client.goto(&url).await.unwrap();
        browser.log_in("user81", PASSWORD).await;
    };

    begin("user:info+role:view:web").await;
    assert!(browser.text("fieldset").await.contains("role view in namespace web"));
    browser.inspect("consent").await;
    browser.click("[name=deny]").await;
    assert_eq!(parameter(&browser.arrival_at(&callback).await, "error").unwrap(), "access_denied");

    begin("user:info+role:view:web").await;
    browser.click("[value='role:view:web']").await;
    browser.click("[name=approve]").await;
    assert_eq!(parameter(&browser.arrival_at(&callback).await, "scope").unwrap(), "user:info");

    begin("user:info").await;
    assert!(parameter(&browser.arrival_at(&callback).await, "access_token").is_some());
}

#[tokio::test]
async fn several_providers_get_a_chooser_and_a_mapping_fault_gets_advice() {
    let cluster = Cluster::with_accounts("chooser", &[]);
    let provider = |name: &str, method: &str| json!({"name": name, "mappingMethod": method, "type": "HTPasswd", "htpasswd": {"fileData": {"name": "htpasswd"}}});
    let providers = [provider("Staff <b> & Co?", "claim"), provider("Partners", "lookup")];
    cluster
        .patch("/apis/config.openshift.io/v1/oauths/cluster", &json!({"spec": {"identityProviders": providers}}))
        .await
        .expect(200);
    cluster.converge();

    let browser = Browser::phone().await;
    let choose = async |position: usize| {
        browser.client.goto(&format!("{}/oauth/token/request", cluster.text("issuer"))).await.unwrap();
        assert_eq!(browser.text("ul").await, "Staff <b> & Co?\nPartners");
        browser.inspect("chooser").await;
        browser.click(&format!("li:nth-child({position}) a")).await;
        browser.log_in("user0", PASSWORD).await;
    };
    choose(2).await;
    assert!(browser.text("[role=alert]").await.contains("Ask an administrator"));
    choose(1).await;
    assert_eq!(browser.text("button[autofocus]").await, "Display Token");
}
