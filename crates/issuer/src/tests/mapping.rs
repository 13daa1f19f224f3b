//! Which User an account gets, and what a namesake does not get.

use super::harness::*;
use futures::future::join_all;
use portcullis_api::Kind;
use portcullis_api::provider::MappingMethod;
use portcullis_identity::testing::providers::{self, FakeProvider};
use serde_json::json;

/// Beside `staff`, there is the directory `corp`, which has `alice` and `carol`.
async fn site_with_directory(method: MappingMethod) -> (Site, FakeProvider) {
    let mut site = Site::new().await;
    let directory = FakeProvider::new(providers::Kind::Directory);
    directory.add_account("alice", "alice-password", &[]);
    directory.add_account("carol", "carol-password", &["admins"]);
    site.set_fake_provider("corp", &directory).await;
    site.bundle.providers[1].mapping_method = method;
    site.publish().await;
    (site, directory)
}

/// The user's name and UID, or the explanation that `oc` would show.
async fn log_in(site: &Site, idp: &str, name: &str, password: &str) -> Result<(String, String), String> {
    let url = format!("/oauth/authorize?client_id=app&response_type=token&idp={idp}");
    let answer = site.agent().with_password(name, password).get(&url).await;
    if answer.status == 401 {
        return Err(answer.text);
    }
    let user = site.review(&answer.parameter("access_token")).await.unwrap();
    Ok((user.username, user.uid))
}

#[tokio::test(start_paused = true)]
async fn racing_first_logins_at_two_replicas_make_one_user() {
    let site = Site::new().await;
    let log_in = async |number: usize| {
        site.agent_at(number % 2).with_password("alice", "alice-password").get(CODE_FOR_APP).await
    };
    for answer in join_all((0..30).map(log_in)).await {
        answer.parameter("code");
    }
    assert_eq!((site.count(Kind::User), site.count(Kind::Identity)), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn each_mapping_method_deals_with_a_taken_name_in_its_own_way() {
    for (method, expected) in [
        (MappingMethod::Claim, Err("already belongs to another identity")),
        (MappingMethod::Lookup, Err("mappingMethod is lookup")),
        (MappingMethod::Add, Ok("alice")),
        (MappingMethod::Generate, Ok("alice2")),
    ] {
        let (site, _) = site_with_directory(method).await;
        log_in(&site, "staff", "alice", "alice-password").await.unwrap();
        match (log_in(&site, "corp", "alice", "alice-password").await, expected) {
            (Ok((name, _)), Ok(expected)) => assert_eq!(name, expected),
            (Err(text), Err(expected)) => assert!(text.contains(expected), "{text}"),
            (outcome, _) => panic!("{method:?} gave {outcome:?}"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_in_a_password_file_is_kept_for_its_account_before_its_first_login() {
    let (site, _) = site_with_directory(MappingMethod::Claim).await;
    assert!(log_in(&site, "corp", "alice", "alice-password").await.unwrap_err().contains("provider \"staff\""));
}

#[tokio::test(start_paused = true)]
async fn a_namesake_in_a_file_gets_a_name_only_if_no_rights_come_with_it() {
    let mut site = Site::new().await;
    let (_, first_bobs_uid) = log_in(&site, "staff", "bob", "bob-password").await.unwrap();
    let (_, alices_uid) = log_in(&site, "staff", "alice", "alice-password").await.unwrap();
    site.cluster.state().bound_users.insert("alice".to_owned());
    site.set_password_file("staff", &[]).await;
    site.set_password_file("staff", &[("alice", "a newcomer's"), ("bob", "a newcomer's")]).await;
    assert!(log_in(&site, "staff", "alice", "a newcomer's").await.unwrap_err().contains("is reserved"));
    assert_ne!(log_in(&site, "staff", "bob", "a newcomer's").await.unwrap().1, first_bobs_uid);

    // A line that was deleted by mistake comes back with the same hash.
    site.set_password_file("staff", &[("alice", "alice-password")]).await;
    assert_eq!(log_in(&site, "staff", "alice", "alice-password").await.unwrap().1, alices_uid);
}

#[tokio::test(start_paused = true)]
async fn a_directory_entry_that_is_made_again_does_not_get_its_predecessors_groups() {
    let (site, directory) = site_with_directory(MappingMethod::Claim).await;
    let set_origin = |origin: &str| origin.clone_into(&mut directory.state().accounts.get_mut("carol").unwrap().origin);
    set_origin("first entry");
    log_in(&site, "corp", "carol", "carol-password").await.unwrap();
    set_origin("second entry");
    assert!(log_in(&site, "corp", "carol", "carol-password").await.unwrap_err().contains("another directory entry"));
}

#[tokio::test(start_paused = true)]
async fn a_provider_cannot_put_anyone_in_a_group_that_it_does_not_own() {
    let (site, _) = site_with_directory(MappingMethod::Claim).await;
    site.create(Kind::Group, json!({"metadata": {"name": "admins"}, "users": ["alice"]})).await;
    let tokens = site.tokens("carol", "").await;
    assert_eq!(site.review(&tokens.access).await.unwrap().groups, ["system:authenticated:oauth"]);
}
