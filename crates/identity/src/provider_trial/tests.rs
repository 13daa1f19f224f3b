use super::*;
use crate::cluster::UserInfo;
use crate::login::{Method, PasswordAttempt, with_password};
use crate::testing::World;
use crate::testing::providers::{FakeProvider, Kind as FakeKind};
use portcullis_api::Kind;
use serde_json::json;

async fn world_with_directory() -> (World, FakeProvider) {
    let mut world = World::new().await;
    let directory = FakeProvider::new(FakeKind::Directory);
    directory.add_account("dana", "dana-password", &["dev", "admins"]);
    world.set_fake_provider("corp", &directory).await;
    world.cluster.allow("root", "update portcullises/cluster");
    world.audit.take();
    (world, directory)
}

async fn trial_by(world: &World, caller: &str, provider: &str, user: &str, password: &str) -> Result<Trial, Refusal> {
    let caller = Caller::new(&world.context(), &UserInfo { username: caller.to_owned(), ..UserInfo::default() })?;
    let writes = world.backend.write_count();
    let request = TrialRequest { provider: provider.to_owned(), user: user.to_owned(), password: password.into() };
    let outcome = run(&caller, &request).await;
    assert_eq!(world.backend.write_count(), writes, "a trial has written");
    outcome
}

async fn trial(world: &World, provider: &str, user: &str) -> Trial {
    trial_by(world, "root", provider, user, &format!("{user}-password")).await.unwrap()
}

#[track_caller]
fn assert_fails_at(trial: &Trial, step: StepName, words: &str) {
    let failed = trial.steps.iter().find(|it| it.step == step);
    assert!(trial.failed_step() == Some(step) && failed.unwrap().detail.contains(words), "{trial:#?}");
}

async fn log_in(world: &World, name: &str) {
    let password = &format!("{name}-password").into();
    let attempt = PasswordAttempt { name, password, method: Method::Basic, provider: None, known_browser_cookie: None };
    with_password(&world.context(), attempt).await.unwrap();
    world.settle().await;
}

#[tokio::test(start_paused = true)]
async fn a_trial_shows_what_a_login_then_gives() {
    let (world, directory) = world_with_directory().await;
    world.create(Kind::Group, json!({"metadata": {"name": "admins"}})).await;
    world.create(Kind::Group, json!({"metadata": {"name": "by-hand"}, "users": ["dana"]})).await;
    world.audit.take();
    let first = trial(&world, "corp", "dana").await;
    let steps: Vec<_> = first.steps.iter().map(|step| step.step.to_string()).collect();
    assert_eq!(steps.join(" "), "in-force reachable password account identity user groups suspension second-factor");
    assert_eq!(json!([first.failed_step(), first.identity, first.user]), json!([null, "corp:dana", "dana"]));
    assert_eq!(first.steps[5].detail, "dana (a new User)");
    assert_eq!(first.steps[6].detail, "by-hand, dev; ignored, because those Groups have another owner: admins");
    let lines = world.audit.take();
    let audited = ["event", "decision", "actor", "provider", "user"].map(|field| &lines[0][field]);
    assert_eq!(json!([lines.len(), audited]), json!([1, ["provider_tested", "allow", "root", "corp", "dana"]]));

    log_in(&world, "dana").await;
    assert_eq!(world.replicas[0].core.store.index().unwrap().groups_of("dana"), first.groups);
    directory.add_account("dana", "dana-password", &["ops"]);
    let later = trial(&world, "corp", "dana").await;
    assert_eq!(json!([later.steps[5].detail, later.groups]), json!(["dana (an existing User)", ["by-hand", "ops"]]));

    // A login would delete the last holder's User and Identity to make way for this namesake.
    directory.add_account("erin", "erin-password", &[]);
    directory.state().accounts.get_mut("erin").unwrap().origin = "first".to_owned();
    log_in(&world, "erin").await;
    directory.state().accounts.get_mut("erin").unwrap().origin = "second".to_owned();
    assert_eq!(trial(&world, "corp", "erin").await.steps[5].detail, "erin (a new User)");
}

