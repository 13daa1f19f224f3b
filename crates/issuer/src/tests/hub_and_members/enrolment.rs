//! Inviting, joining, listing and removing.

use super::*;
use portcullis_api::Kind;
use portcullis_api::clusters::{LinkState, MEMBERS_PATH, MemberState};
use portcullis_api::installation::MemberStatus;
use portcullis_api::people::NewGrant;
use portcullis_identity::{InvalidToken, access, hub};
use portcullis_pki::certificate::Authority;

async fn states(hub: &Site) -> Vec<MemberState> {
    clusters::list(&hub.root()).await.unwrap().members.iter().map(|member| member.state).collect()
}

#[tokio::test(start_paused = true)]
async fn an_invitation_joins_one_cluster_once_and_in_time() {
    let hub = Site::new().await;
    let [prod, other] = [hub.another("prod").await, hub.another("other").await];
    let replaced = hub.invitation("prod").await;
    let expired = hub.invitation("prod").await;
    assert_refused(prod.join(&replaced).await, "was replaced");
    assert_eq!(states(&hub).await, [MemberState::Invited]);
    hub.pass(3600).await;
    assert_refused(prod.join(&expired).await, "has expired");
    assert_eq!(states(&hub).await, [MemberState::InvitationExpired]);

    let invitation = hub.invitation("prod").await;
    assert_refused(hub.join(&invitation).await, "this is the hub itself");
    assert_eq!(prod.join(&invitation).await.unwrap().state, LinkState::Connected);
    assert_eq!(states(&hub).await, [MemberState::Connected]);
    assert_refused(other.join(&invitation).await, "has been used");
    assert!(other.link_status().is_none());
    assert_refused(clusters::invite(&hub.root(), "prod").await, "is a member already");
    assert_refused(clusters::invite(&hub.root(), "Prod.1").await, "lower-case letters");
    assert_refused(prod.join(&hub.invitation("again").await).await, "has a hub already");
    assert_refused(clusters::invite(&prod.root(), "leaf").await, "cannot be a hub too");
    assert_refused(hub.join(&other.invitation("hub").await).await, "cannot be a member too");
}

#[tokio::test(start_paused = true)]
async fn a_join_that_could_not_be_stored_works_with_the_same_invitation() {
    let hub = Site::new().await;
    let prod = hub.another("prod").await;
    let invitation = hub.invitation("prod").await;
    prod.reach(None);
    assert_refused(prod.join(&invitation).await, "cannot use the hub: connection refused");
    prod.reach(Some(&hub));
    prod.join(&invitation).await.unwrap();
    prod.records.revoke(&prod.get(Kind::HubLink, "cluster").await.unwrap()).await.unwrap();
    prod.settle().await;
    assert_eq!(prod.join(&invitation).await.unwrap().state, LinkState::Connected);
}

#[tokio::test(start_paused = true)]
async fn a_member_cannot_take_the_address_of_the_hub_or_of_another_member() {
    let hub = Site::new().await;
    let _prod = hub.member("prod").await;
    let mut impostor = hub.another("impostor").await;
    for (address, words) in [("https://PROD.example:6443/", "at this address"), ("https://login.example", "hub's own")]
    {
        impostor.bundle.installation.gateway = address.to_owned();
        impostor.publish().await;
        assert_refused(impostor.join(&hub.invitation("impostor").await).await, words);
    }
}

#[tokio::test(start_paused = true)]
async fn linking_needs_a_right_that_no_grant_gives() {
    let hub = Site::new().await;
    let alice = hub.token("alice", "").await;
    let caller = hub.caller(&alice).await;
    assert_refused(clusters::list(&caller).await, "cannot list clusters.portcullis.dev");
    assert_refused(clusters::remove(&caller, "prod").await, "cannot remove clusters");

    hub.cluster.allow("admins", "*");
    let grant = NewGrant { user: "alice".to_owned(), group: "admins".to_owned(), seconds: 600, reason: "x".to_owned() };
    access::create(&hub.root(), &grant).await.unwrap();
    let caller = hub.caller(&alice).await;
    assert_refused(clusters::invite(&caller, "prod").await, "a grant do not count");
    assert_refused(clusters::join(&caller, &JoinOptions::default()).await, "a grant do not count");
    assert_eq!(hub.last_audit_summary(), "cluster_joined deny forbidden");
}

