//! A session over time, on a cluster whose client is changed and whose replica is stopped.

use super::{Person, WHOAMI, fails_in_one_line};
use crate::harness::{Cluster, OAUTH_API, PASSWORD, cluster_folder, eventually, now};
use jiff::Timestamp;
use serde_json::json;
use std::fs;

const PAST: &str = "2020-01-01T00:00:00Z";

fn refreshes(cluster: &Cluster) -> usize {
    cluster.logs().matches(r#""event":"token_refreshed""#).count()
}

/// Spares the test a wait: the cache is what tells the plugin the time.
pub(super) fn age(person: &Person<'_>, fields: &[&str]) {
    let mut session = person.session();
    fields.iter().for_each(|field| session["tokens"][field] = PAST.into());
    fs::write(person.cache().unwrap(), session.to_string()).unwrap();
}

#[tokio::test]
async fn a_session_renews_outlasts_an_outage_and_ends() {
    let cluster = Cluster::start(&cluster_folder("kubectl-login"), &[]);
    let (admin, person) = (super::with_portcullis(cluster.admin_shell()), Person::at(&cluster));
    let added = admin.pipe(PASSWORD, "portcullis user add alice --role view").ok();
    person.with_password(added.lines().last().unwrap()).ok();
    person.shell.run("kubectl get pods").ok();

    fifty_kubectl_at_once_cause_one_refresh(&person);
    an_outage_loses_nothing(&person);
    a_revoked_session_is_named_at_once(&person).await;
    a_token_that_really_expires_is_renewed(&person).await;

    admin.run("portcullis user remove alice").ok();
    age(&person, &["renewAt"]);
    fails_in_one_line(person.credential(), "the session of alice has ended; log in again");
}

fn fifty_kubectl_at_once_cause_one_refresh(person: &Person<'_>) {
    let old = person.token();
    age(person, &["renewAt", "expires"]);
    let names = person.shell.run(&format!("for n in $(seq 50); do {WHOAMI} & done; wait"));
    assert_eq!((names.stdout, names.stderr), ("alice".repeat(50), String::new()));
    assert_ne!(person.token(), old);
    assert_eq!(refreshes(person.cluster), 1);
}

fn an_outage_loses_nothing(person: &Person<'_>) {
    let token = person.token();
    person.cluster.local("stop", "server-0").ok();
    assert!(person.credential().ok().contains(&token));
    age(person, &["renewAt"]);
    assert!(person.credential().ok().contains(&token));
    age(person, &["renewAt", "expires"]);
    fails_in_one_line(person.credential(), "cannot renew the session");
    fails_in_one_line(person.shell.run("portcullis logout"), "alice is still logged in; try again");

    person.cluster.local("start", "server-0").ok();
    person.cluster.converge();
    assert_eq!(person.whoami(), "alice");
    assert_ne!(person.token(), token);
}

async fn a_revoked_session_is_named_at_once(person: &Person<'_>) {
    let token = person.token();
    person.cluster.admin_shell().run("oc delete oauthaccesstokens --field-selector=userName=alice").ok();
    person.cluster.comes_to_refuse(&token).await;
    person.shell.run("kubectl get pods").fails_with("the session of alice has ended; log in again: portcullis login");
}

async fn a_token_that_really_expires_is_renewed(person: &Person<'_>) {
    let client = format!("{OAUTH_API}/oauthclients/portcullis-cli");
    person.cluster.patch(&client, &json!({"accessTokenMaxAgeSeconds": 5})).await.expect(200);
    let expires = || person.session()["tokens"]["expires"].as_str().unwrap().parse::<Timestamp>().unwrap();
    eventually("tokens are short", async || {
        person.with_password("portcullis login -u alice").code == Some(0)
            && expires().duration_since(now()).as_secs() <= 5
    })
    .await;
    let token = person.token();
    person.cluster.comes_to_refuse(&token).await;
    assert_eq!(person.whoami(), "alice");
}
