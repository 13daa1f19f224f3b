//! TOTP and recovery codes, at every way in.

use super::harness::*;
use super::login_methods::{METHODS, log_in_by, site_with_every_method};
use futures::future::join_all;
use portcullis_api::account::{SECOND_FACTOR_HEADER, TOTP_CONFIRM_PATH, TOTP_PATH};
use portcullis_api::bundle::Kubeadmin;
use portcullis_api::provider::MappingMethod;
use portcullis_api::{Kind, Object};
use portcullis_identity::review::stream_may_continue;
use portcullis_identity::testing::providers::{self, FakeProvider, line};
use portcullis_identity::testing::totp_code;
use portcullis_identity::{InvalidToken, api_writes, people};
use portcullis_pki::token::{new_token, object_name};
use serde_json::json;
use std::collections::BTreeSet;

#[tokio::test(start_paused = true)]
async fn oc_login_takes_the_code_after_the_password_and_costs_two_writes() {
    let site = Site::new().await;
    let app = site.add_totp(&site.token("alice", "").await).await;
    let code = site.next_code(&app).await;
    let writes = site.backend.write_count();
    site.audit.take();

    let token = site.token("alice", &code).await;
    assert_eq!(site.backend.write_count(), writes + 2);
    let line = &site.audit.take()[0];
    assert_eq!([&line["event"], &line["method"], &line["factor"]], ["login", "basic", "totp"]);
    let introspected = site.agent().post_as("app", "/oauth/introspect", &[("token", &token)]).await.expect(200);
    assert_eq!((&introspected["amr"], &introspected["auth_time"]), (&json!(["pwd", "otp", "mfa"]), &json!(site.now())));
    assert!(!json!(site.get(Kind::UserState, "alice").await).to_string().contains(&app.secret));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_shows_neither_that_the_password_was_right_nor_who_has_a_factor() {
    let site = Site::new().await;
    assert!(site.oc_login("alice", "wrong").await.headers.contains_key("www-authenticate"));
    let app = site.add_totp(&site.token("alice", "").await).await;
    let spent = format!("alice-password{}", totp_code(&app.secret, site.now()));
    let mut answers = Vec::new();
    for (user, password, reason) in [
        ("alice", "alice-password", "missing_code"),
        ("alice", "alice-password000000", "wrong_code"),
        ("alice", &spent, "spent_code"),
        ("alice", "wrong000000", "wrong_password"),
        ("bob", "bob-password000000", "wrong_password"),
        ("nobody", "wrong", "wrong_password"),
    ] {
        let answer = site.oc_login(user, password).await;
        assert_eq!(site.last_audit_summary(), format!("login deny {reason}"));
        answers.push((answer.status, answer.headers, answer.text));
    }
    let (status, headers, text) = &answers[0];
    assert!(*status == 401 && headers.contains_key(SECOND_FACTOR_HEADER) && !headers.contains_key("www-authenticate"));
    assert!(text.contains("right after your password") && answers.iter().all(|answer| *answer == answers[0]));
}

#[tokio::test(start_paused = true)]
async fn a_password_that_ends_in_six_digits_works_with_a_factor_and_without() {
    let mut site = Site::new().await;
    site.set_password_file("staff", &[("alice", "secret123456"), ("bob", "secret654321")]).await;
    let app = site.add_totp(&site.oc_login("alice", "secret123456").await.parameter("access_token")).await;
    site.oc_login("bob", "secret654321").await.parameter("access_token");
    site.oc_login("alice", "secret123456").await.expect(401);
    site.oc_login("alice", &format!("secret123456{}", site.next_code(&app).await)).await.parameter("access_token");
}

#[tokio::test(start_paused = true)]
async fn a_directory_is_sent_the_password_without_the_code_and_only_once() {
    let mut site = Site::new().await;
    let directory = FakeProvider::new(providers::Kind::Directory);
    directory.add_account("carol", "carol-password", &[]);
    site.set_fake_provider("corp", &directory).await;
    let app = site.add_totp(&site.token("carol", "").await).await;
    directory.state().passwords_sent_for.clear();
    site.token("carol", &site.next_code(&app).await).await;
    site.oc_login("carol", "wrong123456").await.expect(401);
    assert_eq!(directory.state().passwords_sent_for, ["carol", "carol"]);
}

#[tokio::test(start_paused = true)]
async fn a_code_is_spent_once_even_at_a_replica_that_has_not_heard() {
    let site = Site::new().await;
    let app = site.add_totp(&site.token("alice", "").await).await;
    for code in [site.next_code(&app).await, app.recovery_codes[0].clone()] {
        let password = format!("alice-password{code}");
        let answers = join_all((0..6).map(|number| site.oc_login_at(number % 2, "alice", &password))).await;
        assert_eq!(answers.iter().filter(|answer| answer.status == 302).count(), 1);
    }
    let password = format!("alice-password{}", site.next_code(&app).await);
    site.replicas[1].backend.set_lagging(true);
    site.oc_login_at(0, "alice", &password).await.expect(302);
    site.oc_login_at(1, "alice", &password).await.expect(401);
    assert_eq!(site.last_audit_summary(), "login deny spent_code");
}

#[tokio::test(start_paused = true)]
async fn wrong_codes_are_counted_across_replicas_and_only_after_a_right_password() {
    let site = Site::new().await;
    let app = site.add_totp(&site.token("alice", "").await).await;
    let code = site.next_code(&app).await;
    let writes = site.backend.write_count();
    site.oc_login("alice", "wrong000000").await.expect(401);
    assert_eq!(site.backend.write_count(), writes);

    site.audit.take();
    join_all((0..8).map(|number| site.oc_login_at(number % 2, "alice", "alice-password000000"))).await;
    let summaries = site.audit.take_summaries();
    let count = |summary: &str| summaries.iter().filter(|line| *line == summary).count();
    assert_eq!(["login deny wrong_code", "login deny throttled", "codes_throttled allow"].map(count), [5, 3, 1]);
    site.oc_login_at(1, "alice", &format!("alice-password{code}")).await.expect(401);
    // A thief cannot shut the owner out, who still has their recovery codes.
    site.token("alice", &app.recovery_codes[0].to_uppercase()).await;

    site.pass(30).await;
    site.oc_login("alice", "alice-password000000").await.expect(401);
    site.oc_login("alice", &format!("alice-password{}", site.next_code(&app).await)).await.expect(401);
    site.token("alice", &site.next_code(&app).await).await;
}

#[tokio::test(start_paused = true)]
async fn every_way_in_asks_for_the_factor_and_yields_nothing_before_it() {
    let site = site_with_every_method().await;
    for (method, user) in METHODS.into_iter().skip(1) {
        log_in_by(&site, method).await.parameter("code");
        let app = site.enrol(user).await;
        let mut browser = if method == "header" { site.agent().through_front_proxy(user) } else { site.agent() };
        let page = match method {
            "header" => browser.get(CODE_FOR_APP).await,
            "form" => browser.fill_in_form(&format!("{CODE_FOR_APP}&idp=staff"), user, "bob-password").await,
            _ => site.return_from(&mut browser, "sso", user, "").await,
        };
        assert_eq!(site.last_audit_summary(), "factor_asked allow", "{method}");
        assert!(
            !browser.cookies.contains_key("ssn") && !browser.cookies.contains_key("known") && !page.allows_script()
        );
        for wrong in ["", "000000", "aaaa-aaaa-aaaa-aaaa"] {
            assert!(browser.answer_second_step(&page, &[("code", wrong)]).await.text.contains("that code is wrong"));
        }
        let mut planted = site.agent();
        planted.cookies.insert("ssn".to_owned(), page.field("second_step"));
        assert!(planted.get(&format!("{CODE_FOR_APP}&idp=staff")).await.location().starts_with("/login"));

        let code = site.next_code(&app).await;
        let mut other_browser = site.agent();
        other_browser.cookies.insert("csrf".to_owned(), "x".repeat(43));
        other_browser.answer_second_step(&page, &[("code", &code)]).await.expect(400);
        let spaced = format!(" {} {}", code.split_at(3).0, code.split_at(3).1);
        let accepted = browser.answer_second_step(&page, &[("code", &spaced)]).await;
        let next = format!("/oauth/{}", accepted.location().trim_start_matches("/oauth/"));
        let tokens = site.agent().exchange(&browser.get(&next).await.parameter("code")).await.tokens();
        assert_eq!(site.whoami(&tokens.access).await["methods"], json!([method, "totp"]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_device_and_a_consent_wait_for_the_factor_too() {
    let site = site_with_every_method().await;
    log_in_by(&site, "header").await.parameter("code");
    site.enrol("dave").await;
    site.add_client("asks", json!({"grantMethod": "prompt"})).await;
    let started = site.agent().post_as("app", "/oauth/device/code", &[]).await.expect(200);
    let device_page = format!("/oauth/authorize?user_code={}", started["user_code"].as_str().unwrap());
    let mut browser = site.agent().through_front_proxy("dave");
    browser.get(&device_page).await.field("second_step");
    browser.submit(&device_page, &[("user_name", "dave"), ("approve", "")]).await.field("second_step");
    let consent = [
        ("then", "/oauth/authorize?client_id=asks&response_type=code"),
        ("user_name", "dave"),
        ("approve", ""),
        ("scope", "user:full"),
    ];
    browser.submit("/oauth/authorize/approve", &consent).await.expect(302);
    assert_eq!((site.count(Kind::OAuthAuthorizeToken), site.count(Kind::OAuthClientAuthorization)), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_second_step_ends_after_five_minutes_or_with_its_password() {
    let mut site = Site::new().await;
    let app = site.enrol("alice").await;
    let recovery = [("code", app.recovery_codes[0].as_str())];
    let mut browser = site.agent();
    let page = browser.fill_in_form(CODE_FOR_APP, "alice", "alice-password").await;
    site.pass(300).await;
    browser.answer_second_step(&page, &recovery).await.expect_error(400, "invalid_request", "expired");
    let page = browser.fill_in_form(CODE_FOR_APP, "alice", "alice-password").await;
    site.set_password_file("staff", &[("alice", "another")]).await;
    browser.answer_second_step(&page, &recovery).await.expect_error(403, "access_denied", "changed");
}

#[tokio::test(start_paused = true)]
async fn neither_another_provider_nor_an_earlier_code_nor_a_new_user_evades_the_factor() {
    let mut site = Site::new().await;
    let earlier_code = site.code("alice", "").await;
    site.enrol("alice").await;
    site.agent().exchange(&earlier_code).await.expect_error(400, "invalid_grant", "log in again");

    let sso = FakeProvider::new(providers::Kind::Redirects);
    sso.add_account("alice", "", &[]);
    site.set_fake_provider("sso", &sso).await;
    site.bundle.providers[1].mapping_method = MappingMethod::Add;
    site.publish().await;
    site.return_from(&mut site.agent(), "sso", "alice", "").await.field("second_step");

    for (kind, name) in [(Kind::User, "alice"), (Kind::Identity, "staff:alice"), (Kind::Identity, "sso:alice")] {
        site.delete(kind, name).await;
    }
    site.oc_login("alice", "alice-password").await.expect(401);
    assert_eq!(site.last_audit_summary(), "login deny missing_code");
}

#[tokio::test(start_paused = true)]
async fn once_a_factor_is_required_a_password_alone_can_neither_log_in_nor_enrol() {
    let mut site = Site::new().await;
    let session = site.tokens("alice", OFFLINE).await;
    let token = site.token("alice", "").await;
    let offer = site.holding(&token).post(TOTP_PATH, &[]).await.expect(200);
    let long_password = "the-bootstrap-password-is-long";
    let password_hash = line("", long_password).trim().trim_start_matches(':').into();
    site.bundle.kubeadmin = Some(Kubeadmin { password_hash, fingerprint: "print".to_owned() });
    site.set_spec("mfa", json!({"required": true})).await;

    assert!(site.oc_login("alice", "alice-password").await.text.contains("ask an administrator for a link"));
    assert_eq!(site.last_audit_summary(), "login deny factor_required");
    let form = format!("{CODE_FOR_APP}&idp=staff");
    site.agent().fill_in_form(&form, "alice", "alice-password").await.expect_error(403, "access_denied", "a link");
    // The login is still fresh, and its enrolment has begun.
    let code = totp_code(offer["secret"].as_str().unwrap(), site.now());
    let confirmation = [("state", offer["state"].as_str().unwrap()), ("code", &code)];
    site.holding(&token).post(TOTP_CONFIRM_PATH, &confirmation).await.expect(401);
    site.holding(&token).post(TOTP_PATH, &[]).await.expect(401);
    assert_eq!(site.review(&token).await.err(), Some(InvalidToken::FactorRequired));
    assert_eq!(site.user_of(&session).await, Err(InvalidToken::FactorRequired));
    site.agent().refresh(&session).await.expect_error(400, "invalid_grant", "now required");
    site.oc_login("kubeadmin", long_password).await.parameter("access_token");

    let app = site.enrol("alice").await;
    site.token("alice", &site.next_code(&app).await).await;
    let reset = people::reset_mfa(&site.root(), "alice", "lost phone").await.unwrap();
    site.agent().get(&reset.link.unwrap().invitation).await.element("totp-secret");
    for rest in ["", &app.recovery_codes[0]] {
        site.oc_login("alice", &format!("alice-password{rest}")).await.expect(401);
    }
}

#[tokio::test(start_paused = true)]
async fn a_required_factor_stops_the_tokens_codes_and_streams_that_an_admin_made() {
    let mut site = Site::new().await;
    let user = site.create(Kind::User, json!({"metadata": {"name": "robot"}})).await;
    let client = site.get(Kind::OAuthClient, "app").await.unwrap();
    let (token, code) = (new_token().unwrap(), new_token().unwrap());
    for (kind, secret) in [(Kind::OAuthAccessToken, &token), (Kind::OAuthAuthorizeToken, &code)] {
        let object = json!({
            "metadata": {"name": object_name(secret)}, "clientName": "app", "expiresIn": 600,
            "userName": "robot", "userUID": user.meta().uid, "scopes": ["user:full"],
        });
        let mut object = Object::decode(kind, object).unwrap();
        object.bind_to_client(&client.meta().uid);
        api_writes::create(&site.replicas[0].core, object).await.unwrap();
    }
    let name = object_name(&token).unwrap();

    for (required, exchange_status) in [(true, 400), (false, 200)] {
        site.set_spec("mfa", json!({"required": required})).await;
        assert_eq!(site.review(&token).await.err(), required.then_some(InvalidToken::FactorRequired));
        assert_eq!(stream_may_continue(&site.replicas[0].core, &name, &mut BTreeSet::new()), !required);
        site.agent().exchange(&code).await.expect(exchange_status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_requires_a_factor_never_reaches_a_token_without_one() {
    let mut site = Site::new().await;
    site.set_spec("mfa", json!({"groups": ["admins"]})).await;
    let token = site.token("alice", "").await;
    site.add_group("admins", &["alice"]).await;
    assert_eq!(site.review(&token).await.err(), Some(InvalidToken::FactorRequired));
    site.oc_login("alice", "alice-password").await.expect(401);
    site.review(&site.token("bob", "").await).await.unwrap();

    let app = site.enrol("alice").await;
    assert!(site.has_group(&site.token("alice", &site.next_code(&app).await).await, "admins").await);
    assert_eq!(site.review(&token).await.err(), Some(InvalidToken::FactorRequired));
}

#[tokio::test(start_paused = true)]
async fn a_secret_survives_a_new_sealing_key_and_a_lost_key_lets_nobody_past() {
    let mut site = Site::new().await;
    let app = site.enrol("alice").await;
    let old_key = std::mem::replace(&mut site.bundle.sealing_key, format!("{}A", "B".repeat(42)).into());
    site.publish().await;
    site.oc_login("alice", &format!("alice-password{}", site.next_code(&app).await)).await.expect(401);
    assert_eq!(site.last_audit_summary(), "login error server_error");

    site.bundle.previous_sealing_keys = vec![old_key];
    site.publish().await;
    site.token("alice", &site.next_code(&app).await).await;
    site.bundle.previous_sealing_keys.clear();
    site.publish().await;
    site.token("alice", &site.next_code(&app).await).await;
}
