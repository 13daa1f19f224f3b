//! The hub's access review, and the names that have rights at a member.

use super::*;
use portcullis_api::Kind;
use portcullis_api::clusters::Member;
use portcullis_api::link::REPORT_PATH;
use portcullis_api::people::AccessReview;
use portcullis_identity::accounts::admin;
use portcullis_identity::cluster::RoleBinding;
use portcullis_identity::people;
use serde_json::json;

fn bind(site: &Site, role: &str, users: &[&str], groups: &[&str]) {
    let [users, groups] = [users, groups].map(|names| names.iter().map(|&name| name.to_owned()).collect());
    let binding =
        RoleBinding { name: role.to_owned(), namespace: "shop".to_owned(), role: role.to_owned(), users, groups };
    site.cluster.state().role_bindings.push(binding);
}

fn roles(review: &AccessReview, name: &str, cluster: &str) -> Vec<String> {
    let reviewed = review.people.iter().find(|it| it.person.name == name && it.cluster == cluster).unwrap();
    reviewed.person.bindings.iter().flatten().map(ToString::to_string).collect()
}

#[tokio::test(start_paused = true)]
async fn the_review_has_each_members_roles_and_own_accounts_and_says_what_it_may_lack() {
    let hub = Site::new().await;
    let [prod, test] = [hub.member("prod").await, hub.member("test").await];
    hub.add_group("developers", &["alice"]).await;
    bind(&prod, "view", &[], &["developers"]);
    bind(&prod, "admin", &["alice"], &[]);
    bind(&test, "edit", &["hub:alice", "hub:nobody"], &[]);
    bind(&test, "basic", &[], &["system:authenticated:oauth"]);
    hub.pass(5).await;

    let review = people::review(&hub.root(), 0, "").await.unwrap();
    assert_eq!(roles(&review, "alice", ""), ["view in shop on prod through developers", "edit in shop on test"]);
    assert_eq!(roles(&review, "alice", "prod"), ["admin in shop on prod"]);
    assert!(review.people.iter().any(|it| it.person.name == "nobody" && it.orphaned));
    assert_eq!(review.everyone[0].cluster, "test");
    assert!(review.members.iter().all(|member| member.gap.is_empty()), "{:?}", review.members);
    assert_eq!(roles(&people::review(&hub.root(), 0, "test").await.unwrap(), "alice", ""), ["edit in shop on test"]);
    assert_refused(people::review(&hub.root(), 0, "other").await, "no member of that name");

    let names: Vec<String> = (0..5000).map(|number| format!("hub:person{number}")).collect();
    bind(&prod, "many", &names.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    test.reach(None);
    hub.pass(10).await;
    let review = people::review(&hub.root(), 0, "").await.unwrap();
    assert!(review.members[0].gap.contains("more roles and accounts than it can report"));
    assert!(review.members[1].gap.contains("not known to be connected"));
    assert!(people::to_csv(&review).contains("Incomplete: it is not known to be connected"));

    for right in ["list users", "list rolebindings", "list clusterrolebindings"] {
        hub.cluster.allow("bob", right);
    }
    assert_refused(people::review(&hub.caller(&hub.token("bob", "").await).await, 0, "").await, "cannot list clusters");
}

#[tokio::test(start_paused = true)]
async fn a_name_with_a_role_at_a_member_does_not_pass_to_another_person() {
    let mut hub = Site::new().await;
    let prod = hub.member("prod").await;
    bind(&prod, "admin", &["hub:carol"], &[]);
    hub.create(Kind::User, json!({"metadata": {"name": "carol"}, "identities": ["gone:carol"]})).await;
    hub.delete(Kind::User, "carol").await;
    hub.set_password_file("staff", &[("carol", "carol-password")]).await;
    hub.pass(5).await;
    assert!(hub.oc_login("carol", "carol-password").await.text.contains("is reserved"));
    let refusal = admin::release(&hub.admin(), "carol", false).await.unwrap_err();
    assert!(format!("{refusal:?}").contains("the member prod"), "{refusal:?}");

    prod.cluster.state().role_bindings.clear();
    hub.pass(5).await;
    hub.token("carol", "").await;
}

#[tokio::test(start_paused = true)]
async fn a_member_cannot_make_the_review_larger_than_its_share() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let names: Vec<String> = (0..400).map(|number| format!("person{number}")).collect();
    hub.add_group("developers", &names.iter().map(String::as_str).collect::<Vec<_>>()).await;
    hub.pass(5).await;
    let report = json!({"byGroup": {"developers": [{"role": "r".repeat(250_000)}]}, "isCut": true});
    prod.call(&hub, REPORT_PATH, report).await.unwrap();
    hub.settle().await;
    let review = people::review(&hub.root(), 0, "").await.unwrap();
    let roles = review.people.iter().flat_map(|reviewed| reviewed.person.bindings.iter().flatten());
    assert!(roles.map(|binding| binding.role.len()).sum::<usize>() <= 64 * 1024 * 1024);
    assert!(review.members[0].gap.contains("too many roles"));
    // Only its accounts were cut, so it keeps no name reserved.
    assert!(!hub.records.fetch::<Member>("prod").await.unwrap().unwrap().may_bind("anyone"));
}

#[tokio::test(start_paused = true)]
async fn a_member_shows_what_it_gives_the_hubs_people_and_sends_admins_to_the_hub() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    prod.add_group("emergency", &["bob"]).await;
    bind(&prod, "admin", &["hub:carol"], &["developers", "emergency", "system:masters"]);
    let review = people::review(&prod.root(), 0, "").await.unwrap();
    assert_eq!(roles(&review, "hub:*", ""), ["admin in shop through developers"]);
    assert_eq!(roles(&review, "hub:carol", ""), ["admin in shop"]);
    for name in ["carol", "hub:carol"] {
        assert_refused(people::disable(&prod.root(), name, "").await, r#"if you mean "carol" of the hub https://"#);
    }
}
