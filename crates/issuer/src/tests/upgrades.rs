//! What is held back while replicas of release 0.1.0 may be running.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::account::{TOTP_CONFIRM_PATH, TOTP_PATH};
use portcullis_api::bundle::{FIRST_FORMAT, FORMAT, HELD_BACK};
use portcullis_api::people::InvitationRequest;
use portcullis_api::token_exchange::ACCESS_TOKEN;
use portcullis_identity::testing::totp_code;
use portcullis_identity::{InvalidToken, people};
use serde_json::json;

async fn set_format(site: &mut Site, format: u32) {
    site.bundle.format = format;
    site.publish().await;
}

#[tokio::test(start_paused = true)]
async fn nothing_is_promised_that_an_old_replica_would_not_enforce() {
    let mut site = Site::new().await;
    set_format(&mut site, FIRST_FORMAT).await;
    let token = site.token("alice", "").await;
    site.add_command_line().await;
    let (root, written) = (site.root(), site.backend.write_count());

    let disable = async || people::disable(&root, "alice", "left").await.map(drop);
    for refused in [
        disable().await,
        people::revoke(&root, "alice", "").await.map(drop),
        people::invite(&root, "alice", &InvitationRequest::default()).await.map(drop),
    ] {
        assert_eq!(refused.unwrap_err().to_string(), HELD_BACK);
    }
    let offer = site.holding(&token).post(TOTP_PATH, &[]).await.expect(200);
    let code = totp_code(offer["secret"].as_str().unwrap(), site.now());
    let form = [("state", offer["state"].as_str().unwrap()), ("code", &code)];
    assert!(site.holding(&token).post(TOTP_CONFIRM_PATH, &form).await.text.contains("held back"));
    let child = site.token_exchange(ACCESS_TOKEN, &token, &[("scope", "role:view:shop")]).await;
    child.expect_error(400, "invalid_request", "held back");
    assert_eq!(site.backend.write_count(), written);

    site.set_spec("mfa", json!({"required": true})).await;
    let without_factor = site.token("bob", "").await;
    site.review(&without_factor).await.unwrap();
    set_format(&mut site, FORMAT).await;
    assert_eq!(site.review(&without_factor).await, Err(InvalidToken::FactorRequired));
    disable().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_large_group_is_split_at_its_first_change_after_the_upgrade() {
    let mut site = Site::new().await;
    set_format(&mut site, FIRST_FORMAT).await;
    let token = site.token("alice", "").await;
    let members: Vec<String> = (0..5000).map(|number| format!("person{number}")).chain(["alice".to_owned()]).collect();
    site.create(Kind::Group, json!({"metadata": {"name": "staff"}, "users": members})).await;
    assert_eq!(site.count(Kind::GroupPart), 0);

    set_format(&mut site, FORMAT).await;
    let (uid, label) =
        (site.get(Kind::Group, "staff").await.unwrap().meta().uid.clone(), json!({"labels": {"a": "b"}}));
    let mut group = json!(site.get(Kind::Group, "staff").await.unwrap());
    json_patch::merge(&mut group["metadata"], &label);
    let group = portcullis_api::Object::decode(Kind::Group, group).unwrap();
    portcullis_identity::api_writes::save(&site.replicas[0].core, group).await.unwrap();
    assert_eq!(site.count(Kind::GroupPart), 2);
    let stored = json!(site.get(Kind::Group, "staff").await.unwrap());
    assert_eq!((&stored["users"], &stored["metadata"]["uid"]), (&json!(members), &json!(uid)));
    assert!(site.has_group(&token, "staff").await);

    site.delete(Kind::Group, "staff").await;
    assert!(!site.has_group(&token, "staff").await);
    tokio::time::sleep(std::time::Duration::from_secs(3610)).await;
    assert_eq!(site.count(Kind::GroupPart), 0);
}
