//! Rights follow a person, and tokens their password. These steps run on the cluster of `user_command.rs`.

use crate::harness::*;
use crate::user_command::Admin;
use serde_json::{Value, json};

const ANOTHER_PASSWORD: &str = "another-password-4W";
const APP: [&str; 2] = ["people", ""];

impl Admin<'_> {
    async fn uid_of(&self, user: &str) -> Value {
        self.cluster.get(&format!("{USER_API}/users/{user}")).await.expect(200)["metadata"]["uid"].take()
    }

    /// Edits the Secret by hand. `line` takes the place of the account's.
    async fn set_line(&self, account: &str, line: &str) {
        let file = String::from_utf8(self.file("htpasswd").await).unwrap();
        let others = file.split_inclusive('\n').filter(|line| !line.starts_with(&format!("{account}:")));
        self.cluster.set_htpasswd("htpasswd", others.chain([line]).collect::<String>());
        self.cluster.converge();
    }

    async fn is_reserved(&self, name: &str) -> bool {
        let digest = portcullis_pki::token::sha256_hex(name.as_bytes());
        self.cluster.get(&format!("{RECORDS}/removeduser-{digest}")).await.status == 200
    }

    async fn is_refused_as_reserved(&self, name: &str) {
        let answer = self.cluster.attempt(name, "").await;
        assert!(
            answer.status == 401 && answer.text.contains(&format!("portcullis user release {name}")),
            "{answer:#?}"
        );
    }

    async fn tokens_come_to_be_deleted(&self, user: &str, reason: &str) {
        let theirs = format!("{OAUTH_API}/oauthaccesstokens?fieldSelector=userName={user}");
        eventually("their tokens are deleted", async || self.cluster.names(&theirs).await.is_empty()).await;
        let is_audited = async || self.cluster.audit_of(user).iter().any(|line| line["reason"] == reason);
        eventually(reason, is_audited).await;
    }
}

pub async fn rights_follow_a_person_and_tokens_their_password(admin: &Admin<'_>) {
    let client =
        json!({"metadata": {"name": APP[0]}, "grantMethod": "auto", "redirectURIs": ["https://app.example/cb"]});
    admin.cluster.post(&format!("{OAUTH_API}/oauthclients"), &client).await.expect(201);
    let first_uid = removal_takes_everything_and_a_dry_run_nothing(admin).await;
    a_binding_that_comes_back_reaches_no_namesake_unasked(admin, &first_uid).await;
    an_added_account_logs_in_whatever_was_left_under_its_name(admin).await;
    a_line_that_is_deleted_by_hand_keeps_its_rights_from_the_next(admin).await;
    a_line_that_went_unseen_does_so_too(admin).await;
    a_user_who_is_unmapped_is_not_there_for_the_taking(admin).await;
    tokens_end_with_their_consent_and_their_identity(admin).await;
    a_password_takes_its_tokens_with_it_however_it_is_changed(admin).await;
}

/// Returns the UID that the person had.
async fn removal_takes_everything_and_a_dry_run_nothing(admin: &Admin<'_>) -> Value {
    let cluster = admin.cluster;
    admin.user("add leaver --role view").ok();
    let uid = admin.uid_of("leaver").await;
    let identity = cluster.get(&format!("{USER_API}/identities/htpasswd:leaver")).await.expect(200);
    assert_eq!(identity["user"]["uid"], uid);
    let token = cluster.token("leaver").await;
    let session = cluster.tokens("leaver", APP, "&scope=user:full+offline_access").await;
    let consent = json!({"metadata": {"name": "leaver:people"}, "clientName": "people", "userName": "leaver", "userUID": uid, "scopes": ["user:info"]});
    cluster.post(&format!("{OAUTH_API}/oauthclientauthorizations"), &consent).await.expect(201);
    admin.shell.run("oc adm groups new crew leaver stayer").ok();
    admin
        .shell
        .run("kubectl create rolebinding crew -n kube-public --clusterrole=admin --user=leaver --user=stayer")
        .ok();

    let summary = |report: Value| {
        let bindings = report["bindings"].as_array().unwrap().iter().map(|binding| &binding["role"]);
        json!([
            report["identities"],
            report["groups"],
            bindings.collect::<Vec<_>>(),
            report["tokens"],
            report["consents"]
        ])
    };
    let everything = json!([["htpasswd:leaver"], ["crew"], ["view", "admin"], 2, 1]);
    assert_eq!(summary(admin.json("remove leaver --dry-run")), everything);
    assert_eq!(cluster.gateway_status(&token).await, 200);
    assert_eq!(summary(admin.json("remove leaver")), everything);

    assert_eq!(cluster.gateway_status(&token).await, 401);
    cluster.refresh(APP, &session).await.refuses_with("invalid_grant");
    admin.tokens_come_to_be_deleted("leaver", "account_removed").await;
    let left = "oc get user/leaver identity/htpasswd:leaver oauthclientauthorization/leaver:people --ignore-not-found";
    assert_eq!(admin.shell.run(left).ok(), "");
    let members = "oc get -n kube-public group/crew rolebinding/crew -o jsonpath='{..users[*]} {..subjects[*].name}'";
    assert_eq!(admin.shell.run(members).ok(), "stayer stayer");
    assert!(admin.user("remove leaver").ok().starts_with("Nothing is left of leaver."));
    uid
}

