//! Access that expires, and who may give it.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::access_grant::GrantPhase;
use portcullis_api::people::{InvitationRequest, NewGrant};
use portcullis_identity::review::{PresentedToken, marked_token, review_for_api_server, stream_may_continue};
use portcullis_identity::{Caller, InvalidToken, Refusal, access, people};
use serde_json::json;
use std::collections::BTreeSet;

fn new(user: &str, group: &str, seconds: i64) -> NewGrant {
    NewGrant { user: user.to_owned(), group: group.to_owned(), seconds, reason: "an incident".to_owned() }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Refusal>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

/// Developers may ask for `admins` and `leads`, and leads approve. Alice is a developer, and Bob is both.
async fn site_with_policy() -> (Site, String, String) {
    let mut site = Site::new().await;
    let policy =
        |group| json!({"group": group, "requesters": ["developers"], "approvers": ["leads"], "maxDuration": "1h"});
    site.set_spec("access", json!({"policies": [policy("admins"), policy("leads")]})).await;
    site.add_group("developers", &["alice", "bob"]).await;
    site.add_group("leads", &["bob"]).await;
    site.cluster.allow("admins", "*");
    let (alice, bob) = (site.token("alice", "").await, site.token("bob", "").await);
    (site, alice, bob)
}

#[tokio::test(start_paused = true)]
async fn a_grant_reaches_an_existing_token_and_ends_by_the_clock_with_its_streams() {
    let site = Site::new().await;
    let token = site.token("alice", "").await;
    let name = PresentedToken::parse(&token).unwrap().object_name;
    let mut groups_held = BTreeSet::new();
    access::create(&site.root(), &new("alice", "admins", 10)).await.unwrap();
    site.pass(9).await;
    assert!(
        site.has_group(&token, "admins").await && stream_may_continue(&site.replicas[1].core, &name, &mut groups_held)
    );

    site.replicas.iter().for_each(|replica| replica.backend.set_down(true));
    site.pass(1).await;
    assert!(!site.has_group(&token, "admins").await);
    assert!(!stream_may_continue(&site.replicas[1].core, &name, &mut groups_held));
    assert!(stream_may_continue(&site.replicas[1].core, &name, &mut BTreeSet::new()));

    site.replicas.iter().for_each(|replica| replica.backend.set_down(false));
    site.audit.take();
    site.pass(20).await;
    assert_eq!(site.audit.take_summaries(), ["access_expired allow"]);
    site.pass(7 * 24 * 60 * 60).await;
    assert_eq!(site.count(Kind::AccessGrant), 0);
}

#[tokio::test(start_paused = true)]
async fn the_token_that_kube_apiserver_caches_changes_with_the_groups() {
    let site = Site::new().await;
    let core = &site.replicas[0].core;
    let token = site.token("alice", "").await;
    let marked = async || marked_token(core, &token, &site.review(&token).await.unwrap()).unwrap();
    assert_eq!(marked().await, None);
    access::create(&site.root(), &new("alice", "admins", 10)).await.unwrap();
    let during = marked().await.unwrap();
    assert!(review_for_api_server(core, &during).await.unwrap().unwrap().groups.contains(&"admins".to_owned()));
    assert_eq!(site.review(&during).await, Err(InvalidToken::Unknown));
    site.pass(10).await;
    assert_ne!(marked().await.unwrap(), during);
    assert!(review_for_api_server(core, &during).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_request_gives_nothing_until_someone_else_approves_it_once() {
    let (site, alices, bobs) = site_with_policy().await;
    let (alice, bob) = (site.caller(&alices).await, site.caller(&bobs).await);
    let id = &access::create(&alice, &new("", "admins", 600)).await.unwrap().id;
    assert_refused(access::create(&alice, &new("", "admins", 60)).await, "still waiting");
    assert_refused(access::approve(&alice, id).await, "their own request");
    assert!(!site.has_group(&alices, "admins").await);

    let bobs_request = &access::create(&bob, &new("", "admins", 600)).await.unwrap().id;
    site.cluster.allow("bob", "*");
    assert_refused(access::approve(&bob, bobs_request).await, "their own request");
    assert_refused(access::create(&bob, &new("bob", "admins", 600)).await, "themselves");
    assert_refused(access::approve(&alice, bobs_request).await, "not an approver");
    assert_refused(access::deny(&alice, bobs_request, "").await, "not an approver");
    assert_refused(access::end(&alice, bobs_request, "").await, "only its holder");
    let seen = async |caller: &Caller| {
        let grants = access::list(caller).await.unwrap().grants;
        BTreeSet::from_iter(grants.into_iter().map(|grant| (grant.user, grant.may_decide)))
    };
    assert_eq!(seen(&alice).await, [("alice".to_owned(), false)].into());
    assert_eq!(seen(&bob).await, [("alice".to_owned(), true), ("bob".to_owned(), false)].into());

    site.pass(100).await;
    let root = site.root();
    let (first, second) = tokio::join!(access::approve(&bob, id), access::approve(&root, id));
    assert!(first.is_ok() != second.is_ok());
    assert_eq!(first.or(second).unwrap().ends_at.unwrap().as_second(), site.now() + 600);
    assert!(site.has_group(&alices, "admins").await);
    assert_refused(access::deny(&bob, id, "").await, "active already");
    assert_eq!(access::end(&alice, id, "done").await.unwrap().state, GrantPhase::Ended);
    assert!(!site.has_group(&alices, "admins").await);
    assert_refused(access::approve(&bob, id).await, "ended already");
}

#[tokio::test(start_paused = true)]
async fn groups_from_a_grant_give_and_approve_nothing_even_from_a_cache() {
    let (site, alices, bobs) = site_with_policy().await;
    for group in ["admins", "leads"] {
        access::create(&site.root(), &new("alice", group, 60)).await.unwrap();
    }
    let id = &access::create(&site.caller(&bobs).await, &new("", "admins", 600)).await.unwrap().id;
    let cached = site.review(&alices).await.unwrap();
    for _ in ["during the grants", "after them"] {
        let alice = Caller::new(&site.context(), &cached).unwrap();
        assert_refused(access::approve(&alice, id).await, "not an approver");
        assert_refused(access::create(&alice, &new("bob", "admins", 60)).await, "groups from a grant do not count");
        assert_refused(people::invite(&alice, "bob", &InvitationRequest::default()).await, "cannot invite");
        assert_refused(people::reset_mfa(&alice, "bob", "").await, "cannot reset-mfa");
        site.pass(60).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_must_fit_its_policy_when_it_is_made_and_when_it_is_approved() {
    let (mut site, alices, bobs) = site_with_policy().await;
    let alice = site.caller(&alices).await;
    for (request, words) in [
        (new("", "others", 60), "no policy lets alice"),
        (new("", "admins", 3601), "at most 1h"),
        (new("", "admins", 0), "from 1 second"),
        (new("", "admins", i64::MAX), "to 90 days"),
        (new("", "system:masters", 60), "must not contain ':'"),
        (new("bob", "admins", 60), "cannot update groups"),
        (NewGrant { reason: " \n".to_owned(), ..new("", "admins", 60) }, "give a reason"),
    ] {
        assert_refused(access::create(&alice, &request).await, words);
    }
    assert_refused(access::create(&site.root(), &new("", "admins", 60)).await, "logged in as a User");

    let id = &access::create(&alice, &new("", "admins", 3600)).await.unwrap().id;
    people::disable(&site.root(), "alice", "").await.unwrap();
    assert_refused(access::approve(&site.caller(&bobs).await, id).await, "disabled or removed");
    people::enable(&site.root(), "alice", "").await.unwrap();
    site.bundle.installation.access.policies[0].max_duration = "10m".to_owned();
    site.publish().await;
    assert_refused(access::approve(&site.caller(&bobs).await, id).await, "at most 10m");
    site.delete(Kind::Group, "developers").await;
    assert_refused(access::approve(&site.caller(&bobs).await, id).await, "no policy lets alice");
    site.pass(24 * 60 * 60).await;
    assert_refused(access::approve(&site.root(), id).await, "expired already");
}

#[tokio::test(start_paused = true)]
async fn a_grant_follows_the_user_and_reaches_no_token_that_lacks_a_required_factor() {
    let mut site = Site::new().await;
    let token = site.token("alice", "").await;
    access::create(&site.root(), &new("alice", "admins", 600)).await.unwrap();
    for mfa in [json!({"required": true}), json!({"groups": ["admins"]})] {
        site.set_spec("mfa", mfa).await;
        assert_eq!(site.review(&token).await.err(), Some(InvalidToken::FactorRequired));
        assert!(access::list(&site.root()).await.unwrap().grants[0].needs_factor);
    }
    site.set_spec("mfa", json!({})).await;
    assert!(site.has_group(&token, "admins").await);
    site.delete(Kind::User, "alice").await;
    site.delete(Kind::Identity, "staff:alice").await;
    assert!(!site.has_group(&site.token("alice", "").await, "admins").await);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_lacks_a_required_factor_approves_nothing() {
    let (mut site, alice, bob) = site_with_policy().await;
    let request = access::create(&site.caller(&alice).await, &new("", "admins", 600)).await.unwrap();
    for mfa in [json!({"required": true}), json!({"groups": ["developers"]})] {
        site.set_spec("mfa", mfa).await;
        assert_eq!(site.review(&bob).await.err(), Some(InvalidToken::FactorRequired));
    }
    site.set_spec("mfa", json!({"groups": ["others"]})).await;
    access::approve(&site.caller(&bob).await, &request.id).await.unwrap();
}
