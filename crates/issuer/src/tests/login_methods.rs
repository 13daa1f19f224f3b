//! Every method of logging in goes through the one login state machine.

use super::harness::*;
use futures::future::join_all;
use portcullis_api::Kind;
use portcullis_identity::InvalidToken;
use portcullis_identity::testing::ISSUER;
use portcullis_identity::testing::providers::{self, FakeProvider};
use serde_json::json;

/// Beside `staff`, there are `sso`, which has the account `carol`, and the front proxy `proxy`.
pub async fn site_with_every_method() -> Site {
    let mut site = Site::new().await;
    let sso = FakeProvider::new(providers::Kind::Redirects);
    sso.add_account("carol", "", &["engineers"]);
    site.set_fake_provider("sso", &sso).await;
    site.set_fake_provider("proxy", &FakeProvider::new(providers::Kind::FrontProxy)).await;
    site
}

/// The last answer that a login by this method gets: the redirect with a code, or whatever refuses it.
pub async fn log_in_by(site: &Site, method: &str) -> Answer {
    let mut browser = site.agent();
    let answer = match method {
        "basic" => return site.authorize("alice", "client_id=app&response_type=code").await,
        "header" => return browser.through_front_proxy("dave").get(CODE_FOR_APP).await,
        "form" => browser.fill_in_form(&format!("{CODE_FOR_APP}&idp=staff"), "bob", "bob-password").await,
        _ => site.return_from(&mut browser, "sso", "carol", "").await,
    };
    let is_accepted = answer.status == 302 && answer.location().starts_with("/oauth/authorize");
    if is_accepted { browser.get(answer.location()).await } else { answer }
}

pub const METHODS: [(&str, &str); 4] = [("basic", "alice"), ("form", "bob"), ("redirect", "carol"), ("header", "dave")];

#[tokio::test(start_paused = true)]
async fn each_method_gives_a_token_and_one_login_line_that_names_it() {
    let site = site_with_every_method().await;
    for (method, user) in METHODS {
        let code = log_in_by(&site, method).await.parameter("code");
        let lines = site.audit.take();
        assert_eq!(lines.len(), 1, "{lines:?}");
        assert_eq!([&lines[0]["event"], &lines[0]["method"], &lines[0]["user"]], ["login", method, user]);
        assert_eq!(site.user_of(&site.agent().exchange(&code).await.tokens()).await.unwrap(), user);
        site.audit.take();
    }
}

