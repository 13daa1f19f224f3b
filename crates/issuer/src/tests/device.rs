//! The device authorization grant.

use super::harness::*;
use crate::device::GRANT_TYPE;
use futures::future::join_all;
use serde_json::json;

struct Device {
    device_code: String,
    /// The address at which a person decides.
    page: String,
}

async fn start(site: &Site) -> Device {
    let scope = [("scope", "user:full offline_access")];
    let started = site.agent().post_as("app", "/oauth/device/code", &scope).await.expect(200);
    let page = site.agent().get(started["verification_uri_complete"].as_str().unwrap()).await.location().to_owned();
    Device { device_code: started["device_code"].as_str().unwrap().to_owned(), page }
}

async fn poll(mut agent: Agent, client: &str, device: &Device) -> Answer {
    agent.post_as(client, "/oauth/token", &[("grant_type", GRANT_TYPE), ("device_code", &device.device_code)]).await
}

/// `button` is `approve` or `deny`.
async fn decide(site: &Site, device: &Device, user: &str, button: &str) -> Answer {
    let mut browser = site.agent();
    browser.log_in(&device.page, user).await.expect(200);
    let answer = browser.submit(&device.page, &[("user_name", user), (button, "")]).await;
    site.settle().await;
    answer
}

#[tokio::test(start_paused = true)]
async fn an_approved_code_yields_one_session_to_its_own_client() {
    let site = Site::new().await;
    site.add_client("other", json!({})).await;
    let writes = site.backend.write_count();
    let device = start(&site).await;
    poll(site.agent(), "app", &device).await.expect_error(400, "authorization_pending", "");
    poll(site.agent(), "app", &device).await.expect_error(400, "slow_down", "");
    site.pass(1).await;
    poll(site.agent(), "app", &device).await.expect_error(400, "authorization_pending", "");
    assert_eq!((site.backend.write_count(), site.audit.take().len()), (writes, 0));

    decide(&site, &device, "alice", "approve").await.expect(200);
    assert_eq!(site.audit.take_summaries(), ["login allow", "device_approval allow"]);
    poll(site.agent(), "other", &device).await.expect_error(400, "invalid_grant", "not this client's");
    let mut answers = join_all((0..6).map(|number| poll(site.agent_at(number % 2), "app", &device))).await;
    answers.sort_by_key(|answer| answer.status);
    let session = answers[0].tokens();
    for answer in &answers[1..] {
        answer.expect_error(400, "invalid_grant", "already used");
    }
    assert_eq!(site.user_of(&site.agent().refresh(&session).await.tokens()).await.unwrap(), "alice");
}

#[tokio::test(start_paused = true)]
async fn neither_a_link_nor_a_forged_form_approves_and_a_denial_is_final() {
    let site = Site::new().await;
    let device = start(&site).await;
    let mut browser = site.agent();
    browser.log_in(&format!("{}&user_name=alice&approve=1", device.page), "alice").await.expect(200);
    browser.get(&format!("{}&user_name=alice&approve=1", device.page)).await.expect(200);
    let forged = [("user_name", "alice"), ("approve", "")];
    browser.post(&device.page, &forged).await.expect_error(400, "invalid_request", "another site");
    poll(site.agent(), "app", &device).await.expect_error(400, "authorization_pending", "");

    decide(&site, &device, "alice", "deny").await.expect(200);
    decide(&site, &device, "bob", "approve").await.expect_error(400, "invalid_request", "used already");
    poll(site.agent(), "app", &device).await.expect_error(400, "access_denied", "refused");
}

#[tokio::test(start_paused = true)]
async fn a_device_code_lasts_ten_minutes_and_its_approval_ends_with_the_password() {
    let mut site = Site::new().await;
    let [late, approved] = [start(&site).await, start(&site).await];
    site.pass(599).await;
    decide(&site, &late, "bob", "approve").await.expect(200);
    decide(&site, &approved, "alice", "approve").await.expect(200);
    site.set_password_file("staff", &[("alice", "another"), ("bob", "bob-password")]).await;
    poll(site.agent(), "app", &approved).await.expect_error(400, "invalid_grant", "no longer exists");
    site.pass(1).await;
    poll(site.agent(), "app", &late).await.expect_error(400, "expired_token", "in time");
    site.pass(300).await;
    site.agent().get(&late.page).await.expect_error(400, "invalid_request", "has expired");
}

#[tokio::test(start_paused = true)]
async fn a_device_cannot_ask_for_a_role_scope() {
    let site = Site::new().await;
    let answer = site.agent().post_as("app", "/oauth/device/code", &[("scope", "role:view:web")]).await;
    answer.expect_error(400, "invalid_scope", "role scope");
}

#[tokio::test(start_paused = true)]
async fn the_count_of_wrong_codes_outlasts_a_flood_from_other_addresses() {
    let site = Site::new().await;
    let guess_from = async |address| {
        let mut agent = site.agent();
        agent.address = address;
        agent.get("/oauth/device?user_code=0000-0000-0000-0000").await.status
    };
    for _ in 0..10 {
        assert_eq!(guess_from([192, 0, 2, 2]).await, 400);
    }
    for number in 0..4200_u16 {
        let [high, low] = number.to_be_bytes();
        assert_eq!(guess_from([198, 18, high, low]).await, 400);
    }
    assert_eq!(guess_from([192, 0, 2, 2]).await, 429);
    site.pass(5).await;
    assert_eq!(guess_from([192, 0, 2, 2]).await, 400);
}

#[tokio::test(start_paused = true)]
async fn one_person_cannot_pile_up_decisions() {
    let site = Site::new().await;
    for _ in 0..20 {
        decide(&site, &start(&site).await, "alice", "deny").await.expect(200);
    }
    decide(&site, &start(&site).await, "alice", "deny").await.expect_error(429, "slow_down", "too many devices");
    decide(&site, &start(&site).await, "bob", "deny").await.expect(200);
    site.pass(310).await;
    decide(&site, &start(&site).await, "alice", "deny").await.expect(200);
}