async fn a_binding_that_comes_back_reaches_no_namesake_unasked(admin: &Admin<'_>, first_uid: &Value) {
    admin.shell.run("kubectl create clusterrolebinding from-git --clusterrole=edit --user=leaver").ok();
    for command in ["add leaver", "release leaver"] {
        admin
            .user(command)
            .fails_with("role edit in the whole cluster, by ClusterRoleBinding from-git")
            .fails_with("--inherit");
    }
    admin.set_line("leaver", &htpasswd_line("-B -C 4", "leaver")).await;
    admin.is_refused_as_reserved("leaver").await;
    assert_eq!(admin.json("release leaver --inherit")["released"], true);
    eventually("the name is free", async || admin.cluster.attempt("leaver", "").await.status == 302).await;
    let second_uid = admin.uid_of("leaver").await;
    assert_ne!(second_uid, *first_uid);

    // With nothing bound to the name, `add` releases it.
    admin.user("remove leaver --no-wait").ok();
    admin.user("add leaver").ok();
    admin.expect_login("leaver", PASSWORD, 302).await;
    assert_ne!(admin.uid_of("leaver").await, second_uid);
    assert!(!admin.may("leaver", "get pods"));
}

async fn an_added_account_logs_in_whatever_was_left_under_its_name(admin: &Admin<'_>) {
    admin.shell.run("oc delete user leaver && oc adm groups add-users crew leaver").ok();
    admin.set_line("leaver", "").await;
    admin.user("add leaver").fails_with("membership of Group crew");
    admin.user("add leaver --inherit").ok();
    admin.expect_login("leaver", PASSWORD, 302).await;
}

async fn a_line_that_is_deleted_by_hand_keeps_its_rights_from_the_next(admin: &Admin<'_>) {
    let line = htpasswd_line("-B -C 4", "slip");
    admin.set_line("slip", &line).await;
    admin.cluster.token("slip").await;
    admin.shell.run("oc adm groups add-users crew slip").ok();
    let uid = admin.uid_of("slip").await;
    admin.set_line("slip", "").await;
    admin.tokens_come_to_be_deleted("slip", "account_removed").await;

    admin.set_line("slip", &htpasswd_line("-B -C 4", "slip")).await;
    admin.is_refused_as_reserved("slip").await;
    // The very same line is the same person's.
    admin.set_line("slip", &line).await;
    eventually("the name is released", async || !admin.is_reserved("slip").await).await;
    admin.cluster.token("slip").await;
    assert_eq!(admin.uid_of("slip").await, uid);
}

/// The User's line is gone and its name is not reserved, as a release that reserved no names would have left it.
async fn a_line_that_went_unseen_does_so_too(admin: &Admin<'_>) {
    let object = |kind: &str, name: &str, mut fields: Value| {
        fields["apiVersion"] = "user.openshift.io/v1".into();
        fields["kind"] = kind.into();
        fields["metadata"] = json!({"name": name, "uid": kind, "creationTimestamp": "2026-01-01T00:00:00Z"});
        fields.to_string()
    };
    let user = object("User", "unseen", json!({"identities": ["htpasswd:unseen"]}));
    let mapped =
        json!({"providerName": "htpasswd", "providerUserName": "unseen", "user": {"name": "unseen", "uid": "User"}});
    admin.shell.pipe(&(user + &object("Identity", "htpasswd:unseen", mapped)), "portcullis import -").ok();
    admin.user("add next-bundle").ok();
    eventually("the name is reserved", async || admin.is_reserved("unseen").await).await;
    admin.user("release unseen").fails_with("would get its UID and consents");
    admin.set_line("unseen", &htpasswd_line("-B -C 4", "unseen")).await;
    admin.cluster.token("unseen").await;
    assert_ne!(admin.uid_of("unseen").await, "User");
}

