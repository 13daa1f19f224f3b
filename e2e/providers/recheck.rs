//! A token that never renews still ends with its account or its provider, and its groups follow.

use super::directory::Directory;
use super::issuer::{Issuer, TOKEN, merged, openid_provider};
use super::ldap::{SEARCHER, provider, stage};
use super::openid::person;
use super::stage::Stage;
use super::stand_in::{Reply, StandIn};
use crate::harness::*;
use reqwest::Method;
use serde_json::{Value, json};
use std::process::Command;
use tokio::net::TcpStream;

impl Stage {
    /// Makes a round of questions to the provider overdue, to spare the test the wait for one.
    async fn begin_recheck(&self, provider: &str) {
        let name = portcullis_pki::token::sha256_hex(provider.as_bytes());
        let path = format!("{RECORDS}/recheckround-{name}");
        eventually("the rounds have a record", async || self.get(&path).await.status == 200).await;
        let stored = async || -> Value {
            serde_json::from_str(self.get(&path).await.expect(200)["data"].as_str().unwrap()).unwrap()
        };
        let overdue = merged(stored().await, &json!({"startedAt": 1}));
        self.patch(&path, &json!({"data": overdue.to_string()})).await.expect(200);
        eventually("a round begins", async || stored().await["startedAt"] != 1).await;
    }

    /// Waits for one whole round, by starting two: the second begins only when the first has ended.
    pub async fn recheck(&self, provider: &str) {
        for _ in 0..2 {
            self.begin_recheck(provider).await;
        }
    }

    /// Returns once the issuer has spent its token. The answer with the new one is held back until it `recovers`.
    async fn hold_a_recheck(&self, provider: &str, issuer: &StandIn<Issuer>) {
        let spent = issuer.service().refresh_token.clone();
        issuer.hangs_at(TOKEN);
        self.begin_recheck(provider).await;
        eventually("the issuer is asked", async || issuer.service().refresh_token != spent).await;
    }

    /// Returns a token that never renews, as `oc login -u` gets.
    pub async fn plain_token(&self, idp: &str, name: &str) -> String {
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

    a_new_entry_with_an_old_dn_is_another_person(&stage, &directory).await;

    drop(directory);
    stage.recheck("watched").await;
    assert_eq!(stage.groups_of(&tokens[0]).await, ["rc-after"]);

    stage.set_options(json!({})).await;
    eventually("its groups end with the option", async || stage.groups_of(&tokens[0]).await.is_empty()).await;
    let record = format!("{USER_API}/groups/rc-after");
    eventually("its Group is deleted", async || stage.get(&record).await.status == 404).await;
}

async fn a_new_entry_with_an_old_dn_is_another_person(stage: &Stage, directory: &Directory) {
    let dn = directory.add_person("rc-reused", "rc-reused", "");
    let make_again = || {
        directory.change(&format!("dn: {dn}\nchangetype: delete\n"));
        directory.add_person("rc-reused", "rc-reused", "");
    };
    let uid_after_login = async || {
        stage.plain_token("watched", "rc-reused").await;
        stage.user("rc-reused").await["metadata"]["uid"].take()
    };
    let first = uid_after_login().await;
    make_again();
    let second = uid_after_login().await;
    assert_ne!(first, second);

    let token = stage.plain_token("watched", "rc-reused").await;
    stage.admin_shell().run("oc adm groups new rc-by-hand rc-reused").ok();
    make_again();
    let refusal = stage.password("watched", "rc-reused", PASSWORD).await;
    refusal.says(401, "was made for another directory entry");
    stage.recheck("watched").await;
    stage.comes_to_refuse(&token).await;
    let advice = refusal.text.split("can run: ").nth(1).unwrap().split(';').next().unwrap();
    stage.admin_shell().run(advice).ok();
    assert_eq!(uid_after_login().await, second);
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

    a_stream_ends_with_its_account_though_nothing_renews(&stage, &issuer).await;
}

async fn a_stream_ends_with_its_account_though_nothing_renews(stage: &Stage, issuer: &StandIn<Issuer>) {
    let client =
        json!({"metadata": {"name": "rc-brief"}, "grantMethod": "auto", "redirectURIs": ["https://app.example/cb"]});
    stage
        .post(&format!("{OAUTH_API}/oauthclients"), &merged(client, &json!({"accessTokenMaxAgeSeconds": 3})))
        .await
        .expect(201);
    let tokens = stage.tokens("rc-other", ["rc-brief", ""], "&idp=asked&scope=user:full+offline_access").await;
    let path = format!("{OAUTH_API}/useroauthaccesstokens?watch=1");
    let mut watch = stage.at_gateway(Method::GET, &path, access_token(&tokens)).lines().await;
    // Dex's words for a token that it has revoked.
    let refusal = json!({"error": "invalid_request", "error_description": "Refresh token is invalid"});
    issuer.answers(TOKEN, Reply::new(400, refusal));
    while watch.next().await.is_some() {}
    let is_ended = |line: &Value| line["client"] == "rc-brief" && line["reason"] == "account_refused";
    eventually("it is audited", async || stage.audit_of("rc-other").iter().any(is_ended)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issuers_new_token_outlasts_a_restart_and_a_copy_but_not_its_sealing_key() {
    let (stage, issuer) = (Stage::take().await, Issuer::start(person("rc-rotated")).await);
    stage.configure(&openid_provider("rotating", &issuer.url), json!({})).await;
    let mut jar = Jar::new(stage.visitor(None), stage.text("issuer"));
    jar.get("/console").await.expect(200);
    let mut page = jar.get(&format!("{}&idp=rotating", jar.url)).await;
    while page.status == 302 {
        page = jar.get(page.location()).await;
    }
    let csrf = page.field("csrf");

    stage.hold_a_recheck("rotating", &issuer).await;
    let mut stopping =
        Command::new(PORTCULLIS).args(["local", "stop", "server-0", "--dir"]).arg(&stage.dir).spawn().unwrap();
    let address = stage.listener(0, "issuer").replace("https://", "");
    eventually("the replica stops listening", async || TcpStream::connect(&address).await.is_err()).await;
    issuer.recovers();
    assert!(stopping.wait().unwrap().success());
    stage.local("start", "server-0").ok();
    stage.converge();

    // The issuer accepts only its latest token, so this shows that the stopping replica stored it.
    stage.hold_a_recheck("rotating", &issuer).await;
    let kubeconfig = jar.post("/console/kubeconfig", &[("csrf", &csrf)]).await;
    let kubeconfig: Value = serde_saphyr::from_str(&kubeconfig.text).unwrap();
    let copy = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
    issuer.recovers();
    stage.recheck("rotating").await;
    assert_eq!(stage.gateway_status(copy).await, 200);

    // With a new key the issuer's token cannot be read, so the login can no longer be rechecked, and must end.
    stage.delete(SEALING_KEY).await.expect(200);
    eventually("there is a new key", async || stage.get(SEALING_KEY).await.status == 200).await;
    stage.converge();
    stage.begin_recheck("rotating").await;
    stage.comes_to_refuse(copy).await;
}
