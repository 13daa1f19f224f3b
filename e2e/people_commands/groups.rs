//! `portcullis group`, and `user add --group`.

use super::{Person, each};
use crate::harness::*;
use serde_json::json;

pub(super) fn edits_are_safe_to_repeat_and_to_race(admin: &Person<'_>) {
    admin.run("group add 'Night shift' alice").fails_with("portcullis group create 'Night shift'");
    for changed in [true, false] {
        assert_eq!(admin.json("group create 'Night shift'")["changed"], changed);
    }
    admin.run("group add 'Night shift' alice alcie").fails_with("nobody is called alcie, so nothing was changed");
    std::thread::scope(|scope| {
        for number in 0..5 {
            scope.spawn(move || admin.run(&format!("group add 'Night shift' user{number} a/b")).ok());
        }
    });
    assert_eq!(admin.json("group add 'Night shift' user0 newcomer --allow-unknown")["added"], json!(["newcomer"]));
    let removal = admin.run("group remove 'Night shift' user4 alice");
    assert!(removal.stderr.contains("does not list alice"), "{removal:?}");
    assert_eq!(removal.ok(), "Took user4 out of Group Night shift.");

    let mut members: Vec<String> =
        serde_json::from_value(admin.json("group list")["groups"][0]["users"].take()).unwrap();
    members.sort();
    assert_eq!(members, ["b64:YS9i", "newcomer", "user0", "user1", "user2", "user3"]);
    for changed in [true, false] {
        assert_eq!(admin.json("group delete 'Night shift'")["changed"], changed);
    }
}

pub(super) async fn what_may_not_be_edited_is_refused_before_any_write(admin: &Person<'_>) {
    let cluster = admin.cluster;
    let metadata = json!({"name": "staff", "annotations": {"oauth.openshift.io/idp.corp": "synced"}});
    cluster.post(&format!("{USER_API}/groups"), &json!({"metadata": metadata})).await.expect(201);
    for arguments in [
        "group add staff alice",
        "group remove staff alice",
        "group delete staff",
        "user add refused --group crew --group staff --invite",
    ] {
        admin.run(arguments).fails_with("Group staff comes from provider corp");
    }
    admin.run("user add refused --group system:masters --invite").fails_with("must not contain ':'");
    admin.run("user add refused --invite --valid-for 31d").fails_with("at most 30d");

    // This delegate may add accounts and read Groups, but may neither write a Group nor invite.
    let resources = "secrets,configmaps,oauths.config.openshift.io,records.store.portcullis.dev";
    let setup = format!(
        "kubectl create clusterrole accounts --verb='*' --resource={resources} && \
         kubectl create clusterrolebinding accounts --clusterrole=accounts --user=user10 && \
         kubectl create clusterrolebinding auditors --clusterrole=portcullis:auditor --user=user10 --user=user11"
    );
    admin.shell.run(&setup).ok();
    let delegate = Person::from_oc_login(cluster, "user10");
    delegate.shell.pipe(PASSWORD, "portcullis user add refused --group crew").fails_with("cannot write Group crew");
    delegate.run("user add refused --invite").fails_with("needs the verb invite");

    assert!(!each(&admin.json("user list")["users"], "name").contains(&"refused"));
    assert_eq!(
        admin.json("group list"),
        json!({"groups": [{"name": "staff", "syncedBy": "provider corp", "users": []}]})
    );
}