#[tokio::test(start_paused = true)]
async fn no_method_lets_in_someone_who_has_been_removed() {
    let site = site_with_every_method().await;
    for (method, user) in METHODS {
        log_in_by(&site, method).await.parameter("code");
        site.create(Kind::RemovedUser, json!({"metadata": {"name": user}, "cause": "Removed"})).await;
        site.audit.take();
        let answer = log_in_by(&site, method).await;
        assert!(!format!("{:?}", answer.headers).contains(CALLBACK), "{answer:?}");
        assert_eq!(site.audit.take_summaries(), ["login deny mapping_claim_error"], "{method}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_cookie_serves_one_authorization_and_a_wrong_password_does_not_fall_back_on_it() {
    let site = Site::new().await;
    let mut browser = site.agent();
    browser.fill_in_form(CODE_FOR_APP, "alice ", "alice-password").await.expect(302);
    let wrong = browser.clone().with_password("alice", "wrong").get(CODE_FOR_APP).await;
    assert!(wrong.location().starts_with("/login?"));
    browser.get(CODE_FOR_APP).await.parameter("code");
    assert!(browser.get(CODE_FOR_APP).await.location().starts_with("/login?"));
}

#[tokio::test(start_paused = true)]
async fn the_form_says_why_it_refuses_and_takes_no_forgery() {
    let site = Site::new().await;
    let mut browser = site.agent();
    assert_eq!(browser.fill_in_form(CODE_FOR_APP, "alice", "wrong").await.parameter("reason"), "access_denied");
    assert_eq!(browser.fill_in_form(CODE_FOR_APP, " ", "wrong").await.parameter("reason"), "user_required");
    site.audit.take();

    let form = [("username", "alice"), ("password", "alice-password"), ("then", CODE_FOR_APP)];
    assert_eq!(browser.post("/login", &form).await.parameter("reason"), "token_expired");
    let mut other_site = browser.clone().with_header("origin", "https://elsewhere.example");
    assert_eq!(other_site.submit("/login", &form).await.parameter("reason"), "token_expired");
    assert_eq!(site.audit.take_summaries(), ["request deny invalid_request"; 2]);

    let elsewhere = [form[0], form[1], ("then", "https://elsewhere.example/oauth/authorize?")];
    browser.submit("/login", &elsewhere).await.expect_error(400, "invalid_request", "not reached from");
    browser.submit("/login/nowhere", &form).await.expect_error(400, "invalid_request", "names no identity provider");
    assert!(!browser.cookies.contains_key("ssn") && !other_site.cookies.contains_key("ssn"));
    assert_eq!(browser.with_header("origin", ISSUER).submit("/login", &form).await.location(), CODE_FOR_APP);
}

#[tokio::test(start_paused = true)]
async fn a_command_line_is_challenged_only_if_it_is_no_browser_and_a_provider_takes_passwords() {
    let mut site = Site::new().await;
    site.add_client("cli", json!({"respondWithChallenges": true})).await;
    let url = "/oauth/authorize?client_id=cli&response_type=token";
    let command_line = site.agent().with_header("x-csrf-token", "1");
    assert!(command_line.clone().get(url).await.headers.contains_key("www-authenticate"));
    assert!(
        command_line.clone().with_password("alice", "wrong").get(url).await.headers.contains_key("www-authenticate")
    );
    let browser = site.agent().get(url).await;
    assert!(browser.text.contains("X-CSRF-Token") && !browser.headers.contains_key("www-authenticate"));
    let mut garbled = site.agent().with_header("authorization", "Basic !");
    garbled.get(url).await.expect_error(400, "invalid_request", "base64");

    site.remove_provider("staff").await;
    assert!(command_line.clone().get(url).await.text.contains("No identity provider is configured"));
    site.agent().get(CODE_FOR_APP).await.expect_error(400, "access_denied", "No identity provider is configured");
    site.set_fake_provider("sso", &FakeProvider::new(providers::Kind::Redirects)).await;
    assert!(command_line.clone().get(url).await.text.contains("oc login --web"));
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_guesses_is_cut_short_and_bars_neither_the_owner_nor_the_office() {
    let site = Site::new().await;
    let mut own_browser = site.agent();
    own_browser.log_in(CODE_FOR_APP, "alice").await.parameter("code");
    let guess = async |_| site.agent().with_password("alice", "wrong").get(CODE_FOR_APP).await;
    let answers = join_all((0..60).map(guess)).await;
    let turned_away: Vec<_> = answers.iter().filter(|answer| answer.status == 429).collect();
    assert!((40..=50).contains(&turned_away.len()), "{}", turned_away.len());
    turned_away[0].expect_error(429, "slow_down", "too many wrong passwords");
    assert!(turned_away[0].headers.contains_key("retry-after"));
    assert!(site.audit.take_summaries().contains(&"login deny throttled".to_owned()));

    let started = tokio::time::Instant::now();
    own_browser.log_in(CODE_FOR_APP, "alice").await.parameter("code");
    site.code("bob", "").await;
    assert!(started.elapsed().is_zero());
}

#[tokio::test(start_paused = true)]
async fn a_callback_counts_only_in_its_own_browser_at_its_own_provider_and_in_time() {
    let mut site = site_with_every_method().await;
    site.set_fake_provider("other", &FakeProvider::new(providers::Kind::Redirects)).await;
    let mut browser = site.agent();
    let state = browser.get(&format!("{CODE_FOR_APP}&idp=sso")).await.parameter("state");
    let callback = format!("/oauth2callback/sso?state={state}");
    let mut other_browser = site.agent();
    other_browser.get(&format!("{CODE_FOR_APP}&idp=sso")).await;

    other_browser.get(&format!("{callback}&code=carol")).await.expect_error(400, "invalid_request", "another browser");
    let at = |provider| format!("/oauth2callback/{provider}?state={state}&code=carol");
    browser.get(&at("other")).await.expect_error(400, "invalid_request", "another browser");
    browser.get(&at("staff")).await.expect_error(400, "invalid_request", "names no identity provider");
    browser.get(&format!("{callback}&code=nobody")).await.expect_error(403, "access_denied", "did not accept");
    browser.get(&format!("{callback}&error=no_way")).await.expect_error(
        403,
        "access_denied",
        "ended the login: no_way",
    );
    browser.get(&format!("{callback}&error=Call+me")).await.expect_error(403, "access_denied", "it gave no reason");
    site.pass(899).await;
    browser.clone().get(&at("sso")).await.expect(302);
    site.pass(1).await;
    browser.get(&at("sso")).await.expect_error(400, "invalid_request", "has expired");
}

#[tokio::test(start_paused = true)]
async fn a_providers_error_is_audited_and_names_the_option_if_offline_access_may_be_its_cause() {
    let mut site = Site::new().await;
    let provider = FakeProvider::new(providers::Kind::Redirects);
    site.set_fake_provider("sso", &provider).await;
    for (is_asked_for, error, shown, has_advice) in [
        (true, "invalid_scope", "invalid_scope", true),
        (true, "access_denied", "access_denied", true),
        (true, "server_error", "server_error", false),
        (true, "Call+me", "it gave no reason", false),
        (false, "invalid_scope", "invalid_scope", false),
    ] {
        provider.state().asks_for_offline_scope = is_asked_for;
        let mut browser = site.agent();
        let state = browser.get(&format!("{CODE_FOR_APP}&idp=sso")).await.parameter("state");
        let answer = browser.get(&format!("/oauth2callback/sso?state={state}&error={error}")).await;
        let line = site.audit.take().pop().unwrap();
        assert_eq!([&line["event"], &line["reason"], &line["provider"]], ["login", "provider_denied", "sso"]);
        let detail = line["detail"].as_str().unwrap();
        assert!(detail.starts_with(&format!("sso ended the login: {shown}")), "{detail}");
        assert_eq!(detail.contains("offlineAccess to false"), has_advice, "{detail}");
        answer.expect_error(403, "access_denied", detail);
    }
}

#[tokio::test(start_paused = true)]
async fn a_header_counts_only_with_the_front_proxys_certificate() {
    let site = site_with_every_method().await;
    for certificate in [None, Some(&b"someone else"[..])] {
        let mut stranger = site.agent().through_front_proxy("dave");
        stranger.certificate = certificate;
        assert_eq!(stranger.get(&format!("{CODE_FOR_APP}&idp=proxy")).await.location(), "https://proxy.example/login");
    }
    assert_eq!(site.count(Kind::User), 0);
}

#[tokio::test(start_paused = true)]
async fn the_token_page_spends_its_code_only_on_a_click() {
    let site = Site::new().await;
    site.add_client("openshift-browser-client", json!({"redirectURIs": [format!("{ISSUER}/oauth/token/display")]}))
        .await;
    let mut browser = site.agent();
    let request = browser.get("/oauth/token/request").await;
    let granted = browser.log_in(request.location(), "alice").await;
    browser.get(granted.location()).await.expect(200);
    let form = [("code", &*granted.parameter("code"))];
    browser.post("/oauth/token/display", &form).await.expect_error(400, "invalid_request", "another site");
    assert_eq!(site.count(Kind::OAuthAccessToken), 0);
    assert!(browser.submit("/oauth/token/display", &form).await.text.contains("sha256~"));
    browser.submit("/oauth/token/display", &form).await.expect_error(400, "unauthorized_client", "already used");
}

#[tokio::test(start_paused = true)]
async fn the_console_signs_in_only_the_browser_that_began_and_its_kubeconfig_ends_no_later() {
    let site = Site::new().await;
    site.give_certificates();
    site.add_client("console", json!({"redirectURIs": [format!("{ISSUER}/console/callback")]})).await;
    let mut browser = site.agent().with_header("accept", "text/html");
    let mut other_browser = browser.clone();
    let began = browser.get("/console").await;
    other_browser.get("/console").await.expect(302);
    let granted = browser.log_in(began.location(), "alice").await;
    other_browser.get(granted.location()).await.expect(400);
    other_browser.submit("/console/kubeconfig", &[]).await.expect(403);
    assert_eq!(browser.get(granted.location()).await.location(), "/console");

    site.pass(23 * 3600).await;
    browser.post("/console/kubeconfig", &[]).await.expect(400);
    let kubeconfig: serde_json::Value =
        serde_saphyr::from_str(&browser.submit("/console/kubeconfig", &[]).await.text).unwrap();
    let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
    site.pass(3599).await;
    assert_eq!(site.review(token).await.unwrap().username, "alice");
    site.pass(1).await;
    assert!(matches!(site.review(token).await, Err(InvalidToken::Expired | InvalidToken::Unknown)));
}

#[tokio::test(start_paused = true)]
async fn a_login_that_cannot_begin_is_audited_too() {
    let mut site = Site::new().await;
    let challenge = format!("{CODE_FOR_APP}&idp=staff");
    site.patch(portcullis_api::Kind::OAuthClient, "app", serde_json::json!({"respondWithChallenges": true})).await;
    assert!(site.agent().get(&challenge).await.text.contains("X-CSRF-Token"));
    assert_eq!(site.audit.take_summaries(), ["request deny invalid_request"]);

    site.remove_provider("staff").await;
    assert_eq!(site.agent().get(CODE_FOR_APP).await.status, 401);
    assert_eq!(site.audit.take_summaries(), ["request deny access_denied"]);
}

#[tokio::test(start_paused = true)]
async fn a_denial_after_the_right_password_is_explained_to_the_person() {
    let mut site = Site::new().await;
    let directory = FakeProvider::new(providers::Kind::Directory);
    site.set_fake_provider("corp", &directory).await;
    let url = format!("{CODE_FOR_APP}&idp=corp");

    // `oc` shows the body only of a 401.
    for (user, by_form, status) in [("carol", false, 401), ("dave", true, 403)] {
        directory.add_account(user, "old", &[]);
        // The replica hears that the password is retired only after it has checked it.
        site.replicas[1].backend.set_lagging(true);
        let retired = json!({"metadata": {"name": format!("corp:{user}")}, "fingerprints": ["fingerprint of old"]});
        site.create(Kind::RetiredPasswords, retired).await;
        let catch_up = async {
            site.settle().await;
            site.replicas[1].backend.set_lagging(false);
        };
        let log_in = async {
            let mut agent = site.agent_at(1);
            if by_form {
                agent.fill_in_form(&url, user, "old").await
            } else {
                agent.with_password(user, "old").get(&url).await
            }
        };
        let (answer, ()) = tokio::join!(log_in, catch_up);

        answer.expect(status);
        assert!(answer.text.contains("changed during the login"), "{answer:?}");
        assert_eq!(site.audit.take_summaries(), ["login deny access_denied"]);
    }
}
