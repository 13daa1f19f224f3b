//! Jobs that log in with their own ID token.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::account::PASSWORD_PATH;
use portcullis_api::token_exchange::JWT;
use portcullis_api::workload_identity::WorkloadRule;
use portcullis_identity::testing::ISSUER;
use portcullis_identity::testing::network::{UNREACHABLE, id_token};
use portcullis_identity::{InvalidToken, people};
use serde_json::{Value, json};

const CI: &str = "https://ci.example";
const KEY: &str = "key";

fn rule(fields: Value, key: &str) -> WorkloadRule {
    let mut spec = json!({
        "name": "deploy", "issuer": CI, "match": {"repository_id": 74, "ref": "refs/heads/main"},
        "groups": ["deployers"],
    });
    json_patch::merge(&mut spec, &fields);
    WorkloadRule { spec: serde_json::from_value(spec).unwrap(), ca: key.to_owned() }
}

impl Site {
    pub async fn set_rules(&mut self, fields: &[Value]) {
        self.bundle.workload_rules = fields.iter().map(|fields| rule(fields.clone(), KEY)).collect();
        self.publish().await;
    }

    async fn job_signed_with(&self, key: &str, changes: Value) -> Answer {
        let mut claims = json!({
            "iss": CI, "aud": ISSUER, "sub": "repo:acme/shop", "exp": self.now() + 300, "nbf": self.now() - 5,
            "repository_id": "74", "ref": "refs/heads/main", "event_name": "push",
        });
        json_patch::merge(&mut claims, &changes);
        self.token_exchange(JWT, &id_token(&claims, key), &[]).await
    }

    pub async fn job(&self, changes: Value) -> Answer {
        self.job_signed_with(KEY, changes).await
    }
}

async fn site_with(fields: Value) -> Site {
    let mut site = Site::new().await;
    site.set_rules(&[fields]).await;
    site
}

