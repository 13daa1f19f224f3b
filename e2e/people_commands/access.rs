//! Grants and requests.

use super::{Person, each, watch_namespaces};
use crate::harness::*;
use reqwest::Method;
use serde_json::{Value, json};

const REQUEST: &str = "access request --group on-call --reason 'disk\nfull'";

async fn may_list_namespaces(cluster: &Cluster, token: &str) -> bool {
    cluster.at_gateway(Method::GET, "/api/v1/namespaces", token).answer().await.status == 200
}

fn id_of(grant: &Value) -> &str {
    grant["id"].as_str().unwrap()
}

pub(super) async fn a_request_needs_an_approver_who_is_someone_else(admin: &Person<'_>) {
    let cluster = admin.cluster;
    admin.shell.run("kubectl create clusterrolebinding on-call --clusterrole=view --group=on-call").ok();
    admin.run("group create leads").ok();
    admin.run("group add leads user40 user41").ok();
    let policy = json!({"group": "on-call", "requesters": ["leads"], "approvers": ["leads"], "maxDuration": "2h"});
    admin.configure(json!({"access": {"policies": [policy]}})).await;
    let requester = Person::from_portcullis_login(cluster, "user40");
    let approver = Person::from_oc_login(cluster, "user41");
    let bystander = Person::from_oc_login(cluster, "user42");

    assert_eq!(each(&requester.json("access list")["requestable"], "group"), ["on-call"]);
    bystander.run(&format!("{REQUEST} --for 10m")).fails_with("no policy lets user42");
    requester.run(&format!("{REQUEST} --for 3h")).fails_with("at most 2h");
    requester.run(&format!("{REQUEST} --for 10")).fails_with("no unit");
    let denied = requester.json(&format!("{REQUEST} --for 2h"));
    assert_eq!(approver.json(&format!("access deny {} --reason 'too long'", id_of(&denied)))["state"], "denied");
    cluster.catch_up().await;

    let request = requester.json(&format!("{REQUEST} --for 10m"));
    let id = id_of(&request);
    let approve = format!("access approve {id}");
    requester.run(&approve).fails_with("their own request");
    bystander.run(&approve).fails_with("not an approver");
    assert_eq!(bystander.json("access list"), json!({"grants": [], "requestable": []}));
    let listed = approver.run("access list").ok();
    assert!(listed.contains("disk full\n") && listed.contains(&format!("approve or deny: {id}")), "{listed}");
    requester.shell.run("kubectl get namespaces").fails_with("Forbidden");

    approver.run(&approve).ok();
    approver.run(&approve).fails_with("active already");
    eventually("the grant works", async || requester.shell.run("kubectl get namespaces").code == Some(0)).await;
    assert_eq!(each(&requester.json("whoami")["grants"], "id"), [id]);
    requester.run(&format!("access end {id}")).ok();
    cluster.catch_up().await;
    assert_eq!(requester.json("access list")["grants"], json!([]));
    assert_eq!(requester.json("access list --all")["grants"].as_array().unwrap().len(), 2);

    requester.run("logout").ok();
    requester.run("access list").fails_with("log in again: portcullis login").fails_with("plugin failed");
}

/// The operator is not running.
pub(super) async fn a_grant_reaches_a_token_and_ends_by_itself(admin: &Person<'_>) {
    let cluster = admin.cluster;
    let token = cluster.token("user43").await;
    let grant = "access grant user43 --reason test";
    admin.run(&format!("{grant} --group on-call --until 01/05/2027")).fails_with("order of its day");
    admin.run(&format!("{grant} --group on-call --until 2020-01-05")).fails_with("has passed");
    let in_tokyo = (now() + jiff::SignedDuration::from_hours(10)).strftime("%F %T");
    let unbound = admin.shell.run(&format!("TZ=JST-9 portcullis {grant} --group typo --until '{in_tokyo}' -o json"));
    assert!(unbound.stderr.contains("no role binding names group typo"), "{unbound:?}");
    let seconds = serde_json::from_str::<Value>(&unbound.ok()).unwrap()["seconds"].as_i64().unwrap();
    assert!((3500..=3600).contains(&seconds), "{seconds}");

    // kube-apiserver remembers a token's groups for 10 s, so it must not see this one before the grant.
    let granted = admin.run(&format!("{grant} --group on-call --for 8s"));
    assert_eq!((granted.code, granted.stderr.as_str()), (Some(0), ""));
    cluster.catch_up().await;
    let mut watch = watch_namespaces(cluster, &token).lines().await;
    watch.event().await;
    while watch.next().await.is_some() {}
    eventually("the grant has ended", async || !may_list_namespaces(cluster, &token).await).await;
    assert_eq!(cluster.gateway_status(&token).await, 200);
}
