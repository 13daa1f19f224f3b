//! A token that never renews still ends with its account or its provider, and its groups follow.

use super::directory::Directory;
use super::issuer::{Issuer, TOKEN, merged, openid_provider};
use super::ldap::{SEARCHER, provider, stage};
use super::openid::person;
use super::stage::Stage;
use super::stand_in::Reply;
use crate::harness::*;
use serde_json::{Value, json};

impl Stage {
    /// Has a round of questions to the provider run from start to end, to spare the test the wait for one.
    async fn recheck(&self, provider: &str) {
        let name = portcullis_pki::token::sha256_hex(provider.as_bytes());
        let path = format!("/apis/store.portcullis.dev/v1/records/recheckround-{name}");
        eventually("the rounds have a record", async || self.get(&path).await.status == 200).await;
        let stored = async || -> Value {
            serde_json::from_str(self.get(&path).await.expect(200)["data"].as_str().unwrap()).unwrap()
        };
        let overdue = merged(stored().await, &json!({"startedAt": 1}));
        // The second begins only when the first has ended.
        for _ in 0..2 {
            self.patch(&path, &json!({"data": overdue.to_string()})).await.expect(200);
            eventually("a round begins", async || stored().await["startedAt"] != 1).await;
        }
    }

    /// As from `oc login -u`.
    async fn plain_token(&self, idp: &str, name: &str) -> String {
        self.token_with(name, &format!("&idp={idp}")).await
    }
}

#[tokio::test]
async fn a_directorys_tokens_end_with_their_entries_and_not_with_its_outage() {
    let directory = Directory::start("ldap-recheck", false).await;
    let names = ["rc-stays", "rc-deleted", "rc-locked", "rc-filtered", "rc-changed"];
    let [stays, deleted, locked, filtered, changed] = names.map(|name| directory.add_person(name, name, ""));
    let group = |name: &str| format!("cn={name},ou=groups,dc=example");
    for (name, member) in [("rc-before", &stays), ("rc-after", &locked)] {
        directory.change(&format!("dn: {}\nobjectClass: groupOfNames\nmember: {member}\n", group(name)));
    }
    directory.change("dn: cn=policy,dc=example\nobjectClass: device\nobjectClass: pwdPolicy\npwdAttribute: userPassword\npwdMaxAge: 86400\n");
    directory.modify(&changed, "add", "pwdPolicySubentry", "cn=policy,dc=example");
    let stage = stage().await;
    let url = format!("{}/dc=example?uid?sub?(!(title=barred))", directory.ldap);
    let providers = provider("watched", &url, &[SEARCHER, "insecure: true"]);
    stage.configure(&providers, json!({"watched": {"ldapGroups": {}}})).await;
    let mut tokens = Vec::new();
    for name in names {
        tokens.push(stage.plain_token("watched", name).await);
    }
    assert_eq!(stage.groups_of(&tokens[0]).await, ["rc-before"]);

    directory.change(&format!("dn: {deleted}\nchangetype: delete\n"));
    directory.add_person("Namesake", "rc-deleted", "");
    directory.modify(&locked, "add", "pwdAccountLockedTime", "000001010000Z");
    directory.modify(&filtered, "add", "title", "barred");
    directory.modify(&changed, "replace", "userPassword", "another");
    directory.modify(&group("rc-after"), "add", "member", &stays);
    directory.modify(&group("rc-before"), "replace", "member", &filtered);
    stage.recheck("watched").await;
    for (token, name) in tokens.iter().zip(names).skip(1) {
        stage.comes_to_refuse(token).await;
        let reason = if name == "rc-changed" { "password_changed" } else { "account_refused" };
        eventually(name, async || stage.audit_of(name).iter().any(|line| line["reason"] == reason)).await;
    }
    assert_eq!(stage.groups_of(&tokens[0]).await, ["rc-after"]);

    drop(directory);
    stage.recheck("watched").await;
    assert_eq!(stage.groups_of(&tokens[0]).await, ["rc-after"]);

    stage.set_options(json!({})).await;
    eventually("its groups end with the option", async || stage.groups_of(&tokens[0]).await.is_empty()).await;
    let record = format!("{USER_API}/groups/rc-after");
    eventually("its Group is deleted", async || stage.get(&record).await.status == 404).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issuers_tokens_pause_with_the_provider_and_end_with_its_own_token() {
    let claims = merged(person("rc-sso"), &json!({"groups": ["rc-first"]}));
    let (stage, issuer) = (Stage::take().await, Issuer::start(claims).await);
    issuer.service().takes_passwords = true;
    let providers = openid_provider("asked", &issuer.url);
    stage.configure(&providers, json!({"asked": {"passwordGrant": true}})).await;
    let session = stage.log_in_by_browser("asked").await;

    stage.list("").await;
    assert_eq!(stage.gateway_status(&session.token).await, 401);
    stage.refresh(&session).await.says(503, "identity provider is not configured");
    stage.list(&providers).await;
    assert_eq!(stage.groups_of(&session.token).await, ["rc-first"]);
    stage.renewed(&session).await;

    let token = stage.plain_token("asked", "rc-sso").await;
    let served = stage.get(&format!("{OAUTH_API}/oauthaccesstokens/{}", object_name(&token))).await.expect(200);
    assert!(served.get("source").is_none(), "{served}");
    issuer.service().claims["groups"] = json!(["rc-second"]);
    stage.recheck("asked").await;
    assert_eq!(stage.groups_of(&token).await, ["rc-second"]);
    issuer.answers(TOKEN, Reply::error(500, "server_error"));
    stage.recheck("asked").await;
    assert_eq!(stage.groups_of(&token).await, ["rc-second"]);

    issuer.recovers();
    // The stand-in keeps only its latest refresh token, so this login withdraws the other's.
    issuer.service().claims = person("rc-other");
    let bystanders = stage.plain_token("asked", "rc-other").await;
    stage.recheck("asked").await;
    assert_eq!([stage.gateway_status(&token).await, stage.gateway_status(&bystanders).await], [401, 200]);
}
