//! Who a hub's person is at a member, and when that ends.

use super::*;
use portcullis_api::Kind;
use portcullis_api::account::PASSWORD_PATH;
use portcullis_api::clusters::LinkState;
use portcullis_api::link::REDEEM_PATH;
use portcullis_api::people::NewGrant;
use portcullis_api::token_exchange::REFRESH_TOKEN;
use portcullis_identity::{InvalidToken, access, people};
use serde_json::json;

async fn grant(hub: &Site, group: &str, seconds: i64) -> String {
    let new = NewGrant { user: "alice".to_owned(), group: group.to_owned(), seconds, reason: "x".to_owned() };
    let id = access::create(&hub.root(), &new).await.unwrap().id;
    within_the_bound().await;
    id
}

#[tokio::test(start_paused = true)]
async fn a_hubs_person_has_the_hubs_groups_and_is_never_the_members_namesake() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let own_alice = prod.token("alice", "").await;
    prod.add_group("emergency", &["alice"]).await;
    hub.add_group("developers", &["alice"]).await;
    let token = prod.token_from(&hub, &hub.session("alice").await.access).await;
    let user = prod.review(&token).await.unwrap();
    assert_eq!(
        (user.username.as_str(), &user.groups[..]),
        ("hub:alice", &["developers", "system:authenticated:oauth"].map(String::from)[..])
    );
    assert_eq!(prod.count(Kind::User), 1);
    prod.holding(&token).post(PASSWORD_PATH, &[("password", "a-long-new-password")]).await.expect(409);

    people::disable(&prod.root(), "alice", "").await.unwrap();
    assert!(prod.review(&own_alice).await.is_err());
    hub.pass(100).await;
    let calls = prod.network.calls_to_hub.load(Ordering::Relaxed);
    assert!(prod.replicas[0].review(&token).await.is_ok());
    assert_eq!(prod.network.calls_to_hub.load(Ordering::Relaxed), calls);
}