#[tokio::test(start_paused = true)]
async fn removal_at_either_side_ends_the_link_and_its_tokens_for_good() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let session = hub.session("alice").await;
    for at_the_hub in [true, false] {
        let token = prod.token_from(&hub, &session.access).await;
        let removed = clusters::remove(&if at_the_hub { hub.root() } else { prod.root() }, "prod").await.unwrap();
        assert_eq!(removed.fault, "");
        within_the_bound().await;
        assert_eq!(prod.review(&token).await, Err(InvalidToken::LinkEnded));
        assert!(prod.link_status().is_none() && states(&hub).await.is_empty());
        hub.ask_for_ticket(&session.access, "prod").await.expect_error(400, "invalid_target", "not a member");
        assert_eq!(hub.holding(&session.access).get(MEMBERS_PATH).await.text, "[]");

        prod.join(&hub.invitation("prod").await).await.unwrap();
        assert!(prod.review(&token).await.is_err());
        hub.pass(11).await;
        assert_eq!(prod.count(Kind::OAuthAccessToken), 0);
    }
    assert_refused(clusters::remove(&prod.root(), "other").await, "only itself");
    assert_refused(clusters::remove(&hub.root(), "other").await, "no cluster of that name");

    prod.reach(None);
    assert_eq!(clusters::remove(&prod.root(), "prod").await.unwrap().fault, "connection refused");
    assert!(prod.link_status().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_hub_that_has_lost_its_record_ends_access_but_not_the_link() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let token = prod.token_from(&hub, &hub.session("alice").await.access).await;
    let record = hub.get(Kind::Member, "prod").await.unwrap();
    hub.records.revoke(&record).await.unwrap();
    within_the_bound().await;
    assert_eq!(prod.review(&token).await, Err(InvalidToken::LinkEnded));
    assert_eq!(prod.link_status().unwrap().state, LinkState::Lost);

    hub.pass(30).await;
    hub.records.create(record).await.unwrap();
    hub.pass(6).await;
    assert!(prod.review(&token).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_members_state_is_known_without_a_write() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    prod.token_from(&hub, &hub.session("alice").await.access).await;
    hub.pass(30).await;
    let revisions = || [&hub, &prod].map(|site| site.replicas[0].core.store.index().unwrap().revision());
    let before = revisions();
    for _ in 0..6 {
        hub.pass(120).await;
    }
    assert_eq!(revisions(), before);

    prod.reach(None);
    hub.pass(10).await;
    assert_eq!(revisions(), before);
    assert_eq!(states(&hub).await, [MemberState::Unknown]);
    assert!(hub.replicas.iter().all(|replica| !hub::members_heard(&replica.core)["prod"]));
    for (connected, state) in [(false, MemberState::Disconnected), (true, MemberState::Connected)] {
        hub.cluster.state().member_statuses = vec![MemberStatus { name: "prod".to_owned(), connected }];
        assert_eq!(states(&hub).await, [state]);
    }
    hub.pass(60).await;
    assert_eq!(states(&hub).await, [MemberState::Unknown]);
}

#[tokio::test(start_paused = true)]
async fn each_side_follows_the_others_certificate_authority() {
    let mut hub = Site::new().await;
    let mut prod = hub.member("prod").await;
    let now = hub.replicas[0].core.clock.now();
    let [for_hub, for_member] = ["hub", "member"].map(|name| Authority::generate(name, now).unwrap().certificate);
    hub.bundle.authority = for_hub.clone();
    prod.bundle.authority = for_member.clone();
    hub.publish().await;
    prod.publish().await;
    hub.pass(4).await;
    assert_eq!(prod.link().await.hub.authority, for_hub);
    let members = hub.holding(&hub.session("alice").await.access).get(MEMBERS_PATH).await.expect(200);
    assert_eq!(members[0]["server"]["authority"], for_member);
}
