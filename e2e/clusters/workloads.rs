//! Jobs that deploy with no stored secret.

use super::ci_services::{CiService, REQUEST_TOKEN};
use super::*;
use crate::providers::peer::CA;
use crate::providers::stand_in::StandIn;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use std::fs;

const DEPLOY: &str = "kubectl create configmap deployed -n shop && kubectl delete configmap deployed -n shop";

pub async fn set_rules(cluster: &Cluster, authority: &str, rules: Value) {
    let data = json!({"ca.crt": authority});
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ci-ca"}, "data": data});
    cluster.admin_shell().pipe(&config_map.to_string(), "kubectl apply -n openshift-config -f -").ok();
    cluster.patch(INSTALLATION, &json!({"spec": {"workloadIdentities": rules}})).await.expect(200);
}

pub fn rule(issuer: &str, claims: Value) -> Value {
    json!({"name": "deploy", "issuer": issuer, "ca": {"name": "ci-ca"}, "match": claims, "groups": ["developers"]})
}

/// Makes the job's token due, as it would be after a quarter of an hour.
fn make_due(job: &Shell) {
    job.run(r#"find . -name '*.json' -path '*sessions*' | xargs sed -i 's/"renewAt":"2/"renewAt":"1/'"#).ok();
}

pub(super) async fn a_github_job_finds_its_own_token(cluster: &Cluster) {
    let github = StandIn::start(CiService::new()).await;
    let mut open_to_all = rule(&github.url, json!({"ref": "refs/heads/main"}));
    open_to_all["name"] = "open".into();
    let pinned = rule(&github.url, json!({"repository_id": 507, "ref": "refs/heads/main"}));
    set_rules(cluster, &CA.certificate, json!([open_to_all, pinned])).await;
    cluster.stalls_on("could admit everyone").await;

    let job = machine(cluster);
    fs::write(job.home.path().join("roots.pem"), &CA.certificate).unwrap();
    let login = login_line(cluster);
    job.run(&format!("GITHUB_ACTIONS=true {login}")).fails_with("id-token: write");
    let in_job = |line: &str| {
        let request = format!("ACTIONS_ID_TOKEN_REQUEST_URL='{}/idtoken?api-version=2.0'", github.url);
        job.run(&format!(
            "export SSL_CERT_FILE=roots.pem {request} ACTIONS_ID_TOKEN_REQUEST_TOKEN={REQUEST_TOKEN}; {line}"
        ))
    };
    eventually("the valid rule is in force", async || in_job(&login).stdout.contains("as workload:deploy")).await;
    assert_eq!(github.last("/idtoken").get("audience"), cluster.text("issuer"));
    in_job(DEPLOY).ok();
    let asked = github.requests("/idtoken").len();
    make_due(&job);
    in_job(DEPLOY).ok();
    assert_eq!(github.requests("/idtoken").len(), asked + 1);
    assert_eq!(github.requests("/.well-known/jwks").len(), 1);

    in_job(&format!("{login} --audience elsewhere")).fails_with("no rule in spec.workloadIdentities admits");
    github.service().branch = "topic";
    in_job(&login).fails_with("log says which claim");
    assert!(cluster.logs().contains(r#"rule deploy: claim ref is \"refs/heads/topic\", not \"refs/heads/main\""#));

    let token = people::token_of(&job, &job.run("kubectl config current-context").ok());
    set_rules(cluster, &CA.certificate, json!([])).await;
    cluster.comes_to_refuse(&token).await;
}

pub(super) async fn a_gitlab_job_takes_its_token_from_a_file(cluster: &Cluster) {
    let gitlab = StandIn::start(CiService::new()).await;
    let mut named = rule(&gitlab.url, json!({"project_id": "507", "ref_protected": true}));
    named["user"] = "deployer".into();
    set_rules(cluster, &CA.certificate, json!([named])).await;
    cluster.converge();

    let backup = cluster.dir.join("with-rules.jsonl");
    cluster.portcullis(&format!("export {}", backup.display())).ok();
    let saved = cluster.read("with-rules.jsonl");
    assert!(saved.contains("workloadIdentities") && saved.contains(r#""kind":"ConfigMap""#));

    let job = machine(cluster);
    let log_in_with = |token: &str| {
        fs::write(job.home.path().join("id-token"), format!("{token}\n")).unwrap();
        job.run(&format!("{} --id-token-file id-token", login_line(cluster)))
    };
    let new_token = || gitlab.service().gitlab_token(&gitlab.url, cluster.text("issuer"));
    let token = new_token();
    assert!(log_in_with(&token).ok().contains("as deployer"));
    make_due(&job);
    job.run(&format!("cd / && {DEPLOY}")).ok();
    assert!(!cluster.names(&format!("{USER_API}/users")).await.contains(&"deployer".to_owned()));
    let cluster_token = people::token_of(&job, &job.run("kubectl config current-context").ok());
    job.run("portcullis logout").ok();
    cluster.comes_to_refuse(&cluster_token).await;
    job.pipe(&token, &format!("{} --id-token-file -", login_line(cluster))).ok();

    let [header, claims, signature] = <[&str; 3]>::try_from(token.split('.').collect::<Vec<_>>()).unwrap();
    let with_algorithm = |name: &str| BASE64_URL_SAFE_NO_PAD.encode(json!({"alg": name}).to_string());
    let other_claims = gitlab.service().gitlab_token(&gitlab.url, "other");
    for forged in [
        format!("{}.{claims}.", with_algorithm("none")),
        format!("{}.{claims}.{signature}", with_algorithm("HS256")),
        format!("{header}.{}.{signature}", other_claims.split('.').nth(1).unwrap()),
        CiService::new().gitlab_token(&gitlab.url, cluster.text("issuer")),
    ] {
        log_in_with(&forged).fails_with("is not signed by a key of its issuer");
    }
    gitlab.service().branch = "topic";
    log_in_with(&new_token()).fails_with("no rule");

    *gitlab.service() = CiService::new();
    eventually("the new key is fetched", async || log_in_with(&new_token()).code == Some(0)).await;
    log_in_with(&token).fails_with("is not signed");
    assert!(!cluster.logs().contains(signature));
}

/// Both clusters have the same name for their issuer, as two from one installer do, and different keys.
pub(super) async fn another_clusters_service_account_logs_in(cluster: &Cluster, source: &Cluster) {
    let role = "system:service-account-issuer-discovery";
    kubectl(source, &format!("create clusterrolebinding keys --clusterrole {role} --group system:unauthenticated"));
    for (home, account) in [(source, "deployer"), (source, "other"), (cluster, "deployer")] {
        kubectl(home, &format!("create serviceaccount {account} -n shop"));
    }
    let claims = json!({"kubernetes.io/namespace": "shop", "kubernetes.io/serviceaccount/name": "deployer"});
    let mut from_source = rule("https://kubernetes.default.svc", claims);
    from_source["jwksURL"] = format!("{}/openid/v1/jwks", source.api_servers()[0]).into();
    set_rules(cluster, &source.read("pki/cluster-ca.crt"), json!([from_source])).await;
    cluster.converge();

    let job = machine(cluster);
    let log_in_as = |home: &Cluster, account: &str, flags: &str| {
        let token = kubectl(home, &format!("create token {account} -n shop {flags}"));
        job.pipe(&token, &format!("{} --id-token-file /dev/stdin", login_line(cluster)))
    };
    let for_us = &format!("--audience {}", cluster.text("issuer"));
    log_in_as(source, "deployer", for_us).ok();
    job.run(DEPLOY).ok();
    log_in_as(source, "deployer", "").fails_with("no rule");
    log_in_as(source, "other", for_us).fails_with("no rule");
    log_in_as(cluster, "deployer", for_us).fails_with("is not signed");
    set_rules(cluster, &CA.certificate, json!([])).await;
}
