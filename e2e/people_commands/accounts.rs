//! Invitations, a person's own password, and suspension.

use super::authenticator::accept;
use super::{Person, each, watch_namespaces};
use crate::harness::*;
use serde_json::json;

const NEW_PASSWORD: &str = "another-horse-8R";

pub(super) async fn an_invitation_is_spent_only_by_its_form(admin: &Person<'_>) {
    let cluster = admin.cluster;
    let added = admin.json("user add invited --invite --group crew --role view -n default -n kube-public");
    assert_eq!(each(&added["bindings"], "namespace"), ["default", "kube-public"]);
    assert_eq!(admin.json("user show invited")["state"], "invited");
    let first_link = added["invitation"].as_str().unwrap();
    let renewed = admin.json("user invite invited --valid-for 1h");
    assert_eq!(renewed["setsPassword"], true);
    let link = renewed["invitation"].as_str().unwrap();
    cluster.catch_up().await;
    assert_ne!(cluster.jar().get(first_link).await.status, 200);

    // A chat program fetches the link first.
    cluster.jar().get(link).await.expect(200);
    let (done, _) = accept(cluster, link, PASSWORD, false).await;
    assert!(done.status == 200 && done.text.contains("portcullis login https://"), "{done:#?}");
    assert_ne!(cluster.jar().get(link).await.status, 200);

    let invited = Person::from_oc_login(cluster, "invited");
    invited.shell.run("oc get configmaps -n kube-public").ok();
    let account = invited.json("whoami");
    assert_eq!((&account["user"], &account["methods"]), (&json!("invited"), &json!(["basic"])));
    assert!(account["groups"].as_array().unwrap().contains(&json!("crew")), "{account}");
    let table = admin.run("user list").ok();
    let row = table.lines().find(|line| line.starts_with("invited ")).unwrap();
    assert!(row.contains(" active ") && row.ends_with("view in default, view in kube-public"), "{row}");

    let reset = admin.json("user passwd invited --invite");
    cluster.catch_up().await;
    invited.run("whoami").fails_with("your session has ended");
    cluster.attempt_at(0, "invited", PASSWORD).await.expect(401);
    accept(cluster, reset["invitation"].as_str().unwrap(), NEW_PASSWORD, false).await.0.expect(200);
    cluster.attempt_at(1, "invited", NEW_PASSWORD).await.expect(302);
}

pub(super) async fn a_person_changes_their_own_password(admin: &Person<'_>) {
    let cluster = admin.cluster;
    admin.run("passwd").fails_with("holds no person's login");
    let other_token = cluster.token("user20").await;
    let person = Person::from_portcullis_login(cluster, "user20");
    person.shell.pipe("short", "portcullis passwd").fails_with("12 characters");
    let changed = person.shell.pipe(&format!("{NEW_PASSWORD}\r\n"), "portcullis passwd").ok();
    assert!(changed.ends_with(&format!("portcullis login {} --user=user20", cluster.text("server"))), "{changed}");

    cluster.catch_up().await;
    person.run("whoami").fails_with("log in again");
    assert_eq!(cluster.gateway_status(&other_token).await, 401);
    cluster.attempt_at(0, "user20", PASSWORD).await.expect(401);
    cluster.attempt_at(1, "user20", NEW_PASSWORD).await.expect(302);
}

pub(super) async fn disabling_closes_a_watch_and_enabling_revives_nothing(admin: &Person<'_>) {
    let cluster = admin.cluster;
    cluster.make_admin("user21").await;
    let session = Person::from_portcullis_login(cluster, "user21");
    let token = cluster.token("user21").await;
    let mut watch = watch_namespaces(cluster, &token).lines().await;
    watch.event().await;

    Person::from_oc_login(cluster, "user11").run("user disable user21").fails_with("cannot");
    assert_eq!(cluster.gateway_status(&token).await, 200);
    admin.run("user disable user21 --reason 'on\n\tleave\u{1b}[2J\u{202e}'").ok();
    while watch.next().await.is_some() {}
    cluster.catch_up().await;
    Person::new(cluster).oc_login("user21", PASSWORD).fails_with("disabled");
    let shown = admin.run("user show user21").ok();
    assert!(shown.lines().any(|line| line.starts_with("Reason:") && line.ends_with("on leave [2J")), "{shown}");

    for changed in [true, false] {
        assert_eq!(admin.json("user enable user21")["changed"], changed);
    }
    cluster.catch_up().await;
    assert_eq!(cluster.gateway_status(&token).await, 401);
    session.run("whoami").fails_with("has ended; log in again");

    let token = cluster.token("user21").await;
    assert_eq!(cluster.gateway_status(&token).await, 200);
    admin.run("user revoke user21").ok();
    cluster.comes_to_refuse(&token).await;
    admin.run("user revoke nobody").fails_with("there is no user");
    admin.run("user disable kube:admin").fails_with("delete the Secret kubeadmin");
}
