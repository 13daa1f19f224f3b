//! A person with one login and three clusters.

use super::*;
use crate::browser::start_oc_login_web;
use crate::people_commands::authenticator::accept;
use reqwest::Method;
use serde_json::json;
use std::fs;

const WATCH: &str = "/api/v1/namespaces/shop/configmaps?watch=true";

/// The command that kubectl runs for this context's token.
fn credential_line(shell: &Shell, context: &str) -> String {
    let config = json_of(shell.run(&format!("kubectl config view --minify --context '{context}' -o json")));
    let arguments = config["users"][0]["user"]["exec"]["args"].as_array().unwrap().iter().map(Value::to_string);
    format!("portcullis {}", arguments.collect::<Vec<_>>().join(" "))
}

pub(super) fn token_of(shell: &Shell, context: &str) -> String {
    let credential = json_of(shell.run(&credential_line(shell, context)));
    credential["status"]["token"].as_str().unwrap().to_owned()
}

pub(super) async fn one_login_with_a_factor_works_at_all_three(clusters: &Clusters) -> Shell {
    let Clusters { hub, prod, edge } = clusters;
    let link = json_of(hub.portcullis("user add careful --group developers --invite -o json"))["invitation"].take();
    let (_, app) = accept(hub, link.as_str().unwrap(), PASSWORD, true).await;
    let laptop = machine(hub);
    let password = format!("{PASSWORD}{}", app.unwrap().next_code());
    let login = json_of(laptop.pipe(&password, &format!("{} -u careful -o json", login_line(hub))));
    assert_eq!(login["memberContexts"], json!(["edge", "prod"]));
    assert_eq!(whoami(&laptop, "")["username"], "careful");

    // Programs that start together share one ticket.
    let start = r#"for i in 1 2 3 4; do kubectl --context prod get pods -n shop & pids="$pids $!"; done"#;
    laptop.run(&format!("{start}; for pid in $pids; do wait $pid || exit; done")).ok();
    assert_eq!(hub.logs().matches("ticket_issued").count(), 1);
    // Some builds of kubectl ask twice for a token that nobody has refused.
    fs::write(laptop.home.path().join("ask"), credential_line(&laptop, "prod")).unwrap();
    laptop.run(r#"cp /bin/sh kubectl-twice; ./kubectl-twice -c "$(cat ask); $(cat ask); true""#).ok();
    assert_eq!(hub.logs().matches("ticket_issued").count(), 1);
    assert!(laptop.run("portcullis whoami --context prod").ok().contains("prod, where you are hub:careful"));
    for (name, _) in clusters.members() {
        let user = whoami(&laptop, &format!("--context {name}"));
        assert_eq!((&user["username"], &user["groups"][0]), (&json!("hub:careful"), &json!("developers")));
        laptop.run(&format!("kubectl --context {name} create configmap made -n shop")).ok();
        laptop.run(&format!("kubectl --context {name} get configmaps -n default")).fails_with("Forbidden");
    }

    let all = [hub, prod, edge];
    let tokens = [login["context"].as_str().unwrap(), "prod", "edge"].map(|context| token_of(&laptop, context));
    for (home, token) in tokens.iter().enumerate() {
        for (position, cluster) in all.iter().enumerate() {
            assert_eq!(cluster.gateway_status(token).await, if position == home { 200 } else { 401 });
        }
    }

    // Each member's own alice is cluster-admin there, and both can be in one kubeconfig.
    let namesake = clusters.laptop_of("alice", PASSWORD);
    namesake.pipe(PASSWORD, &format!("{} -u alice", login_line(prod))).ok();
    namesake.run("kubectl get secrets -A").ok();
    namesake.run("kubectl --context prod get secrets -A").fails_with("\"hub:alice\" cannot list");
    namesake.pipe("wrong", &format!("{} -u careful", login_line(prod))).fails_with(hub.text("issuer"));

    // A login from a member's context goes to the hub, and stays in that context.
    namesake.run("kubectl config use-context edge").ok();
    assert!(namesake.pipe(PASSWORD, "portcullis login -u alice").ok().contains("uses context edge"));
    let token = token_of(&namesake, "edge");
    assert!(namesake.run("portcullis logout").ok().contains(hub.text("issuer")));
    edge.comes_to_refuse(&token).await;
    namesake.run("kubectl get pods").fails_with("log in again");
    laptop
}

pub(super) async fn a_grant_at_the_hub_comes_and_goes_at_a_member(
    Clusters { hub, prod, .. }: &Clusters,
    laptop: &Shell,
) {
    kubectl(prod, "create clusterrolebinding oncall --clusterrole view --group oncall");
    let token = token_of(laptop, "prod");
    let everywhere = || prod.at_gateway(Method::GET, "/api/v1/namespaces?watch=true", &token);
    assert_eq!(everywhere().send().await.unwrap().status(), 403);
    let grant = json_of(hub.portcullis("access grant careful --group oncall --for 1h --reason incident -o json"));
    eventually("the grant arrives", async || everywhere().send().await.unwrap().status() == 200).await;
    let mut watch = everywhere().lines().await;
    watch.event().await;
    hub.portcullis(&format!("access end {}", grant["id"].as_str().unwrap())).ok();
    while watch.next().await.is_some() {}
    assert_eq!(everywhere().send().await.unwrap().status(), 403);
}

pub(super) async fn oc_login_web_at_a_member_goes_through_the_hub(Clusters { hub, prod, .. }: &Clusters) {
    let (shell, browser) = (machine(prod), Browser::desktop().await);
    let (mut oc, url) = start_oc_login_web(prod, &shell).await;
    browser.client.goto(&url).await.unwrap();
    browser.shows("a.button", "Your account at").await;
    browser.inspect("chooser-at-member").await;
    browser.follow("a.button").await;
    browser.arrival_at(hub.text("issuer")).await;
    browser.log_in("user5", PASSWORD).await;
    assert!(oc.wait().unwrap().success());
    assert_eq!(shell.run("oc whoami").ok(), "hub:user5");
    shell.run("portcullis token --role view -n shop").ok();

    browser.client.goto(&format!("{}/console", prod.text("issuer"))).await.unwrap();
    browser.follow("a.button").await;
    browser.log_in("user5", PASSWORD).await;
    assert_eq!(browser.text("#user").await, "hub:user5");
    browser.shows("#sessions li:not(.child) + li.child", "Child token").await;
    browser.inspect("console-at-member").await;

    let token = shell.run("oc whoami --show-token").ok();
    hub.portcullis("user revoke user5").ok();
    prod.comes_to_refuse(&token).await;
}

/// `scripts` has a child token for the hub and for each member.
pub(super) async fn a_suspension_ends_everything(clusters: &Clusters, laptop: &Shell, scripts: &[String]) {
    let Clusters { hub, prod, edge } = clusters;
    let mut watches = Vec::new();
    for (name, member) in clusters.members() {
        let mut watch = member.at_gateway(Method::GET, WATCH, &token_of(laptop, name)).lines().await;
        watch.event().await;
        watches.push(watch);
    }
    hub.portcullis("user disable careful").ok();
    for mut watch in watches {
        while watch.next().await.is_some() {}
    }
    for (cluster, token) in [hub, prod, edge].into_iter().zip(scripts) {
        cluster.comes_to_refuse(token).await;
    }
    for flags in ["--context prod", "--context edge", ""] {
        laptop.run(&format!("kubectl {flags} get pods -n shop")).fails_with("log in again");
    }
    for cluster in [hub, prod, edge] {
        let logs = cluster.logs();
        assert!(!logs.contains("portcullis-ticket~") && scripts.iter().all(|token| !logs.contains(token)));
    }
}
