//! A Group has one owner.

use super::issuer::{Issuer, merged, openid_provider};
use super::openid::person;
use super::stage::Stage;
use crate::harness::*;
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn a_claim_changes_no_group_of_anothers_until_it_is_handed_over() {
    let claiming = |name: &str, groups: &[&str]| merged(person(name), &json!({"groups": groups}));
    let (stage, issuer) = (Stage::take().await, Issuer::start(claiming("go-staff", &["go-owned"])).await);
    stage.configure(&["owner", "partner"].map(|name| openid_provider(name, &issuer.url)).concat(), json!({})).await;
    stage.log_in_by_browser("owner").await;
    let synced = json!({"openshift.io/ldap.uid": "cn=go-synced,dc=example"});
    for metadata in [json!({"name": "go-admins"}), json!({"name": "go-synced", "annotations": synced})] {
        stage.post(&format!("{USER_API}/groups"), &json!({"metadata": metadata, "users": ["user0"]})).await.expect(201);
    }
    let others = ["go-admins", "go-synced", "go-owned"];
    let stored = async || stage.admin_shell().run(&format!("oc get group {} -o json", others.join(" "))).ok();
    let before = stored().await;

    issuer.service().claims = claiming("go-guest", &[others.as_slice(), &["go-new"]].concat());
    assert_eq!(stage.log_in_by_browser("partner").await.groups, ["go-new"]);
    assert_eq!(stored().await, before);
    for group in others {
        stage.blames("partner", &format!("claims Group \"{group}\"")).await;
    }
    assert!(stage.wait("1m").stderr.contains("so the claim is ignored"));

    let status = stage.degraded().await;
    let advice = status.lines().find(|line| line.contains("go-admins")).unwrap().split_once("run: ").unwrap().1;
    stage.admin_shell().run(advice).ok();
    assert_eq!(stage.log_in_by_browser("partner").await.groups, ["go-admins", "go-new"]);
    eventually("status forgets it", async || !stage.degraded().await.contains("go-admins")).await;

    // A Group that has lost its last member is still not there for the taking.
    issuer.service().claims = claiming("go-staff", &[]);
    stage.log_in_by_browser("owner").await;
    issuer.service().claims = claiming("go-guest", &["go-owned"]);
    assert_eq!(stage.log_in_by_browser("partner").await.groups, [""; 0]);
}
