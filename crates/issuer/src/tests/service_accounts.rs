//! A service account as a client. kube-apiserver's part, judging its token, is tested end to end.

use super::harness::*;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use portcullis_api::Kind;
use portcullis_identity::cluster::{ServiceAccount, UserInfo};
use serde_json::json;

const CLIENT: &str = "system:serviceaccount:web:app";
const AUTHORIZE: &str = "/oauth/authorize?client_id=system:serviceaccount:web:app&response_type=code&scope=user:info";

/// Returns a token of the service account, which the cluster accepts.
fn add_service_account(site: &Site, uid: &str) -> String {
    let annotations = [("serviceaccounts.openshift.io/oauth-redirecturi.one".to_owned(), CALLBACK.to_owned())].into();
    let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"sub": CLIENT, "uid": uid}).to_string());
    let token = format!("header.{claims}.signature");
    let mut cluster = site.cluster.state();
    cluster.service_accounts.insert("web/app".to_owned(), ServiceAccount { uid: uid.to_owned(), annotations });
    cluster.tokens.insert(token.clone(), UserInfo { username: CLIENT.into(), uid: uid.into(), ..UserInfo::default() });
    token
}

#[tokio::test(start_paused = true)]
async fn it_needs_consent_and_its_own_token_and_its_grants_end_with_it() {
    let site = Site::new().await;
    let predecessors_token = add_service_account(&site, "first");
    let token = add_service_account(&site, "second");
    let mut browser = site.agent();
    assert!(browser.log_in(AUTHORIZE, "alice").await.location().starts_with("authorize/approve?"));
    let approval = [("approve", ""), ("scope", "user:info"), ("then", AUTHORIZE), ("user_name", "alice")];
    let back = browser.submit("/oauth/authorize/approve", &approval).await;
    let code = browser.get(back.location()).await.parameter("code");

    let exchange = async |secret: &str| {
        let form = [("grant_type", "authorization_code"), ("code", &code)];
        site.agent().with_password(CLIENT, secret).post("/oauth/token", &form).await
    };
    for wrong in ["", &predecessors_token, &token.replace("signature", "forged")] {
        exchange(wrong).await.expect_error(400, "unauthorized_client", "secret is wrong");
    }
    let tokens = exchange(&token).await.tokens();
    site.pass(20).await;
    assert!(site.user_of(&tokens).await.is_ok());

    site.audit.take();
    add_service_account(&site, "third");
    site.pass(10).await;
    assert_eq!(site.audit.take_summaries(), ["token_revoked allow client_removed"]);
    assert_eq!(site.count(Kind::OAuthClientAuthorization), 0);
}

#[tokio::test(start_paused = true)]
async fn it_gets_no_wide_scope_no_device_flow_and_nothing_without_an_address() {
    let site = Site::new().await;
    let token = add_service_account(&site, "first");
    let wide = site.agent().get(&AUTHORIZE.replace("user:info", "user:full")).await;
    assert_eq!(wide.parameter("error"), "access_denied");
    let device = site.agent().with_password(CLIENT, &token).post("/oauth/device/code", &[]).await;
    device.expect_error(400, "unauthorized_client", "cannot use the device flow");

    site.cluster.state().service_accounts.insert("web/bare".to_owned(), ServiceAccount::default());
    site.agent().get(&AUTHORIZE.replace(":app", ":bare")).await.expect_error(400, "server_error", "annotate it");
    site.agent().get(&AUTHORIZE.replace(":app", ":none")).await.expect_error(
        400,
        "unauthorized_client",
        "no OAuthClient",
    );
}
