//! What an auditor is handed: the review and the history.

use super::{Person, each};
use crate::harness::*;
use rustix::process::Signal;
use serde_json::json;

const REPLICAS: [&str; 2] = ["server-0", "server-1"];

pub(super) fn a_review_is_safe_to_hand_over(admin: &Person<'_>) {
    admin.shell.run("kubectl create clusterrolebinding left-behind --clusterrole=edit --user='=1+1'").ok();
    let auditor = Person::from_portcullis_login(admin.cluster, "user11");
    let csv = auditor.run("access review -o csv").ok();
    let row = |start: &str| csv.lines().find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("{csv}"));
    assert!(row(r#""'=1+1","#).ends_with(r#""true","edit""#));
    assert!(row(r#""careful","#).contains(r#""totp""#));
    auditor.run("access review -o csv > /dev/full").fails_with("cannot write the review");

    let table = auditor.run("access review").ok();
    assert!(table.lines().any(|line| line.split_whitespace().take(2).eq(["=1+1", "orphaned"])), "{table}");
    let review = auditor.json("access review --dormant-after 1s");
    let people = review["people"].as_array().unwrap();
    assert_eq!(people.iter().find(|person| person["name"] == "user20").unwrap()["dormant"], true);

    let listed = auditor.run("user list");
    assert!(listed.stderr.contains("the password files were not checked"), "{listed:?}");
    assert!(listed.ok().contains("careful"));
    Person::from_oc_login(admin.cluster, "user42").run("access review").fails_with("cannot list");
}

/// The operator is not running.
pub(super) async fn accounts_are_managed_without_replicas_and_the_history_outlasts_them(admin: &Person<'_>) {
    let cluster = admin.cluster;
    let events_of = |user: &str| admin.json(&format!("audit --since 1h --user {user}"))["events"].take();
    let before = ["invited", "user21", "user40"].map(events_of);
    let [invited, suspended, requester] = before.each_ref().map(|events| each(events, "event"));
    assert!(["user_added", "invitation_accepted"].iter().all(|event| invited.contains(event)), "{invited:?}");
    assert_eq!(suspended, ["user_revoked", "user_enabled", "user_disabled"]);
    assert_eq!(requester[..4], ["access_ended", "access_approved", "access_requested", "access_denied"]);
    assert_eq!(each(&before[2], "actor")[..4], ["user40", "user41", "user40", "user41"]);
    let has_login = async || each(&admin.json("audit --logins --user user20")["events"], "event").contains(&"login");
    eventually("the login is in the history", has_login).await;

    // A replica that is frozen accepts a connection and never answers.
    REPLICAS.iter().for_each(|replica| cluster.signal(replica, Signal::STOP));
    let added = admin.shell.pipe(PASSWORD, "portcullis user add unheard --no-wait");
    assert!(added.code == Some(0) && added.stderr.contains("history does not have this change"), "{added:?}");
    REPLICAS.iter().for_each(|replica| drop(cluster.local("kill", replica).ok()));
    let listed = admin.run("user list -o json");
    assert!(listed.stderr.contains("only the accounts in password files"), "{listed:?}");
    assert!(listed.ok().contains(&json!({"name": "unheard", "provider": "htpasswd"}).to_string()));
    let unfinished = admin.run("user add uninvited --invite --no-wait").fails_with("but not invited");
    let (_, advice) = unfinished.stderr.split_once("To finish, run: ").unwrap();

    for process in REPLICAS.into_iter().chain(["operator"]) {
        cluster.local("start", process).ok();
    }
    cluster.converge();
    assert!(admin.shell.run(advice).ok().contains("/invitation?"));
    assert_eq!(["invited", "user21", "user40"].map(events_of), before);
    let newest = admin.run("audit --search ACCESS_ --limit 1");
    assert!(newest.stderr.contains("older events") && newest.stdout.lines().count() == 2, "{newest:?}");
    assert_eq!(admin.json("audit --until 2020-01-05")["events"], json!([]));
}