#[tokio::test(start_paused = true)]
async fn each_step_that_would_stop_a_login_is_named() {
    let (mut world, directory) = world_with_directory().await;
    assert_fails_at(&trial(&world, "absent", "dana").await, InForce, "no provider of this name");
    assert_fails_at(&trial(&world, "corp", "nobody").await, Password, "the password is wrong");
    assert!(!json!(world.audit.take()).to_string().contains("nobody"), "a name that was only typed is audited");
    directory.add_account("alice", "alice-password", &[]);
    assert_fails_at(&trial(&world, "corp", "alice").await, StepName::User, "belongs to an account of provider");

    world.bundle.installation.mfa.groups = vec!["dev".to_owned()];
    world.publish().await;
    assert_fails_at(&trial(&world, "corp", "dana").await, StepName::SecondFactor, "spec.mfa requires one");
    let state =
        json!({"metadata": {"name": "dana"}, "userUID": "1", "identities": ["corp:dana"], "suspension": {"by": "bob"}});
    world.records.create(portcullis_api::Object::decode(Kind::UserState, state).unwrap()).await.unwrap();
    world.settle().await;
    assert_fails_at(&trial(&world, "corp", "dana").await, StepName::Suspension, "bob has disabled them");

    directory.state().is_down = true;
    assert_fails_at(&trial(&world, "corp", "dana").await, Reachable, "it is down");
    world.set_fake_provider("sso", &FakeProvider::new(FakeKind::Redirects)).await;
    assert_fails_at(&trial(&world, "sso", "dana").await, Password, "takes no passwords");
}

#[tokio::test(start_paused = true)]
async fn only_an_admin_may_try_and_not_without_limit() {
    let (world, directory) = world_with_directory().await;
    let refusal = trial_by(&world, "alice", "corp", "dana", "dana-password").await.unwrap_err();
    assert!(refusal.to_string().contains("cannot update portcullises"), "{refusal}");
    assert_eq!(world.audit.take_summaries(), ["provider_tested deny forbidden"]);
    for password in ["", &"a".repeat(MAX_FIELD_BYTES + 1)] {
        assert!(matches!(
            trial_by(&world, "root", "corp", "dana", password).await.unwrap_err().error(),
            Error::Malformed(_)
        ));
    }
    assert_eq!(directory.state().passwords_sent_for, [""; 0]);

    let caller =
        Caller::new(&world.context(), &UserInfo { username: "root".to_owned(), ..UserInfo::default() }).unwrap();
    let guess = TrialRequest { provider: "corp".to_owned(), user: "dana".to_owned(), password: "guess".into() };
    let outcomes = futures::future::join_all((0..40).map(|_| run(&caller, &guess))).await;
    let throttled = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
    assert!(throttled.filter(|refusal| matches!(refusal.error(), Error::RateLimited { .. })).count() >= 20);
}

#[tokio::test(start_paused = true)]
async fn a_browsers_trial_logs_nobody_in_and_its_address_expires() {
    let (mut world, _) = world_with_directory().await;
    let sso = FakeProvider::new(FakeKind::Redirects);
    sso.add_account("dana", "", &[]);
    world.set_fake_provider("sso", &sso).await;
    let url = trial_by(&world, "root", "sso", "", "").await.unwrap().url.unwrap();
    let (_, ticket) = url.split_once("?ticket=").unwrap();
    let context = world.context();
    let at_provider = begin_in_browser(&context, ticket, "csrf").await.unwrap();
    let (_, state) = at_provider.query_pairs().find(|(name, _)| name == "state").unwrap();
    let provider = context.settings.provider("sso").unwrap();
    let callback = |csrf_cookie| login::Callback {
        provider,
        redirect_uri: "",
        state: &state,
        code: Some("dana"),
        error: None,
        issuer: None,
        csrf_cookie: Some(csrf_cookie),
        known_browser_cookie: None,
    };
    assert!(login::finish_upstream(&context, callback("another browser's")).await.is_err());
    world.audit.take();
    let Ok(login::UpstreamStep::Tested(answer)) = login::finish_upstream(&context, callback("csrf")).await else {
        panic!("the trial became a login");
    };
    let trial = finish_in_browser(&context, provider, *answer).await.unwrap();
    assert_eq!((trial.failed_step(), trial.user.as_str(), world.count(Kind::User)), (None, "dana", 0));
    assert_eq!(world.audit.take_summaries(), ["provider_tested allow"]);

    world.pass(TICKET_SECONDS as u64).await;
    for ticket in [ticket, "", &state] {
        assert!(begin_in_browser(&context, ticket, "csrf").await.unwrap_err().to_string().contains("has expired"));
    }
}
