//! The rules that hold for every login. Whole flows, with their HTTP, are tested in the issuer.

use super::*;
use crate::error::Error;
use crate::refusal::Refusal;
use crate::testing::World;
use crate::testing::providers::{FakeProvider, Kind, line};
use portcullis_api::bundle::Kubeadmin;
use portcullis_api::people::InvitationRequest;
use portcullis_providers::{Account, Verdict};
use serde_json::json;
use std::time::Duration;

async fn log_in(world: &World, name: &str, password: &str) -> Result<Authenticated, Refusal> {
    let password = &password.into();
    let attempt = PasswordAttempt { name, password, method: Method::Basic, provider: None, known_browser_cookie: None };
    with_password(&world.context(), attempt).await?.done(&world.context())
}

#[tokio::test(start_paused = true)]
async fn an_authenticated_login_carries_its_methods_and_its_time_through_a_cookie() {
    let world = World::new().await;
    let logged_in_at = world.now();
    let login = log_in(&world, "alice", "alice-password").await.unwrap();
    assert_eq!(world.audit.take_summaries(), ["login allow"]);
    let cookie = session_cookie(&world.context(), &login).unwrap();

    world.pass(299).await;
    let resumed = with_session_cookie(&world.context(), &cookie).await.unwrap().unwrap();
    assert_eq!((resumed.user_name(), resumed.identity()), ("alice", "staff:alice"));
    assert_eq!((resumed.methods(), resumed.at()), (&[Method::Basic][..], logged_in_at));
    world.pass(1).await;
    assert!(with_session_cookie(&world.context(), &cookie).await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_cookie_does_not_outlive_its_password() {
    let mut world = World::new().await;
    let login = log_in(&world, "alice", "alice-password").await.unwrap();
    let cookie = session_cookie(&world.context(), &login).unwrap();
    world.set_password_file("staff", &[("alice", "another")]).await;
    assert!(with_session_cookie(&world.context(), &cookie).await.unwrap().is_none());
}

#[test]
fn a_login_that_the_first_release_sealed_still_reads() {
    let sealed = json!({"name": "alice", "uid": "1", "identity": "staff:alice", "renewal": "r", "at": 5});
    let saved: SavedLogin = serde_json::from_value(sealed).unwrap();
    let expected = json!({"name": "alice", "uid": "1", "identity": "staff:alice", "renewal": "r", "methods": [], "at": 5, "revocations": 0});
    assert_eq!(serde_json::to_value(saved).unwrap(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_password_writes_nothing_and_only_a_users_name_is_audited() {
    let world = World::new().await;
    log_in(&world, "alice", "alice-password").await.unwrap();
    world.audit.take();
    let writes = world.backend.write_count();
    for (typed, audited) in [("alice", json!("alice")), ("bob-password", json!(null))] {
        let refusal = log_in(&world, typed, "wrong").await.unwrap_err();
        assert!(matches!(refusal.error(), Error::WrongPassword));
        let lines = world.audit.take();
        assert_eq!((lines.len(), &lines[0]["reason"], &lines[0]["user"]), (1, &json!("wrong_password"), &audited));
    }
    assert_eq!(world.backend.write_count(), writes);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_is_down_is_an_outage_and_not_a_wrong_password() {
    let mut world = World::new().await;
    let directory = FakeProvider::new(Kind::Directory);
    directory.add_account("carol", "carol-password", &[]);
    world.set_fake_provider("corp", &directory).await;
    directory.state().is_down = true;
    let refusal = log_in(&world, "carol", "carol-password").await.unwrap_err();
    assert!(matches!(refusal.error(), Error::ProviderUnavailable(_)));
    assert_eq!(world.audit.take_summaries(), ["login error provider_unavailable"]);
    assert!(log_in(&world, "alice", "alice-password").await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn an_account_in_too_many_groups_is_denied_and_gets_no_user() {
    let mut world = World::new().await;
    let directory = FakeProvider::new(Kind::Directory);
    directory.add_account("carol", "carol-password", &["group"; 1001]);
    world.set_fake_provider("corp", &directory).await;
    let refusal = log_in(&world, "carol", "carol-password").await.unwrap_err();
    assert!(refusal.to_string().contains("1001 groups"), "{refusal}");
    assert_eq!(world.audit.take_summaries(), ["login deny provider_denied"]);
    assert_eq!(world.backend.write_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_names_of_an_accounts_groups_may_total_200_kb_as_they_are_recorded() {
    let mut world = World::new().await;
    let directory = FakeProvider::new(Kind::Directory);
    world.set_fake_provider("corp", &directory).await;
    let long_names: Vec<String> = (0..199).map(|number| format!("{number:g>1000}")).collect();
    let set_last_group = |last: String| {
        let groups: Vec<&str> = long_names.iter().chain([&last]).map(String::as_str).collect();
        directory.add_account("carol", "carol-password", &groups);
    };
    // A name with a slash is encoded, which makes 1,000 bytes out of 747, and 1,002 out of 748.
    for (last, total) in [("a".repeat(1001), "200001 bytes"), ("/".repeat(748), "200002 bytes")] {
        set_last_group(last);
        let refusal = log_in(&world, "carol", "carol-password").await.unwrap_err();
        assert!(refusal.to_string().contains(total), "{refusal}");
        assert_eq!(world.audit.take_summaries(), ["login deny provider_denied"]);
    }
    assert_eq!(world.backend.write_count(), 0);
    set_last_group("/".repeat(747));
    log_in(&world, "carol", "carol-password").await.unwrap();
    assert_eq!(world.count(portcullis_api::Kind::Group), 200);
}

#[tokio::test(start_paused = true)]
async fn kubeadmin_needs_a_long_password_and_gets_no_user() {
    let mut world = World::new().await;
    for (password, is_let_in) in [("x".repeat(22), false), ("x".repeat(23), true)] {
        let password_hash = line("", &password).trim_start_matches(':').into();
        world.bundle.kubeadmin = Some(Kubeadmin { password_hash, fingerprint: password.clone() });
        world.publish().await;
        let user = log_in(&world, "kubeadmin", &password).await.map(|login| login.user_name().to_owned());
        assert_eq!(user.ok(), is_let_in.then(|| "kube:admin".to_owned()));
    }
    assert_eq!(world.backend.write_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_guesser_who_hangs_up_before_the_answer_is_still_audited() {
    let mut world = World::new().await;
    world.set_fake_provider("corp", &FakeProvider::new(Kind::Passwords)).await;
    // A refusal at `staff` now waits for as long as one at `corp` has taken.
    world.context().settings.provider("corp").unwrap().set_last_refusal_time(Duration::from_secs(2));
    let attempt = tokio::time::timeout(Duration::from_secs(1), log_in(&world, "alice", "a guess"));
    assert!(attempt.await.is_err());
    assert_eq!(world.audit.take_summaries(), ["login deny wrong_password"]);
}

#[tokio::test(start_paused = true)]
async fn a_login_that_ends_before_it_is_complete_is_audited_as_a_login() {
    let world = World::new().await;
    let context = world.context();
    // The provider has accepted a password that is no longer the account's.
    let retired = json!({"metadata": {"name": "staff:alice"}, "fingerprints": ["old"]});
    world.create(portcullis_api::Kind::RetiredPasswords, retired).await;
    let account = Account { id: "alice".to_owned(), password_fingerprint: "old".to_owned(), ..Account::default() };
    let provider = context.settings.provider("staff").unwrap();
    let refusal =
        state::complete(&context, provider, Method::Basic, Verdict::Accepted(account), state::Evidence::default())
            .await
            .unwrap_err();
    assert!(refusal.to_string().contains("during the login"), "{refusal}");
    assert_eq!(world.audit.take_summaries(), ["login deny access_denied"]);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_another_login_has_given_to_someone_else_cannot_be_claimed() {
    let mut world = World::new().await;
    world.bundle.beside_another_login = true;
    world.publish().await;
    let refusal = log_in(&world, "alice", "alice-password").await.unwrap_err();
    assert!(matches!(refusal.error(), Error::LoginInterrupted(_)), "{refusal}");

    let users = [("alice", "staff:alice"), ("bob", "corp:bob")];
    let users = users.map(|(user, identity)| (user.to_owned(), vec![identity.to_owned()]));
    world.cluster.state().users_at_other_login = Some(users.into());
    let refusal = log_in(&world, "bob", "bob-password").await.unwrap_err();
    assert!(refusal.to_string().contains("already belongs to another identity"), "{refusal}");
    assert_eq!(world.backend.write_count(), 0);
    log_in(&world, "alice", "alice-password").await.unwrap();

    // Only a first login depends on the other one.
    world.cluster.state().users_at_other_login = None;
    log_in(&world, "alice", "alice-password").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_password_that_is_reset_while_it_is_being_checked_logs_nobody_in() {
    let world = World::new().await;
    let context = world.context();
    let provider = context.settings.provider("staff").unwrap();
    let checked_against_the_line =
        Verdict::Accepted(provider.upstream.local_accounts().unwrap().account("alice").unwrap());
    let reset = InvitationRequest { reset_password: true, ..InvitationRequest::default() };
    crate::people::invite(&world.root(), "alice", &reset).await.unwrap();
    let login =
        state::complete(&context, provider, Method::Basic, checked_against_the_line, state::Evidence::default());
    assert!(matches!(login.await.unwrap_err().error(), Error::LoginDenied(crate::Denial::AccountChanged)));
}
