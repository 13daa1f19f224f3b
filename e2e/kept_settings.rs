//! No way of installing loses providers, their options or accounts. These steps run on the cluster of `install.rs`.

use crate::harness::*;
use crate::kubectl_login::terminal::with_portcullis;
use serde_json::{Value, json};
use std::process::Command;

const OAUTH: &str = "/apis/config.openshift.io/v1/oauths/cluster";
const SECRETS: &str = "/api/v1/namespaces/openshift-config/secrets";

pub fn options() -> Value {
    json!({"byName": {"htpasswd": {"letterCase": "Preserve"}}})
}

pub async fn spec(cluster: &Cluster, path: &str) -> Value {
    cluster.get(path).await.expect(200)["spec"].take()
}

fn manifest(kind: &str, spec: Value) -> String {
    let version = if kind == "OAuth" { "config.openshift.io/v1" } else { "portcullis.dev/v1" };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": "cluster"}, "spec": spec}).to_string()
}

fn accounts(admin: &Shell) -> String {
    admin.run("oc -n openshift-config extract secret/htpasswd --to=-").ok() + "\n"
}

pub async fn no_install_replaces_what_an_admin_wrote(cluster: &Cluster) {
    let admin = with_portcullis(cluster.admin_shell());
    admin.pipe(&manifest("OAuth", spec(cluster, OAUTH).await), "oc apply -f -").ok();
    cluster.patch(INSTALLATION, &json!({"spec": {"providers": options()}})).await.expect(200);
    a_misspelt_field_is_refused_whoever_sends_it(cluster, &admin).await;
    a_file_is_merged_with_the_clusters_accounts(cluster, &admin).await;
    what_is_deleted_comes_back_from_the_settings_in_force(cluster, &admin).await;
    a_provider_that_was_retired_does_not_come_back_with_its_file(cluster, &admin).await;
    printed_manifests_can_be_applied_over_it(cluster, &admin).await;
}

async fn a_misspelt_field_is_refused_whoever_sends_it(cluster: &Cluster, admin: &Shell) {
    let provider = |fields: Value| manifest("OAuth", json!({"identityProviders": [fields]}));
    let before = spec(cluster, OAUTH).await;
    for (misspelt, field) in [
        (provider(json!({"name": "a", "mappingmethod": "lookup"})), "spec.identityProviders.*.mappingmethod"),
        (provider(json!({"name": "a", "github": {"organisations": ["a"]}})), "*.github.organisations"),
        (manifest("OAuth", json!({})).replace("spec", "sepc"), "unknown field: sepc"),
        (manifest("Portcullis", json!({"providers": {"byName": {"a": {"ldapgroups": {}}}}})), "byName.*.ldapgroups"),
        (manifest("Portcullis", json!({"mfa": {"require": true}})), "spec.mfa.require"),
    ] {
        for apply in ["oc apply", "kubectl apply --validate=strict"] {
            admin.pipe(&misspelt, &format!("{apply} -f -")).fails_with(field);
        }
    }
    assert_eq!(spec(cluster, OAUTH).await, before);
}

async fn a_file_is_merged_with_the_clusters_accounts(cluster: &Cluster, admin: &Shell) {
    let install = |file: &str| admin.pipe(file, "cat > file && portcullis install --htpasswd=file");
    let line = |name: &str| htpasswd_line("-B -C 4", name);
    let first = cluster.read("accounts");
    let without = |file: &str, name: &str| -> String {
        file.split_inclusive('\n').filter(|line| !line.starts_with(&format!("{name}:"))).collect()
    };
    // In the cluster, user1 is removed, user2 gets another password, and someone is added.
    let edited = without(&without(&first, "user1"), "user2") + &line("user2") + &line("added");
    cluster.set_htpasswd("htpasswd", &edited);
    let newcomer = line("newcomer");
    let second = without(&first, "user3") + &newcomer;
    for _ in 0..2 {
        let installed = install(&second);
        assert!(installed.stderr.contains("stay as they are there: user1, user2;"), "{installed:#?}");
        installed.ok();
        assert_eq!(accounts(admin), without(&edited, "user3") + &newcomer);
    }

    let before = accounts(admin);
    cluster.delete(&format!("{SECRETS}/portcullis-htpasswd-history")).await.expect(200);
    install(&second).fails_with("lacks accounts that may have been removed from it: user1;");
    install(&without(&second, "user1")).ok();
    assert_eq!(accounts(admin), before);
    cluster.converge();
}