#[tokio::test(start_paused = true)]
async fn a_job_gets_a_short_token_with_its_rules_name_and_groups_and_no_user() {
    let site = site_with(json!({})).await;
    let tokens = site.job(json!({})).await.tokens();
    assert_eq!((tokens.expires_in, tokens.refresh.as_str()), (900, ""));
    let login = site.audit.take().into_iter().find(|line| line["event"] == "login").unwrap();
    assert_eq!([&login["provider"], &login["detail"]], ["deploy", r#"sub is "repo:acme/shop""#]);
    let user = site.review(&tokens.access).await.unwrap();
    assert_eq!((user.username.as_str(), user.groups), ("workload:deploy", vec!["deployers".to_owned()]));
    assert_eq!((site.count(Kind::User), site.count(Kind::Identity)), (0, 0));
    let password = site.holding(&tokens.access).post(PASSWORD_PATH, &[("password", "a-long-new-password")]).await;
    password.expect(409);

    let review = people::review(&site.root(), 0, "").await.unwrap();
    assert!(review.people.iter().any(|it| it.person.name == "workload:deploy" && !it.orphaned && !it.dormant));
    site.pass(899).await;
    assert!(site.review(&tokens.access).await.is_ok());
    site.pass(1).await;
    assert!(site.review(&tokens.access).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_refusal_names_the_claim_in_the_audit_log_and_not_to_the_caller() {
    let site = site_with(json!({})).await;
    site.add_command_line().await;
    for (changes, detail) in [
        (json!({"ref": "refs/heads/topic"}), r#"claim ref is "refs/heads/topic", not "refs/heads/main""#),
        (json!({"repository_id": "740"}), r#"claim repository_id is "740", not "74""#),
        (json!({"repository_id": null}), "claim repository_id is absent"),
        (json!({"repository_id": {"id": "74"}}), "claim repository_id is {"),
        (json!({"aud": "https://elsewhere.example"}), "claim aud is"),
        (json!({"aud": null}), "claim aud is absent"),
        (json!({"event_name": "pull_request_target"}), "only by naming it"),
    ] {
        let answer = site.job(changes).await;
        answer.expect_error(400, "invalid_request", "log says which claim");
        assert!(!answer.text.contains("refs/heads/main"));
        let line = site.audit.take().pop().unwrap();
        assert_eq!([&line["event"], &line["decision"], &line["reason"]], ["login", "deny", "claim_mismatch"]);
        let logged = line["detail"].as_str().unwrap();
        assert!(logged.starts_with("rule deploy: ") && logged.contains(detail), "{logged}");
    }
    assert_eq!(site.count(Kind::OAuthAccessToken), 0);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_explains_the_three_rules_that_came_nearest() {
    let mut site = Site::new().await;
    site.add_command_line().await;
    let near = |name: &str| json!({"name": name, "match": {"ref": "other"}});
    let far = json!({"name": "far", "match": {"ref": "other", "repository_id": 1}});
    let rules = [far, near("a"), near("b"), near("c")];
    for (count, explained) in [(3, ["rule a", "rule b", "rule far"]), (4, ["rule a", "rule b", "rule c"])] {
        site.set_rules(&rules[..count]).await;
        site.job(json!({})).await.expect_error(400, "invalid_request", "log says which claim");
        let line = site.audit.take().pop().unwrap();
        let parts = line["detail"].as_str().unwrap().split("; ");
        assert_eq!(Vec::from_iter(parts.map(|part| part.split_once(':').unwrap().0)), explained);
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_token_that_is_forged_old_or_from_elsewhere_is_refused() {
    let site = site_with(json!({})).await;
    for (changes, words) in [
        (json!({"exp": site.now()}), "has expired"),
        (json!({"exp": null}), "has no expiry"),
        (json!({"nbf": site.now() + 121}), "not valid yet"),
        (json!({"iss": "https://ci.example.evil"}), "no rule names"),
        (json!({"iss": [CI]}), "no rule names"),
    ] {
        site.job(changes).await.expect_error(400, "invalid_request", words);
        assert_eq!(site.last_audit_summary(), "login deny invalid_id_token");
    }
    site.job_signed_with("other", json!({})).await.expect_error(400, "invalid_request", "not signed");
    for garbage in ["x", "..", "e30.W10.key", "e30.!.key"] {
        site.token_exchange(JWT, garbage, &[]).await.expect_error(400, "invalid_request", "not a signed JWT");
    }
    site.token_exchange(JWT, "x", &[("scope", "user:full")]).await.expect_error(400, "invalid_request", "no scope");
    assert_eq!(site.count(Kind::OAuthAccessToken), 0);
}

#[tokio::test(start_paused = true)]
async fn nested_claims_lists_and_an_audience_of_the_rules_own_match() {
    let claims =
        json!({"repository_id": null, "ref": null, "kubernetes.io/namespace": "ci", "https://ci.example/team": true});
    let site = site_with(json!({"audience": "shop", "match": claims})).await;
    let token = |namespace| json!({"aud": ["x", "shop"], "kubernetes.io": {"namespace": namespace}, "https://ci.example/team": "true"});
    site.job(token("ci")).await.expect(200);
    site.job(token("default")).await.expect(400);
}

#[tokio::test(start_paused = true)]
async fn each_rule_checks_with_its_own_keys_and_an_outage_does_not_fall_through() {
    let mut site = Site::new().await;
    site.bundle.workload_rules = vec![rule(json!({"name": "east"}), "east"), rule(json!({"name": "west"}), "west")];
    site.publish().await;
    assert_eq!(site.user_of(&site.job_signed_with("west", json!({})).await.tokens()).await.unwrap(), "workload:west");

    site.bundle.workload_rules[0].ca = UNREACHABLE.to_owned();
    site.publish().await;
    site.job_signed_with("west", json!({})).await.expect_error(503, "temporarily_unavailable", "cannot be fetched");
    assert_eq!(site.audit.take().pop().unwrap()["detail"], "rule east: connection refused");
}

#[tokio::test(start_paused = true)]
async fn tokens_and_their_children_end_with_the_rule_and_follow_its_groups() {
    let mut site = site_with(json!({})).await;
    let token = site.job(json!({})).await.tokens().access;
    let child = site.child(&token, "role:view:shop").await;
    let mut stream_is_open = site.stream_of(&token);
    assert!(stream_is_open());
    site.set_rules(&[json!({"groups": ["readers"]})]).await;
    assert_eq!(site.review(&child).await.unwrap().groups, ["readers"]);
    assert!(!stream_is_open());
    // Pruning must not take it for a token that has lost its User.
    site.pass(100).await;
    assert!(site.review(&token).await.is_ok());

    for changed in [vec![json!({"match": {"ref": "refs/heads/release"}})], vec![json!({"user": "ci:other"})], vec![]] {
        site.set_rules(&[json!({})]).await;
        let token = site.job(json!({})).await.tokens().access;
        site.set_rules(&changed).await;
        assert!(site.review(&token).await.is_err());
        site.pass(1).await;
        assert_eq!(site.last_audit_summary(), "token_revoked allow rule_removed");
        site.set_rules(&[json!({})]).await;
        assert_eq!(site.review(&token).await, Err(InvalidToken::Unknown));
    }
    assert!(site.review(&child).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_workload_never_has_a_persons_name() {
    let mut site = Site::new().await;
    site.tokens("alice", "").await;
    site.add_group("admins", &["carol"]).await;
    site.create(Kind::User, json!({"metadata": {"name": "dave"}, "identities": ["gone:dave"]})).await;
    site.delete(Kind::User, "dave").await;
    // These have a User, a line in a password file, a place in a Group, and a reserved name.
    for person in ["alice", "bob", "carol", "dave"] {
        site.set_rules(&[json!({"user": person})]).await;
        site.job(json!({})).await.expect_error(400, "invalid_request", "is a person's");
    }

    site.set_rules(&[json!({"user": "deployer"})]).await;
    let token = site.job(json!({})).await.tokens();
    assert_eq!(site.user_of(&token).await.unwrap(), "deployer");
    site.create(Kind::User, json!({"metadata": {"name": "deployer"}})).await;
    assert!(site.review(&token.access).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_person_never_gets_a_workloads_name_or_its_roles() {
    let mut site = site_with(json!({"user": "deployer"})).await;
    site.job(json!({})).await.expect(200);
    site.cluster.state().bound_users.insert("deployer".to_owned());
    site.set_password_file("staff", &[("deployer", "deployer-password")]).await;
    assert!(site.oc_login("deployer", "deployer-password").await.text.contains("is a workload's"));
    site.set_rules(&[]).await;
    assert!(site.oc_login("deployer", "deployer-password").await.text.contains("is reserved"));
    site.cluster.state().bound_users.clear();
    site.token("deployer", "").await;
}

#[tokio::test(start_paused = true)]
async fn one_address_can_ask_only_so_often() {
    let site = site_with(json!({})).await;
    let mut asked = 0;
    while site.job_signed_with("other", json!({})).await.status == 400 {
        asked += 1;
    }
    assert!((200..220).contains(&asked), "{asked}");
    site.job(json!({})).await.expect_error(429, "slow_down", "too many tokens");
}
