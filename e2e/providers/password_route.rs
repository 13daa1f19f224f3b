//! A password goes only where its name belongs, and a name only to its owner.

use super::directory::Directory;
use super::issuer::{Issuer, TOKEN, openid_provider};
use super::ldap::provider;
use super::openid::person;
use super::stage::Stage;
use super::stand_in::StandIn;
use crate::harness::*;
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn no_provider_is_sent_the_password_of_anothers_account() {
    let (first, second) = (Directory::start("route-first", false).await, Directory::start("route-second", false).await);
    first.add_person("Both", "rt-both", "");
    second.add_person("Both", "rt-both", "");
    second.add_person("Second", "rt-second", "");
    let (stage, issuer) = (Stage::take().await, Issuer::start(person("rt-granted")).await);
    issuer.service().takes_passwords = true;
    let ldap =
        |name, directory: &Directory| provider(name, &format!("{}/dc=example", directory.ldap), &["insecure: true"]);
    let providers = [openid_provider("grant", &issuer.url), ldap("first", &first), ldap("second", &second)];
    stage.configure(&providers.concat(), json!({"grant": {"passwordGrant": true}})).await;

    // Each is tried before it has an Identity, and after.
    let mut refusals = Vec::new();
    for name in ["user60", "rt-both", "rt-second", "rt-granted"] {
        refusals.push(stage.password("", name, "mistyped").await);
        assert_eq!(stage.log_in("", name).await.user, name);
        refusals.push(stage.password("", name, "mistyped").await);
    }
    refusals.push(stage.password("", "USER60", PASSWORD).await);
    refusals.push(stage.password("", "rt-nobody", "mistyped").await);
    for refusal in &refusals {
        refusal.asks_again();
        assert_eq!(refusal.text, refusals[0].text);
    }
    // A namesake who appears in an earlier directory is not sent the password either.
    first.add_person("Second", "rt-second", "");
    stage.log_in("", "rt-second").await;
    assert_eq!([first.logged("BIND dn=\"cn=Second"), second.logged("BIND dn=\"cn=Both")], [0, 0]);

    // A directory that is down may have the name.
    drop(second);
    stage.password("", "rt-unknown", PASSWORD).await.expect(503);
    let mut granted: Vec<_> = issuer.requests(TOKEN).iter().map(|request| request.get("username").to_owned()).collect();
    granted.dedup();
    assert_eq!(granted, ["rt-granted", "rt-nobody"]);

    a_name_in_a_password_file_is_taken_before_its_first_login(&stage, &issuer).await;
}

async fn a_name_in_a_password_file_is_taken_before_its_first_login(stage: &Stage, issuer: &StandIn<Issuer>) {
    issuer.service().claims = person("user61");
    assert!(stage.browse("grant").await.text.contains("belongs to an account of provider"));
    stage.get(&format!("{USER_API}/users/user61")).await.expect(404);
    assert_eq!(stage.log_in("htpasswd", "user61").await.user, "user61");

    // Someone who is removed gets back in under no name.
    stage.portcullis("user remove rt-granted").ok();
    for claims in [person("rt-granted"), json!({"sub": "id-rt-granted", "preferred_username": "rt-renamed"})] {
        issuer.service().claims = claims;
        assert!(stage.browse("grant").await.text.contains("portcullis user release rt-granted"));
    }
}