async fn a_user_who_is_unmapped_is_not_there_for_the_taking(admin: &Admin<'_>) {
    let mapped = "oc create user cut-off && oc create identity corp:1 && oc create useridentitymapping corp:1 cut-off";
    admin.shell.run(&format!("{mapped} && oc adm groups add-users crew cut-off")).ok();
    let uid = admin.uid_of("cut-off").await;
    admin.shell.run("oc delete useridentitymapping corp:1").ok();
    admin.user("add cut-off").fails_with("membership of Group crew");
    admin.set_line("cut-off", &htpasswd_line("-B -C 4", "cut-off")).await;
    admin.is_refused_as_reserved("cut-off").await;
    admin.shell.run("oc adm groups remove-users crew cut-off").ok();
    admin.cluster.token("cut-off").await;
    assert_ne!(admin.uid_of("cut-off").await, uid);
}

async fn tokens_end_with_their_consent_and_their_identity(admin: &Admin<'_>) {
    let cluster = admin.cluster;
    let own = cluster.token("cut-off").await;
    let apps = cluster.tokens("cut-off", APP, "").await;
    let uid = admin.uid_of("cut-off").await;
    let consent = json!({"clientName": APP[0], "userName": "cut-off", "userUID": uid, "scopes": ["user:full"]});
    cluster.post(&format!("{OAUTH_API}/oauthclientauthorizations"), &consent).await.expect(201);
    admin.shell.run("oc delete oauthclientauthorization cut-off:people").ok();
    cluster.comes_to_refuse(access_token(&apps)).await;
    assert_eq!(cluster.gateway_status(&own).await, 200);
    admin.shell.run("oc delete identity htpasswd:cut-off").ok();
    cluster.comes_to_refuse(&own).await;
}

async fn a_password_takes_its_tokens_with_it_however_it_is_changed(admin: &Admin<'_>) {
    let cluster = admin.cluster;
    for by_hand in [true, false] {
        let bystanders = cluster.token("typist").await;
        let token = cluster.token("leaver").await;
        let session = cluster.tokens("leaver", APP, "&scope=user:full+offline_access").await;
        // It names no password, like an imported token.
        let planted = cluster.plant("oauthaccesstokens", "leaver", APP[0], json!({})).await;
        let code = cluster.authorize_as("leaver", "client_id=people&response_type=code").await;
        if by_hand {
            admin.set_line("leaver", &htpasswd_line("-B -C 4", "leaver")).await;
        } else {
            admin.with_password(ANOTHER_PASSWORD, "passwd leaver").ok();
        }
        for (token, status) in [(&*token, 401), (access_token(&session), 401), (&planted, 401), (&bystanders, 200)] {
            assert_eq!(cluster.gateway_status(token).await, status, "by hand: {by_hand}");
        }
        cluster.refresh(APP, &session).await.refuses_with("invalid_grant");
        let form = [("client_id", APP[0]), ("code", &parameter(code.location(), "code").unwrap())];
        cluster.exchange(&form).answer().await.refuses_with("invalid_grant");
        admin.tokens_come_to_be_deleted("leaver", "password_changed").await;
    }
}

/// The replicas still hold the old password file.
pub async fn no_operator_is_needed_to_end_a_person_or_a_password(admin: &Admin<'_>) {
    for (name, command) in [("crowd0", "remove"), ("crowd1", "passwd")] {
        let token = admin.cluster.token(name).await;
        admin.with_password(ANOTHER_PASSWORD, &format!("--provider htpasswd {command} {name} --no-wait")).ok();
        for replica in 0..2 {
            eventually("it is refused", async || admin.cluster.review(replica, &token).await["error"].is_string())
                .await;
        }
        admin.expect_login(name, PASSWORD, 401).await;
    }
    admin.with_password(ANOTHER_PASSWORD, "--provider htpasswd add crowd0 --role view --no-wait").ok();
    admin.expect_login("crowd0", PASSWORD, 401).await;
}
