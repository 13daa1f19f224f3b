//! The audit log, the metrics and the alert rules.

use crate::harness::*;
use serde_json::{Value, json};
use std::process::Command;

fn manual() -> String {
    std::fs::read_to_string(in_repository("docs/monitoring.md")).unwrap()
}

#[tokio::test]
async fn each_decision_is_one_line_in_the_manuals_words() {
    let cluster = shared();
    cluster.token("user59").await;
    let earlier = cluster.audit_of("user59").len();
    cluster.attempt_at(0, "user59", "wrong").await.expect(401);
    let token = parameter(cluster.attempt_at(0, "user59", PASSWORD).await.location(), "access_token").unwrap();
    let name = object_name(&token);
    cluster.delete(&format!("{OAUTH_API}/oauthaccesstokens/{name}")).await.expect(200);

    let mut lines = cluster.audit_of("user59").split_off(earlier);
    lines.iter_mut().for_each(|line| drop(line.as_object_mut().unwrap().remove("time")));
    let (identity, client, source) = ("htpasswd:user59", "openshift-challenging-client", "127.0.0.1");
    let expected = json!([
        {"event": "login", "decision": "deny", "reason": "wrong_password", "user": "user59", "method": "basic", "source": source},
        {"event": "login", "decision": "allow", "user": "user59", "identity": identity, "provider": "htpasswd", "method": "basic", "source": source},
        {"event": "token_issued", "decision": "allow", "user": "user59", "identity": identity, "client": client, "scopes": ["user:full"], "token": name, "source": source},
        {"event": "token_revoked", "decision": "allow", "reason": "deleted", "user": "user59", "identity": identity, "client": client, "scopes": ["user:full"], "token": name},
        {"event": "object_deleted", "decision": "allow", "actor": "system:admin", "user": "user59", "detail": format!("OAuthAccessToken {name}")},
    ]);
    assert_eq!(json!(lines), expected);

    let typed = "a-password-in-the-wrong-field";
    cluster.attempt_at(0, typed, "x").await.expect(401);
    cluster.authorize("client_id=a%0A%7B%22event%22%3A%22forged%22%7D").answer().await.expect(400);
    let (logs, manual) = (cluster.logs(), manual());
    assert!(!logs.contains(typed));
    for line in logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let words = ["event", "decision", "reason", "method"].into_iter().filter_map(|field| line[field].as_str());
        for word in words.chain(line.as_object().unwrap().keys().map(String::as_str)) {
            assert!(manual.contains(&format!("`{word}`")), "{word} in {line}");
        }
    }
}

#[tokio::test]
async fn metrics_need_a_right_count_what_happens_and_suit_the_manual_and_the_alerts() {
    let cluster = shared();
    let url = format!("{}/metrics", cluster.url_of("server-1"));
    cluster.anonymous().get(&url).answer().await.expect(403);
    cluster.anonymous().get(&url).bearer_auth("sha256~made-up").answer().await.expect(403);
    let token = cluster.token("user64").await;
    let scrape = async || cluster.anonymous().get(&url).bearer_auth(&token).answer().await;
    scrape().await.expect(403);
    cluster
        .admin_shell()
        .run("oc create clusterrolebinding scraper --clusterrole=portcullis:metrics --user=user64")
        .ok();
    eventually("the binding works", async || scrape().await.status == 200).await;

    let value = |text: &str, series: &str| {
        text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse::<f64>().ok()).expect(series)
    };
    let before = scrape().await.text;
    cluster.attempt_at(1, "user64", "wrong").await.expect(401);
    cluster.attempt_at(1, "user64", PASSWORD).await.expect(302);
    cluster.review(1, &token).await;
    let after = scrape().await.text;
    for series in [
        "openshift_auth_password_total",
        r#"openshift_auth_basic_password_count_result{result="failure"}"#,
        r#"openshift_auth_basic_password_count_result{result="success"}"#,
        r#"portcullis_token_reviews_total{result="accepted"}"#,
    ] {
        assert!(value(&after, series) > value(&before, series), "{series}");
    }
    assert_eq!(value(&after, r#"portcullis_identity_provider_up{provider="htpasswd"}"#), 1.0);
    assert!(!after.contains("user64"));

    let names: Vec<_> = after.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    names.iter().for_each(|name| assert!(manual().contains(&format!("`{name}`")), "{name}"));
    let rules = std::fs::read_to_string(in_repository("deploy/alerts.yaml")).unwrap();
    let words = rules.split(|character: char| !character.is_ascii_lowercase() && character != '_');
    words.filter(|word| word.starts_with("portcullis_")).for_each(|word| assert!(names.contains(&word), "{word}"));
    // OpenShift's names break Prometheus's conventions, and are kept for the dashboards that use them.
    let lint = run(Command::new("promtool").args(["check", "metrics"]), &after);
    assert!(lint.stderr.lines().all(|line| line.starts_with("openshift_auth_")), "{lint:#?}");
}

#[test]
fn the_alert_rules_pass_promtool_and_fire_when_they_should() {
    run(Command::new("promtool").args(["check", "rules"]).arg(in_repository("deploy/alerts.yaml")), "").ok();
    run(Command::new("promtool").args(["test", "rules"]).arg(in_repository("e2e/alerts.yaml")), "").ok();
}