#[tokio::test(start_paused = true)]
async fn a_logout_or_a_suspension_reaches_every_member_with_its_streams_and_children() {
    let hub = Site::new().await;
    let members = [hub.member("prod").await, hub.member("test").await];
    let bobs = members[0].token_from(&hub, &hub.session("bob").await.access).await;
    // With no wait, the session ends before any poll has named it.
    for (suspends, wait) in [(false, 0), (false, 7), (true, 7)] {
        let session = hub.session("alice").await;
        let mut held = Vec::new();
        for member in &members {
            let token = member.token_from(&hub, &session.access).await;
            let child = member.child(&token, "role:view:shop").await;
            held.push((member, member.stream_of(&token), [token, child]));
        }
        hub.pass(wait).await;
        assert!(held.iter_mut().all(|(_, stream_is_open, _)| stream_is_open()));
        if suspends {
            people::disable(&hub.root(), "alice", "").await.unwrap();
        } else {
            hub.log_out(&session.refresh).await;
        }
        within_the_bound().await;
        for (member, mut stream_is_open, tokens) in held {
            assert!(!stream_is_open());
            for token in tokens {
                assert!(member.review(&token).await.is_err());
            }
        }
    }
    hub.pass(31).await;
    assert!(members[0].audit.take_summaries().contains(&"token_revoked allow hub_session_ended".to_owned()));
    assert_eq!(members.each_ref().map(|member| member.count(Kind::OAuthAccessToken)), [1, 0]);
    assert!(members[0].review(&bobs).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_grant_comes_and_goes_at_a_member_and_ends_on_time_without_the_hub() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    prod.cluster.allow("oncall", "*");
    let token = prod.token_from(&hub, &hub.session("alice").await.access).await;
    let mut stream_is_open = prod.stream_of(&token);
    let id = grant(&hub, "oncall", 3600).await;
    assert!(prod.has_group(&token, "oncall").await && stream_is_open());
    assert_refused(clusters::join(&prod.caller(&token).await, &JoinOptions::default()).await, "a grant do not count");
    access::end(&hub.root(), &id, "").await.unwrap();
    within_the_bound().await;
    assert!(!prod.has_group(&token, "oncall").await && !stream_is_open());

    grant(&hub, "oncall", 60).await;
    prod.reach(None);
    hub.pass(59).await;
    assert!(prod.has_group(&token, "oncall").await);
    hub.pass(1).await;
    assert!(!prod.has_group(&token, "oncall").await);
}

#[tokio::test(start_paused = true)]
async fn a_member_without_its_hub_goes_on_for_the_stated_time_and_recovers() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let (alice, bob) = (hub.session("alice").await, hub.session("bob").await);
    let [alices, bobs] = [prod.token_from(&hub, &alice.access).await, prod.token_from(&hub, &bob.access).await];
    let mut stream_is_open = prod.stream_of(&alices);
    hub.pass(5).await;
    prod.reach(None);
    hub.log_out(&bob.refresh).await;
    for _ in 0..2 {
        hub.pass(125).await;
    }
    assert!(prod.review(&alices).await.is_ok() && stream_is_open());
    assert_eq!(prod.link_status().unwrap().state, LinkState::Unreachable);
    let ticket = hub.ticket(&alice.access, "prod").await;
    prod.token_exchange(TICKET, &ticket, &[]).await.expect_error(503, "temporarily_unavailable", "hub");

    hub.pass(50).await;
    assert_eq!(prod.review(&alices).await, Err(InvalidToken::HubLost));
    assert!(!stream_is_open());
    let status = prod.link_status().unwrap();
    assert_eq!((status.state, status.fault.as_str()), (LinkState::Lost, "connection refused"));
    assert!(prod.review(&prod.token("alice", "").await).await.is_ok());

    prod.reach(Some(&hub));
    hub.pass(6).await;
    assert!(prod.review(&alices).await.is_ok());
    assert!(prod.review(&bobs).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_starts_without_the_hub_does_not_revive_a_session_that_has_ended() {
    let hub = Site::new().await;
    let mut prod = hub.member("prod").await;
    let (alice, bob) = (hub.session("alice").await, hub.session("bob").await);
    let [alices, bobs] = [prod.token_from(&hub, &alice.access).await, prod.token_from(&hub, &bob.access).await];
    hub.log_out(&bob.refresh).await;
    hub.pass(2).await;
    prod.reach(None);
    prod.replace_first_replica().await;
    hub.pass(1).await;
    for token in [&alices, &bobs] {
        assert_eq!(prod.replicas[0].review(token).await, Err(InvalidToken::HubLost));
    }

    prod.reach(Some(&hub));
    hub.pass(6).await;
    assert!(prod.replicas[0].review(&alices).await.is_ok() && prod.replicas[0].review(&bobs).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_members_token_renews_with_the_hubs_and_a_stream_outlasts_both() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let session = hub.session("alice").await;
    hub.pass(600).await;
    let ticket = hub.ticket(&session.access, "prod").await;
    let first = prod.token_exchange(TICKET, &ticket, &[]).await.tokens();
    assert_eq!((first.expires_in, first.refresh.as_str()), (300, ""));
    let mut stream_is_open = prod.stream_of(&first.access);
    for _ in 0..50 {
        hub.pass(10).await;
        assert!(stream_is_open());
    }
    assert_eq!(prod.review(&first.access).await, Err(InvalidToken::Expired));
    let session = hub.renew(&session).await;
    let second = prod.token_from(&hub, &session.access).await;
    assert!(prod.review(&second).await.is_ok() && stream_is_open());
    assert_eq!(prod.count(Kind::OAuthAccessToken), 1);
}

#[tokio::test(start_paused = true)]
async fn a_session_that_was_idle_at_a_member_is_followed_again_from_its_next_ticket() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let session = hub.session("alice").await;
    prod.token_from(&hub, &session.access).await;
    hub.pass(2000).await;
    hub.add_group("developers", &["alice"]).await;
    let session = hub.renew(&session).await;
    let token = prod.token_from(&hub, &session.access).await;
    assert!(prod.has_group(&token, "developers").await);
    hub.log_out(&session.refresh).await;
    within_the_bound().await;
    assert_eq!(prod.review(&token).await, Err(InvalidToken::HubSessionEnded));
}

#[tokio::test(start_paused = true)]
async fn a_factor_that_the_hub_or_the_member_requires_holds_at_the_member() {
    let mut hub = Site::new().await;
    let mut prod = hub.member("prod").await;
    let without = hub.token("bob", "").await;
    let with_factor = hub.token("alice", "").await;
    hub.add_totp(&with_factor).await;
    let [bobs, alices] = [prod.token_from(&hub, &without).await, prod.token_from(&hub, &with_factor).await];
    prod.set_spec("mfa", json!({"required": true})).await;
    assert_eq!(prod.review(&bobs).await, Err(InvalidToken::FactorRequired));
    let ticket = hub.ticket(&without, "prod").await;
    prod.token_exchange(TICKET, &ticket, &[]).await.expect_error(403, "access_denied", "second factor");

    prod.set_spec("mfa", json!({})).await;
    hub.set_spec("mfa", json!({"required": true})).await;
    within_the_bound().await;
    assert_eq!(prod.review(&bobs).await, Err(InvalidToken::HubSessionEnded));
    assert!(prod.review(&alices).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_hub_cannot_give_one_of_kubernetes_own_groups() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    hub.add_group("system:masters", &["alice"]).await;
    let token = prod.token_from(&hub, &hub.session("alice").await.access).await;
    assert_eq!(prod.review(&token).await.unwrap().groups, ["system:authenticated:oauth"]);
}

#[tokio::test(start_paused = true)]
async fn a_hubs_group_is_never_one_of_the_members_own() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    for group in ["emergency", "developers"] {
        hub.add_group(group, &["alice"]).await;
    }
    prod.add_group("emergency", &["bob"]).await;
    let token = prod.token_from(&hub, &hub.session("alice").await.access).await;
    let has = async |group: &str| prod.review(&token).await.unwrap().groups.contains(&group.to_owned());
    assert!(has("developers").await && !has("emergency").await);
    prod.delete(portcullis_api::Kind::Group, "emergency").await;
    assert!(has("emergency").await);
}

#[tokio::test(start_paused = true)]
async fn a_child_at_a_member_does_not_come_back_with_its_parents_next_ticket() {
    let hub = Site::new().await;
    let mut prod = hub.member("prod").await;
    prod.bundle.inactivity_timeout_seconds = 300;
    prod.publish().await;
    let session = hub.session("alice").await;
    let token = prod.token_from(&hub, &session.access).await;
    let of_revoked = prod.child(&token, "role:view:shop").await;
    prod.log_out(&token).await;
    let token = prod.token_from(&hub, &session.access).await;
    assert_eq!(prod.review(&of_revoked).await, Err(InvalidToken::ParentEnded));

    let of_timed_out = prod.child(&token, "role:view:shop").await;
    hub.pass(301).await;
    let token = prod.token_from(&hub, &session.access).await;
    assert!(prod.review(&token).await.is_ok() && prod.review(&of_timed_out).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_child_at_a_member_lasts_no_longer_than_what_the_hub_was_shown() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let session = hub.session("alice").await;
    let kubectls = prod.token_from(&hub, &session.access).await;
    let child_for = async |token_type, token: &str| {
        let ticket = hub.token_exchange(token_type, token, &[("audience", "prod")]).await.tokens().access;
        prod.token_exchange(TICKET, &ticket, &[("scope", "role:view:shop")]).await.tokens()
    };
    assert!(child_for(ACCESS_TOKEN, &session.access).await.expires_in <= 900);
    for _ in 0..20 {
        assert_eq!(child_for(REFRESH_TOKEN, &session.refresh).await.expires_in, 3600);
    }
    assert!(prod.review(&kubectls).await.is_ok());

    let child = child_for(REFRESH_TOKEN, &session.refresh).await.access;
    hub.pass(1800).await;
    assert!(prod.review(&child).await.is_ok());
    hub.log_out(&session.refresh).await;
    within_the_bound().await;
    assert!(prod.review(&child).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn junk_tickets_cost_the_hub_nothing_and_a_flood_of_logins_holds_up_no_ending() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let session = hub.session("alice").await;
    let token = prod.token_from(&hub, &session.access).await;
    let ticket = hub.ticket(&session.access, "prod").await;
    hub.pass(1).await;
    let calls = || prod.network.calls_to_hub.load(Ordering::Relaxed);
    let before = calls();
    for junk in ["x", "portcullis-ticket~x~y", &ticket.replacen('~', "~A", 1)] {
        prod.token_exchange(TICKET, junk, &[]).await.expect_error(400, "invalid_request", "ticket");
    }
    assert_eq!(calls(), before);

    let flood = async {
        loop {
            while prod.call(&hub, REDEEM_PATH, json!({"ticket": ticket})).await.is_ok() {}
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let endings = async {
        // These use up the polls that were open before the flood.
        for group in ["one", "two", "three"] {
            hub.add_group(group, &["alice"]).await;
            within_the_bound().await;
        }
        hub.log_out(&session.refresh).await;
        within_the_bound().await;
    };
    tokio::select! {
        () = flood => {}
        () = endings => {}
    }
    assert!(prod.review(&token).await.is_err());
    assert_eq!(prod.link_status().unwrap().state, LinkState::Connected);
}
