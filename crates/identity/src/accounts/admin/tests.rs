//! The user commands against running replicas. The provider `staff` starts with the accounts `alice` and `bob`.

use super::*;
use crate::login::{Method, PasswordAttempt, with_password};
use crate::testing::providers::{self, FakeProvider, line};
use crate::testing::{FakeAdminCluster, World};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::{OAuthAccessToken, TokenSource};
use portcullis_api::provider::MappingMethod;
use portcullis_api::{Kind, Secret};
use portcullis_pki::token::{object_name, sha256_hex};
use serde_json::json;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

type TestAdmin = Admin<FakeAdminCluster>;

fn hash(password: &str) -> Secret {
    line("", password).trim_start_matches(':').trim_end().into()
}

/// Adds an account to `staff` with the password `new-password`, and returns the name of its User.
async fn add(admin: &TestAdmin, name: &str, inherit: bool) -> Result<String, CommandError> {
    let file = &admin.cluster.files[0];
    let account = NewAccount::new(admin, file, name).await?;
    let user = account.choose_user(inherit).await?;
    account.write(&user, &hash("new-password"), file.fingerprint_in_force(name).await?).await?;
    Ok(user.name)
}

async fn remove(admin: &TestAdmin, name: &str, provider: Option<&str>) -> Result<Person, CommandError> {
    let mut removal = Removal::of(admin, &admin.cluster.files, name, provider).await?;
    removal.run().await?;
    Ok(removal.person)
}

/// Sets the password `new-password`.
async fn passwd(admin: &TestAdmin, name: &str) -> Result<(), CommandError> {
    change_password(admin, &admin.cluster.files[0], name, &hash("new-password")).await?.old_password_ended
}

/// Runs a command until it has waited `steps` times, which it does before each request. Returns whether it finished.
async fn run_for<T>(steps: usize, command: impl Future<Output = Result<T, CommandError>>) -> bool {
    let mut command = pin!(command);
    let mut steps_left = steps;
    poll_fn(|context| {
        if steps_left == 0 {
            return Poll::Ready(false);
        }
        steps_left -= 1;
        command.as_mut().poll(context).map(|outcome| outcome.map(|_| true).unwrap())
    })
    .await
}

/// Returns the token that the login would be granted, without its name and its client.
async fn log_in(world: &World, name: &str, password: &str) -> Option<OAuthAccessToken> {
    world.settle().await;
    let password = &password.into();
    let attempt = PasswordAttempt { name, password, method: Method::Basic, provider: None, known_browser_cookie: None };
    let login = with_password(&world.context(), attempt).await.ok()?.done(&world.context()).ok()?;
    Some(OAuthAccessToken {
        scopes: vec!["user:full".to_owned()],
        user_name: login.user_name().to_owned(),
        user_uid: login.user_uid().to_owned(),
        identity: login.identity().to_owned(),
        source: TokenSource { password: login.password_fingerprint().into(), ..TokenSource::default() },
        ..OAuthAccessToken::default()
    })
}

/// Stores a token for a client of its own, and returns the secret that its holder presents.
async fn issue(world: &World, mut token: OAuthAccessToken) -> String {
    let client_name = format!("client-{}", world.backend.write_count());
    let secret = format!("sha256~{:.42}A", sha256_hex(client_name.as_bytes()));
    let client = world.create(Kind::OAuthClient, json!({"metadata": {"name": client_name}})).await;
    token.metadata = ObjectMeta::named(object_name(&secret).unwrap());
    token.client_name = client_name;
    token.client_uid = client.meta().uid.clone();
    world.records.create(token).await.unwrap();
    world.review(&secret).await.unwrap();
    secret
}

/// `alice` has logged in, and has a role and a Group. Returns her token too.
async fn world_with_alice() -> (World, String) {
    let world = World::new().await;
    let token = issue(&world, log_in(&world, "alice", "alice-password").await.unwrap()).await;
    world.cluster.state().bound_users.insert("alice".to_owned());
    world.create(Kind::Group, json!({"metadata": {"name": "team"}, "users": ["alice", "bob"]})).await;
    (world, token)
}

/// `carol` has logged in through the directory `corp`. Returns her token too.
async fn world_with_carol() -> (World, String) {
    let mut world = World::new().await;
    let directory = FakeProvider::new(providers::Kind::Directory);
    directory.add_account("carol", "carol-password", &[]);
    world.set_fake_provider("corp", &directory).await;
    let token = issue(&world, log_in(&world, "carol", "carol-password").await.unwrap()).await;
    (world, token)
}

async fn uid_of(world: &World, user: &str) -> String {
    world.get(Kind::User, user).await.unwrap().meta().uid.clone()
}

#[tokio::test(start_paused = true)]
async fn an_added_account_logs_in_as_the_user_that_was_made_for_it() {
    let mut world = World::new().await;
    let admin = world.admin();
    assert_eq!(add(&admin, "dave", false).await.unwrap(), "dave");
    assert!(matches!(add(&admin, "dave", false).await, Err(CommandError::AccountExists { .. })));
    world.roll_out(admin).await;
    let writes = world.backend.write_count();
    assert_eq!(log_in(&world, "dave", "new-password").await.unwrap().user_uid, uid_of(&world, "dave").await);
    assert_eq!(world.backend.write_count(), writes);
}