async fn what_is_deleted_comes_back_from_the_settings_in_force(cluster: &Cluster, admin: &Shell) {
    let state = async || {
        let mut lines: Vec<_> = accounts(admin).lines().map(str::to_owned).collect();
        lines.sort();
        (
            lines,
            spec(cluster, OAUTH).await,
            spec(cluster, INSTALLATION).await["providers"]["byName"]["htpasswd"]["letterCase"].take(),
        )
    };
    let before = state().await;
    for path in [OAUTH, INSTALLATION, &format!("{SECRETS}/htpasswd")] {
        cluster.delete(path).await.expect(200);
    }
    cluster.leads("Degraded", "does not exist").await;
    cluster.token("added").await;
    let backup = admin.run("portcullis export -").ok();
    assert!(["identityProviders", "byName", r#""htpasswd":""#].iter().all(|part| backup.contains(part)), "{backup}");
    let other = manifest("OAuth", json!({"tokenConfig": {"accessTokenMaxAgeSeconds": 600}}));
    admin.pipe(&other, "portcullis import -").fails_with("differs from its last good copy");
    admin.run("portcullis install --htpasswd=file").ok();
    assert_eq!(state().await, before);
    cluster.patch(INSTALLATION, &json!({"spec": {"providers": null}})).await.expect(200);
    cluster.patch(INSTALLATION, &json!({"spec": {"providers": options()}})).await.expect(200);
}

async fn a_provider_that_was_retired_does_not_come_back_with_its_file(cluster: &Cluster, admin: &Shell) {
    let before = spec(cluster, OAUTH).await;
    cluster.patch(OAUTH, &json!({"spec": {"identityProviders": null}})).await.expect(200);
    let installed = admin.run("portcullis install --htpasswd=file");
    assert!(installed.stderr.contains("has been removed since this file was given"), "{installed:#?}");
    assert_eq!(spec(cluster, OAUTH).await, json!({}));
    cluster.patch(OAUTH, &json!({"spec": before})).await.expect(200);
}

async fn printed_manifests_can_be_applied_over_it(cluster: &Cluster, admin: &Shell) {
    admin.pipe(&manifest("OAuth", spec(cluster, OAUTH).await), "oc apply -f -").ok();
    admin.run("portcullis install --replicas=3 && portcullis install").ok();
    let state = async || (accounts(admin), spec(cluster, OAUTH).await, spec(cluster, INSTALLATION).await);
    let before = state().await;
    assert_eq!(before.2["deployment"]["replicas"], 3);
    admin.run("portcullis install --dry-run --htpasswd=file > printed").ok();
    for how in ["", "--server-side --force-conflicts"] {
        admin.run(&format!("kubectl apply {how} -f printed")).ok();
        assert_eq!(state().await, before, "{how}");
    }
    // Once the admin has applied the options too, kubectl takes them for part of the printed file.
    admin.pipe(&manifest("Portcullis", before.2.clone()), "kubectl apply -f -").ok();
    admin.run("kubectl apply -f printed").fails_with("would remove them");
    assert_eq!(state().await, before);
}

pub async fn helm_keeps_them_too(cluster: &Cluster) {
    let helm = |line: &str| {
        let line = line.replace("CHART", "portcullis . --skip-crds --set=spec.deployment.image=i:1");
        let mut command = Command::new("helm");
        command.args(line.split(' ')).env("KUBECONFIG", cluster.text("adminKubeconfig"));
        run(command.current_dir(in_repository("deploy/chart")), "").ok()
    };
    let providers = spec(cluster, OAUTH).await;
    cluster.local("stop", "operator").ok();
    let rules =
        json!({"mfa": {"groups": ["admins"]}, "access": {"webhook": {"name": "chat"}}, "audit": {"requests": true}});
    cluster.patch(INSTALLATION, &json!({"spec": rules})).await.expect(200);
    let rules_in = |spec: &Value| json!({"mfa": spec["mfa"], "access": spec["access"], "audit": spec["audit"]});
    for command in ["install", "uninstall"] {
        cluster.portcullis(command).ok();
        assert_eq!(rules_in(&spec(cluster, INSTALLATION).await), rules, "{command}");
    }
    // Helm then writes them itself, and a later upgrade leaves them out.
    cluster.patch(INSTALLATION, &json!({"spec": {"mfa": null, "access": null, "audit": null}})).await.expect(200);
    for line in [
        "install CHART --take-ownership --set=spec.sessions.maxAgeSeconds=900,spec.mfa.groups[0]=admins,\
         spec.access.webhook.name=chat,spec.audit.requests=true",
        "upgrade CHART",
        "uninstall portcullis",
        "install CHART",
        "uninstall portcullis",
    ] {
        helm(line);
        let kept = spec(cluster, INSTALLATION).await;
        assert_eq!(json!([kept["providers"], kept["sessions"]]), json!([options(), {"maxAgeSeconds": 900}]), "{line}");
        assert_eq!(rules_in(&kept), rules, "{line}");
        assert_eq!(spec(cluster, OAUTH).await, providers, "{line}");
    }

    // Helm 3 patches from its last manifest, and so would remove a list that someone has edited since.
    helm("install CHART --server-side=false --set=spec.identityProviders[0].name=a");
    let edited = json!([{"name": "a"}, {"name": "b"}]);
    cluster.patch(INSTALLATION, &json!({"spec": {"identityProviders": edited}})).await.expect(200);
    helm("upgrade CHART --server-side=false");
    assert_eq!(spec(cluster, INSTALLATION).await["identityProviders"], edited);
    helm("uninstall portcullis");
}
