//! Disabling, enabling and revoking, and what an admin sees of people.

use super::harness::*;
use super::login_methods::{METHODS, log_in_by, site_with_every_method};
use portcullis_api::Kind;
use portcullis_api::people::{InvitationRequest, NewGrant, PeopleQuery, PersonState};
use portcullis_identity::accounts::admin::{NewAccount, Removal};
use portcullis_identity::cluster::RoleBinding;
use portcullis_identity::review::{PresentedToken, stream_may_continue};
use portcullis_identity::testing::providers::line;
use portcullis_identity::{Caller, Error, InvalidToken, access, people};
use serde_json::json;

#[tokio::test(start_paused = true)]
async fn disabling_shuts_every_way_in_and_enabling_revives_nothing() {
    let site = site_with_every_method().await;
    for (method, user) in METHODS {
        let unspent_code = log_in_by(&site, method).await.parameter("code");
        let tokens = site.agent().exchange(&log_in_by(&site, method).await.parameter("code")).await.tokens();
        assert!(people::disable(&site.root(), user, "left").await.unwrap().changed);
        assert!(!people::disable(&site.root(), user, "again").await.unwrap().changed);
        assert!(site.user_of(&tokens).await.is_err());
        let name = PresentedToken::parse(&tokens.access).unwrap().object_name;
        assert!(!stream_may_continue(&site.replicas[1].core, &name, &mut Default::default()));
        assert!(log_in_by(&site, method).await.text.contains("disabled"), "{method}");
        assert!(site.audit.take_summaries().contains(&"login deny disabled".to_owned()));

        people::enable(&site.root(), user, "").await.unwrap();
        assert!(site.user_of(&tokens).await.is_err());
        site.agent().exchange(&unspent_code).await.expect(400);
        let again = site.agent().exchange(&log_in_by(&site, method).await.parameter("code")).await.tokens();
        site.pass(1).await;
        assert_eq!(
            (site.user_of(&tokens).await, site.user_of(&again).await.unwrap().as_str()),
            (Err(InvalidToken::Unknown), user)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn revoking_ends_sessions_and_nothing_else() {
    let site = Site::new().await;
    let [session, bobs] = [site.tokens("alice", OFFLINE).await, site.tokens("bob", "").await];
    people::revoke(&site.root(), "alice", "laptop stolen").await.unwrap();
    let line = site.audit.take().pop().unwrap();
    assert_eq!(
        [&line["event"], &line["actor"], &line["user"], &line["detail"]],
        ["user_revoked", "root", "alice", "laptop stolen"]
    );
    site.agent().refresh(&session).await.expect(400);
    for tokens in [bobs, site.tokens("alice", "").await] {
        assert!(site.user_of(&tokens).await.is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn a_suspension_holds_before_a_first_login_and_past_a_deleted_user_but_not_for_a_successor() {
    let mut site = Site::new().await;
    people::disable(&site.root(), "alice", "").await.unwrap();
    assert!(site.oc_login("alice", "alice-password").await.text.contains("disabled"));
    site.delete(Kind::User, "alice").await;
    site.delete(Kind::Identity, "staff:alice").await;
    assert!(site.oc_login("alice", "alice-password").await.text.contains("disabled"));

    let admin = site.admin();
    Removal::of(&admin, &admin.cluster.files, "alice", None).await.unwrap().run().await.unwrap();
    let account = NewAccount::new(&admin, &admin.cluster.files[0], "alice").await.unwrap();
    let hash = line("", "successor").trim().trim_start_matches(':').into();
    account.write(&account.choose_user(false).await.unwrap(), &hash, None).await.unwrap();
    site.roll_out(admin).await;
    site.oc_login("alice", "successor").await.expect(302);
}

#[tokio::test(start_paused = true)]
async fn each_change_needs_its_own_right_and_a_token_that_is_not_scoped() {
    let site = Site::new().await;
    let bob = site.caller(&site.token("bob", "").await).await;
    site.cluster.allow("bob", "revoke users/alice");
    people::revoke(&bob, "alice", "").await.unwrap();
    let refusals = [
        people::disable(&bob, "alice", "").await.map(drop),
        people::enable(&bob, "alice", "").await.map(drop),
        people::reset_mfa(&bob, "alice", "").await.map(drop),
        people::revoke(&bob, "nobody", "").await.map(drop),
        people::list(&bob, &PeopleQuery::default()).await.map(drop),
        people::show(&bob, "alice").await.map(drop),
        people::review(&bob, 0, "").await.map(drop),
        people::invite(&bob, "alice", &InvitationRequest::default()).await.map(drop),
    ];
    assert!(refusals.iter().all(|outcome| matches!(outcome.as_ref().unwrap_err().error(), Error::Forbidden(_))));
    let line = site.audit.take().pop().unwrap();
    assert_eq!(
        [&line["event"], &line["decision"], &line["actor"], &line["user"]],
        ["user_invited", "deny", "bob", "alice"]
    );

    site.cluster.allow("bob", "list users");
    assert!(people::review(&bob, 0, "").await.unwrap_err().to_string().contains("clusterrolebindings"));
    let with_bindings = PeopleQuery { with_bindings: true, ..PeopleQuery::default() };
    assert_eq!(people::list(&bob, &with_bindings).await.unwrap().people[0].bindings, None);
    site.cluster.allow("bob", "*");
    assert!(people::disable(&bob, "bob", "").await.unwrap_err().to_string().contains("shut yourself out"));
    assert!(people::reset_mfa(&bob, "bob", "").await.unwrap_err().to_string().contains("your own account"));
    let own_link = people::invite(&bob, "bob", &InvitationRequest::default()).await;
    assert!(own_link.unwrap_err().to_string().contains("your own account"));
    assert!(matches!(people::disable(&bob, "nobody", "").await.unwrap_err().error(), Error::NotFound(_)));
    let scoped = site.review(&site.tokens("bob", "&scope=user:info").await.access).await.unwrap();
    assert!(Caller::new(&site.context(), &scoped).is_err());
}

#[tokio::test(start_paused = true)]
async fn people_are_searched_and_paged_with_those_who_have_not_logged_in() {
    let site = Site::new().await;
    site.token("bob", "").await;
    site.create(Kind::User, json!({"metadata": {"name": "carol"}, "fullName": "Carol Ö", "identities": ["gone:1"]}))
        .await;
    site.add_group("Night-Shift", &["alice", "carol"]).await;
    let page = async |search: &str, after: &str| {
        let query = PeopleQuery { search: search.to_owned(), after: after.to_owned(), limit: 2, with_bindings: false };
        let page = people::list(&site.root(), &query).await.unwrap();
        (Vec::from_iter(page.people.into_iter().map(|person| person.name)).join(" "), page.total, page.next)
    };
    assert_eq!(page("", "").await, ("alice bob".to_owned(), 3, Some("bob".to_owned())));
    assert_eq!(page("", "bob").await, ("carol".to_owned(), 3, None));
    assert_eq!(page(" night", "").await, ("alice carol".to_owned(), 2, None));
    assert_eq!(page("ö", "").await.0, "carol");
    let bob = people::show(&site.root(), "bob").await.unwrap();
    assert_eq!((bob.sessions, bob.recent_logins.len(), bob.person.last_login.unwrap().as_second()), (1, 1, site.now()));
}

#[tokio::test(start_paused = true)]
async fn a_review_has_effective_roles_and_flags_the_dormant_and_the_orphaned() {
    let site = Site::new().await;
    site.token("bob", "").await;
    site.pass(91 * 24 * 60 * 60).await;
    site.token("alice", "").await;
    site.create(Kind::User, json!({"metadata": {"name": "carol"}, "fullName": "=cmd|x", "identities": ["gone:1"]}))
        .await;
    site.add_group("team", &["alice", "never-existed"]).await;
    let binding = |role: &str, namespace: &str, users: &[&str], group: &str| RoleBinding {
        name: role.to_owned(),
        role: role.to_owned(),
        namespace: namespace.to_owned(),
        users: users.iter().map(ToString::to_string).collect(),
        groups: vec![group.to_owned()],
    };
    site.cluster.state().role_bindings = vec![
        binding("edit", "shop", &["left", "system:kube-scheduler"], "team"),
        binding("cluster-admin", "", &[], "oncall"),
        binding("view", "", &[], "system:authenticated"),
    ];
    let grant = NewGrant { user: "alice".to_owned(), group: "oncall".to_owned(), seconds: 600, reason: "r".to_owned() };
    access::create(&site.root(), &grant).await.unwrap();

    let review = people::review(&site.root(), 0, "").await.unwrap();
    let flags = Vec::from_iter(review.people.iter().map(|it| (it.person.name.as_str(), it.dormant, it.orphaned)));
    let expected = [
        ("alice", false, false),
        ("bob", true, false),
        ("carol", false, true),
        ("left", false, true),
        ("never-existed", false, true),
    ];
    assert_eq!(flags, expected);
    assert_eq!(
        (review.people[1].person.last_login.is_some(), review.people[2].person.state),
        (true, PersonState::NoAccount)
    );
    let csv = people::to_csv(&review);
    assert!(csv.contains("\"edit in shop through team, cluster-admin through oncall until 2027-"), "{csv}");
    assert!(csv.contains("\"carol\",\"'=cmd|x\"") && csv.ends_with("\"view through system:authenticated\"\n"), "{csv}");
}

#[tokio::test(start_paused = true)]
async fn someone_who_is_disabled_can_do_nothing_with_what_kube_apiserver_has_cached() {
    let site = Site::new().await;
    site.cluster.allow("bob", "*");
    let cached = site.review(&site.token("bob", "").await).await.unwrap();
    let from_before = Caller::new(&site.context(), &cached).unwrap();
    people::disable(&site.root(), "bob", "").await.unwrap();
    assert!(Caller::new(&site.context(), &cached).is_err());
    assert!(people::enable(&from_before, "bob", "").await.unwrap_err().to_string().contains("themselves"));
}

#[tokio::test(start_paused = true)]
async fn a_suspension_holds_for_an_identity_that_joined_later() {
    let site = Site::new().await;
    people::disable(&site.root(), "alice", "").await.unwrap();
    site.patch(Kind::User, "alice", json!({"identities": ["staff:alice", "sso:alice"]})).await;
    site.delete(Kind::User, "alice").await;
    site.create(Kind::User, json!({"metadata": {"name": "alice"}, "identities": ["sso:alice"]})).await;
    assert_eq!(people::show(&site.root(), "alice").await.unwrap().person.state, PersonState::Disabled);
}

#[tokio::test(start_paused = true)]
async fn a_namesake_in_a_file_that_is_edited_by_hand_gets_no_factor_of_the_last_holders() {
    for user_was_deleted in [false, true] {
        let mut site = Site::new().await;
        site.enrol("alice").await;
        site.set_password_file("staff", &[]).await;
        site.pass(20).await;
        if user_was_deleted {
            site.delete(Kind::User, "alice").await;
            site.delete(Kind::Identity, "staff:alice").await;
        }
        site.set_password_file("staff", &[("alice", "newcomer")]).await;
        site.oc_login("alice", "newcomer").await.expect(302);
    }
}