#[tokio::test(start_paused = true)]
async fn the_mapping_method_decides_what_becomes_of_a_name_that_is_taken() {
    for (method, expected) in [
        (MappingMethod::Claim, None),
        (MappingMethod::Lookup, None),
        (MappingMethod::Add, Some("carol")),
        (MappingMethod::Generate, Some("carol2")),
    ] {
        let (mut world, token) = world_with_carol().await;
        world.bundle.providers[0].mapping_method = method;
        match add(&world.admin(), "carol", false).await {
            Err(CommandError::NameTaken { owner, .. }) => assert_eq!((&*owner, expected), ("corp:carol", None)),
            outcome => assert_eq!(Some(outcome.unwrap().as_str()), expected),
        }
        assert!(world.review(&token).await.is_ok(), "{method:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_in_another_file_is_taken_before_its_first_login() {
    let mut world = World::new().await;
    world.set_password_file("guests", &[("dave", "dave-password")]).await;
    let outcome = add(&world.admin(), "dave", false).await;
    assert!(matches!(outcome, Err(CommandError::NameTaken { owner, .. }) if owner == "guests:dave"));
}

#[tokio::test(start_paused = true)]
async fn a_successor_gets_the_last_holders_rights_only_on_request_and_never_their_uid() {
    let (mut world, token) = world_with_alice().await;
    let old_uid = uid_of(&world, "alice").await;
    world.set_password_file("staff", &[]).await;
    let admin = world.admin();
    let Err(CommandError::AccountWouldInherit(rights)) = add(&admin, "alice", false).await else { panic!() };
    assert_eq!(rights.groups, ["team"]);
    assert_eq!(rights.bindings, ["the role of alice"]);
    add(&admin, "alice", true).await.unwrap();
    world.roll_out(admin).await;
    assert_ne!(log_in(&world, "alice", "new-password").await.unwrap().user_uid, old_uid);
    assert!(world.review(&token).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_removal_ends_access_at_once_and_keeps_a_namesake_out_until_the_name_is_released() {
    let (mut world, token) = world_with_alice().await;
    let old_uid = uid_of(&world, "alice").await;
    let admin = world.admin();
    Removal::of(&admin, &admin.cluster.files, "alice", None).await.unwrap().lock_out().await.unwrap();
    assert!(world.review(&token).await.is_err());
    assert!(log_in(&world, "alice", "alice-password").await.is_none());
    assert!(matches!(release(&admin, "alice", true).await, Err(CommandError::RemovalUnfinished { .. })));

    remove(&admin, "alice", None).await.unwrap();
    world.roll_out(admin).await;
    world.set_password_file("guests", &[("alice", "namesake")]).await;
    assert!(log_in(&world, "alice", "namesake").await.is_none());
    assert!(release(&world.admin(), "alice", false).await.unwrap());
    assert!(!release(&world.admin(), "alice", false).await.unwrap());
    assert_ne!(log_in(&world, "alice", "namesake").await.unwrap().user_uid, old_uid);
}

#[tokio::test(start_paused = true)]
async fn removing_an_account_spares_the_holder_of_its_name() {
    let (mut world, token) = world_with_carol().await;
    world.set_password_file("staff", &[("carol", "namesake")]).await;
    let admin = world.admin();
    assert_eq!(remove(&admin, "carol", None).await.unwrap().user, None);
    // The line is gone, and a second run still means the same account.
    assert_eq!(remove(&admin, "carol", None).await.unwrap().user, None);
    assert!(world.review(&token).await.is_ok());
    assert_eq!(remove(&admin, "carol", Some("corp")).await.unwrap().identities, ["corp:carol"]);
    assert!(world.review(&token).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_name_that_two_files_list_is_removed_with_the_first_files_account() {
    for (provider, removed_user) in [("staff", Some("bob")), ("guests", None)] {
        let mut world = World::new().await;
        world.set_password_file("guests", &[("bob", "another")]).await;
        let admin = world.admin();
        assert_eq!(remove(&admin, "bob", Some(provider)).await.unwrap().user.as_deref(), removed_user);
        world.roll_out(admin).await;
        assert!(log_in(&world, "bob", "another").await.is_none());
        assert_eq!(log_in(&world, "bob", "bob-password").await.is_some(), removed_user.is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn a_removal_refuses_a_name_that_means_nobody_or_several() {
    let mut world = World::new().await;
    world.set_password_file("guests", &[("bob", "another")]).await;
    let admin = world.admin();
    assert!(matches!(remove(&admin, "bob", None).await, Err(CommandError::Ambiguous { .. })));
    assert!(matches!(remove(&admin, "dave", None).await, Err(CommandError::NoSuchPerson { .. })));
    assert!(matches!(remove(&admin, "alice", Some("guests")).await, Err(CommandError::NoSuchAccount { .. })));
    assert_eq!(world.backend.write_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_release_passes_on_rights_or_a_user_only_on_request() {
    let (mut world, _) = world_with_alice().await;
    world.set_password_file("staff", &[]).await;
    let admin = world.admin();
    assert!(matches!(release(&admin, "alice", false).await, Err(CommandError::LoginWouldInherit(_))));
    world.cluster.state().bound_users.clear();
    assert!(matches!(release(&admin, "alice", false).await, Err(CommandError::LoginWouldInherit(_))));
    world.delete(Kind::Group, "team").await;
    assert!(matches!(release(&admin, "alice", false).await, Err(CommandError::UserStillExists { .. })));
    assert!(release(&admin, "alice", true).await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_release_does_not_revive_a_password_that_is_still_in_force() {
    let (world, _) = world_with_alice().await;
    let admin = world.admin();
    remove(&admin, "alice", None).await.unwrap();
    assert!(release(&admin, "alice", false).await.unwrap());
    assert!(log_in(&world, "alice", "alice-password").await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_new_password_ends_the_old_one_and_its_tokens_before_it_is_in_force() {
    let (mut world, token) = world_with_alice().await;
    let login = log_in(&world, "alice", "alice-password").await.unwrap();
    let imported = OAuthAccessToken { identity: String::new(), source: TokenSource::default(), ..login };
    let imported = issue(&world, imported).await;
    let bobs = issue(&world, log_in(&world, "bob", "bob-password").await.unwrap()).await;
    let admin = world.admin();
    assert!(matches!(passwd(&admin, "dave").await, Err(CommandError::NoSuchAccount { .. })));
    passwd(&admin, "alice").await.unwrap();
    assert!(world.review(&token).await.is_err());
    assert!(world.review(&imported).await.is_err());
    assert!(world.review(&bobs).await.is_ok());
    assert!(log_in(&world, "alice", "alice-password").await.is_none());

    world.roll_out(admin).await;
    let admin = world.admin();
    forget_earlier_passwords(&admin, &admin.cluster.files[0], "alice", &hash("new-password")).await;
    assert!(world.get(Kind::RetiredPasswords, "staff:alice").await.is_none());
    assert!(log_in(&world, "alice", "new-password").await.is_some());
    assert!(world.review(&token).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_removal_is_finished_by_a_second_run() {
    for steps in 1.. {
        let (world, token) = world_with_alice().await;
        let admin = world.admin();
        let writes = world.backend.write_count();
        let has_finished = run_for(steps, remove(&admin, "alice", None)).await;
        let has_written = world.backend.write_count() > writes;
        assert_eq!(world.review(&token).await.is_err(), has_written, "after {steps} steps");

        remove(&admin, "alice", None).await.unwrap();
        world.settle().await;
        for kind in [Kind::User, Kind::Identity, Kind::OAuthAccessToken] {
            assert_eq!(world.count(kind), 0, "{kind:?} after {steps} steps");
        }
        assert_eq!(json!(world.get(Kind::Group, "team").await)["users"], json!(["bob"]));
        assert!(world.cluster.state().bound_users.is_empty());
        assert!(!admin.cluster.files[0].has_line("alice").await.unwrap());
        assert!(world.get(Kind::RemovedUser, "alice").await.is_some());
        if has_finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_add_lets_no_old_password_in_and_is_finished_by_a_second_run() {
    for steps in 1.. {
        let (mut world, _) = world_with_alice().await;
        let admin = world.admin();
        remove(&admin, "alice", None).await.unwrap();
        let has_finished = run_for(steps, add(&admin, "alice", false)).await;
        assert!(log_in(&world, "alice", "alice-password").await.is_none(), "after {steps} steps");
        if !has_finished {
            add(&admin, "alice", false).await.unwrap();
        }
        world.roll_out(admin).await;
        assert!(log_in(&world, "alice", "new-password").await.is_some(), "after {steps} steps");
        if has_finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_release_is_finished_by_a_second_run() {
    for steps in 1.. {
        let (mut world, _) = world_with_alice().await;
        let admin = world.admin();
        remove(&admin, "alice", None).await.unwrap();
        world.roll_out(admin).await;
        let has_finished = run_for(steps, release(&world.admin(), "alice", false)).await;
        assert_eq!(release(&world.admin(), "alice", false).await.unwrap(), !has_finished);
        world.set_password_file("staff", &[("alice", "alice-password")]).await;
        assert!(log_in(&world, "alice", "alice-password").await.is_some(), "after {steps} steps");
        if has_finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_change_of_password_is_finished_by_a_second_run() {
    for steps in 1.. {
        let (mut world, token) = world_with_alice().await;
        let admin = world.admin();
        let has_finished = run_for(steps, passwd(&admin, "alice")).await;
        // The real command salts its hash, so even the same password gets another one.
        let changed = change_password(&admin, &admin.cluster.files[0], "alice", &hash("second-password")).await;
        changed.unwrap().old_password_ended.unwrap();
        assert!(world.review(&token).await.is_err(), "after {steps} steps");
        world.roll_out(admin).await;
        assert!(log_in(&world, "alice", "second-password").await.is_some(), "after {steps} steps");
        if has_finished {
            break;
        }
    }
}
