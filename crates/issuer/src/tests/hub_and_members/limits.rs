//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use super::*;
use portcullis_api::link::{POLL_PATH, REDEEM_PATH, REPORT_PATH};
use portcullis_api::well_known::CHALLENGING_CLIENT;
use portcullis_identity::testing::providers::{FakeProvider, Kind};
use serde_json::json;

#[tokio::test(start_paused = true)]
async fn a_thousand_groups_reach_a_member_and_one_more_refuses_the_login() {
    let mut hub = Site::new().await;
    let provider = FakeProvider::new(Kind::Redirects);
    let groups: Vec<String> = (0..1001).map(|number| format!("{number:g>200}")).collect();
    let groups: Vec<&str> = groups.iter().map(String::as_str).collect();
    provider.add_account("carol", "", &groups[..1000]);
    provider.add_account("dave", "", &groups);
    hub.set_fake_provider("sso", &provider).await;
    let refused = hub.return_from(&mut hub.agent(), "sso", "dave", "").await;
    assert!(refused.status == 403 && refused.text.contains("in 1001 groups"), "{refused:?}");

    let prod = hub.member("prod").await;
    let mut browser = hub.agent();
    hub.return_from(&mut browser, "sso", "carol", "").await.expect(302);
    assert!(browser.cookies.iter().all(|(name, value)| name.len() + value.len() <= 4096));
    hub.add_client(CHALLENGING_CLIENT, json!({})).await;
    let login = browser.get(&format!("/oauth/authorize?client_id={CHALLENGING_CLIENT}&response_type=token")).await;
    let token = prod.token_from(&hub, &login.parameter("access_token")).await;
    within_the_bound().await;
    assert_eq!(prod.review(&token).await.unwrap().groups.iter().filter(|group| group.len() == 200).count(), 1000);
}

#[tokio::test(start_paused = true)]
async fn what_a_member_may_send() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    for (path, most) in [(REPORT_PATH, 256 << 10), (POLL_PATH, 1 << 20)] {
        let padded = |bytes: usize| json!({"padding": "a".repeat(bytes - r#"{"padding":""}"#.len())});
        prod.call(&hub, path, padded(most)).await.unwrap();
        assert_refused(prod.call(&hub, path, padded(most + 1)).await, "larger than");
    }

    let ticket = hub.ticket(&hub.session("alice").await.access, &prod.bundle.installation.gateway).await;
    let redeemed = prod.call(&hub, REDEEM_PATH, json!({"ticket": ticket})).await.unwrap();
    let width = redeemed["handle"].as_str().unwrap().len();
    let poll = |count| json!({"handles": Vec::from_iter((0..count).map(|number| format!("{number:0width$}")))});
    prod.call(&hub, POLL_PATH, poll(10_000)).await.unwrap();
    assert_refused(prod.call(&hub, POLL_PATH, poll(10_001)).await, "at most 10000 sessions");
}

#[tokio::test(start_paused = true)]
async fn a_hubs_members() {
    let hub = Site::new().await;
    let root = hub.root();
    for number in 0..1000 {
        clusters::invite(&root, &format!("member-{number}")).await.unwrap();
    }
    assert_refused(clusters::invite(&root, "another").await, "at most 1000 members");
}
