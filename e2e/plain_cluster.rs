//! Every command, the console and doctor on a cluster without OpenShift's kinds, and the way to those kinds and back.

use crate::harness::*;
use crate::kept_settings::spec;
use crate::kubectl_login::terminal::with_portcullis;
use serde_json::{Value, json};

const OAUTH: &str = "/apis/config.openshift.io/v1/oauths/cluster";
const DELETE_OPENSHIFT_KINDS: &str = "kubectl get crds -o name | grep openshift.io | xargs kubectl delete";

fn has_openshift_kinds(admin: &Shell) -> bool {
    admin.run("kubectl get crds -o name").ok().contains("openshift.io")
}

#[tokio::test]
async fn everything_works_without_openshifts_kinds() {
    let cluster = Cluster::with_accounts("plain", &[]);
    let admin = with_portcullis(cluster.admin_shell());
    admin.run("kubectl -n openshift-authentication-operator create configmap kube-root-ca.crt").ok();
    let token = cluster.token("alice").await;
    let settings = spec(&cluster, OAUTH).await;
    let backup = admin.run("portcullis export -").ok();

    admin.run("portcullis install --cluster-version=false").ok();
    assert!(has_openshift_kinds(&admin), "an install that has those kinds keeps them");
    cluster.patch(INSTALLATION, &json!({"spec": settings})).await.expect(200);
    cluster.stalls_on("the login settings of OAuth/cluster count").await;
    an_upgrade_may_set_what_the_old_crd_lacks(&cluster, &admin).await;
    admin.run(DELETE_OPENSHIFT_KINDS).ok();
    cluster.converge();
    admin.run("portcullis install && kubectl wait --for=condition=Available portcullis/cluster").ok();
    assert!(!has_openshift_kinds(&admin));
    assert_eq!(cluster.gateway_status(&token).await, 200);

    accounts_are_managed(&cluster, &admin).await;
    the_console_and_doctor_read_the_status(&cluster, &admin).await;
    a_backup_suits_either_kind_of_cluster(&cluster, &admin, &backup).await;
    a_deleted_object_comes_back_with_its_providers(&cluster, &admin).await;
    our_requests_have_priority(&cluster, &admin).await;
    a_refused_upgrade_changes_nothing(&cluster, &admin).await;

    let token = cluster.token("alice").await;
    admin.run("portcullis install --openshift-config").ok();
    assert_eq!(spec(&cluster, OAUTH).await, settings);
    assert!(spec(&cluster, INSTALLATION).await["identityProviders"].is_null());
    cluster.converge();
    assert_eq!(cluster.gateway_status(&token).await, 200);
    admin.run("kubectl wait --for=condition=Available clusteroperator/authentication").ok();

    a_managed_cluster_gets_what_it_can_run(&cluster, &admin).await;
    printed_manifests_bring_the_first_accounts(&cluster, &admin).await;
}

/// Release 0.1.0's CRD lacks the field, and keeps no unknown ones.
async fn an_upgrade_may_set_what_the_old_crd_lacks(cluster: &Cluster, admin: &Shell) {
    let deployment = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/deployment";
    let removals = ["x-kubernetes-preserve-unknown-fields", "properties/apiPort"]
        .map(|field| json!({"op": "remove", "path": format!("{deployment}/{field}")}));
    admin.run(&format!("kubectl patch crd portcullises.portcullis.dev --type=json -p '{}'", json!(removals))).ok();
    let with_field = json!({"spec": {"deployment": {"apiPort": 9443}}});
    eventually("the old schema applies", async || {
        !cluster.patch(&format!("{INSTALLATION}?dryRun=All"), &with_field).await.text.contains("9443")
    })
    .await;
    admin.run("portcullis install --api-port=9443").ok();
    assert_eq!(spec(cluster, INSTALLATION).await["deployment"]["apiPort"], 9443);
}

async fn accounts_are_managed(cluster: &Cluster, admin: &Shell) {
    admin.pipe(PASSWORD, "portcullis user add dana --role view").ok();
    cluster.token("dana").await;
    assert!(admin.run("portcullis user list").ok().contains("dana"));
    admin.run("portcullis user remove dana").ok();
    cluster.attempt("dana", "").await.expect(401);
    let misspelt = json!({"spec": {"identityProviders": [{"name": "a", "mappingmethod": "lookup"}]}});
    let refusal = cluster.patch(INSTALLATION, &misspelt).await;
    assert!(refusal.text.contains("unknown field: spec.identityProviders.*.mappingmethod"), "{}", refusal.text);
}

async fn the_console_and_doctor_read_the_status(cluster: &Cluster, admin: &Shell) {
    let mut stranger = cluster.jar();
    stranger.log_in("/console", "user1").await.expect(200);
    cluster.make_admin("user0").await;
    let mut owner = cluster.jar();
    owner.log_in("/console", "user0").await.expect(200);
    for (page, words) in
        [("providers", ["Portcullis/cluster", "HTPasswd"]), ("health", ["People can log in", "Token check"])]
    {
        let text = owner.get(&format!("/console/{page}")).await.text;
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
        stranger.get(&format!("/console/{page}")).await.expect(403);
    }
    cluster.doctor_finds("healthy").await;

    let too_short = json!({"spec": {"tokenConfig": {"accessTokenInactivityTimeout": "1s"}}});
    cluster.patch(INSTALLATION, &too_short).await.expect(200);
    cluster.stalls_on("Portcullis cluster: spec.tokenConfig").await;
    assert!(owner.get("/console/health").await.text.contains("Login is degraded"));
    for doctor in ["portcullis doctor -o json", "kubectl get portcullis cluster -o yaml | portcullis doctor -o json -"]
    {
        let report: Value = serde_json::from_str(&admin.run(doctor).stdout).unwrap();
        assert_eq!(
            [&report["verdict"], &report["causes"][0]["id"]],
            ["unhealthy", "identity-provider-config"],
            "{report:#}"
        );
    }
    cluster.patch(INSTALLATION, &json!({"spec": {"tokenConfig": null}})).await.expect(200);
}

/// `backup` is from the time when the cluster had `OAuth/cluster`.
async fn a_backup_suits_either_kind_of_cluster(cluster: &Cluster, admin: &Shell, backup: &str) {
    let settings_in = |backup: &str| {
        let line = backup.lines().find(|line| line.contains(r#""kind":"OAuth""#)).unwrap();
        serde_json::from_str::<Value>(line.trim_end_matches(',')).unwrap()
    };
    assert_eq!(settings_in(&admin.run("portcullis export -").ok()), settings_in(backup));

    let before = spec(cluster, INSTALLATION).await;
    let changed = json!({"tokenConfig": {"accessTokenMaxAgeSeconds": 600}, "identityProviders": before["identityProviders"], "sessions": {"maxAgeSeconds": 900}});
    let file = json!({"apiVersion": "portcullis.dev/v1", "kind": "Portcullis", "metadata": {"name": "cluster"}, "spec": changed});
    admin.pipe(&file.to_string(), "portcullis import -").fails_with("its content differs");
    admin.pipe(&file.to_string(), "portcullis import --overwrite -").ok();
    let mut expected = before.clone();
    json_patch::merge(&mut expected, &changed);
    assert_eq!(spec(cluster, INSTALLATION).await, expected);
    admin.pipe(backup, "portcullis import --overwrite -").ok();
    assert_eq!(spec(cluster, INSTALLATION).await, before);

    let saved = admin.run("kubectl get portcullis cluster -o yaml").ok();
    cluster.patch(INSTALLATION, &json!({"spec": {"identityProviders": null}})).await.expect(200);
    admin.pipe(&saved, "portcullis import -").fails_with("it was emptied here");
    admin.pipe(&saved, "portcullis import --overwrite -").ok();
}

async fn a_deleted_object_comes_back_with_its_providers(cluster: &Cluster, admin: &Shell) {
    let providers = spec(cluster, INSTALLATION).await["identityProviders"].take();
    cluster.converge();
    cluster.delete(INSTALLATION).await.expect(200);
    cluster.stalls_on("Portcullis/cluster does not exist").await;
    cluster.token("alice").await;
    admin.pipe(PASSWORD, "portcullis user add erin").fails_with("run `portcullis install` first");
    admin.run("portcullis install").ok();
    assert_eq!(spec(cluster, INSTALLATION).await["identityProviders"], providers);
    cluster.converge();
}

async fn our_requests_have_priority(cluster: &Cluster, admin: &Shell) {
    let token = admin.run("kubectl -n openshift-authentication create token portcullis").ok();
    let review = json!({"spec": {"user": "a", "nonResourceAttributes": {"verb": "get", "path": "/"}}});
    let api_server = cluster.url_of("apiserver-0");
    let client = cluster.anonymous();
    for (request, name) in [
        (client.get(format!("{api_server}{RECORDS}?limit=1")), "portcullis"),
        (
            client.post(format!("{api_server}/apis/authorization.k8s.io/v1/subjectaccessreviews")).json(&review),
            "portcullis-reviews",
        ),
    ] {
        let schema =
            cluster.get(&format!("/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas/{name}")).await.expect(200);
        let answer = request.bearer_auth(&token).answer().await;
        assert_eq!(schema["metadata"]["uid"], answer.header("x-kubernetes-pf-flowschema-uid"));
        assert_eq!(schema["status"]["conditions"][0]["reason"], "Found", "its priority level must exist");
    }
}

async fn a_refused_upgrade_changes_nothing(cluster: &Cluster, admin: &Shell) {
    let rule = "object.metadata.name != 'portcullis-operator'";
    admin.pipe(&deny_unless("frozen", &["deployments"], rule), "kubectl apply -f -").ok();
    let attempt = "kubectl create deployment portcullis-operator --image=a --dry-run=server";
    eventually("the policy applies", async || admin.run(attempt).stderr.contains("frozen")).await;
    let before = spec(cluster, INSTALLATION).await;
    admin
        .run("portcullis install --image=other --openshift-config")
        .fails_with("nothing was changed")
        .fails_with("frozen");
    assert!(spec(cluster, INSTALLATION).await == before && !has_openshift_kinds(admin));
    admin.run("kubectl delete validatingadmissionpolicybinding frozen").ok();
    eventually("the policy is gone", async || admin.run(attempt).code == Some(0)).await;
}

async fn a_managed_cluster_gets_what_it_can_run(cluster: &Cluster, admin: &Shell) {
    let node = json!({"metadata": {"name": "worker", "labels": {"kubernetes.azure.com/cluster": "a"}}});
    cluster.post("/api/v1/nodes", &node).await.expect(201);
    admin.run("portcullis install").fails_with("use --attach impersonate");
    cluster.local("stop", "operator").ok();
    admin.run("portcullis uninstall && portcullis install").ok();
    assert_eq!(spec(cluster, INSTALLATION).await["attachment"], "impersonate");
    let operator = "/apis/apps/v1/namespaces/openshift-authentication-operator/deployments/portcullis-operator";
    let affinity = spec(cluster, operator).await["template"]["spec"]["affinity"].take();
    assert!(affinity["nodeAffinity"].is_null() && affinity["podAntiAffinity"].is_object(), "{affinity}");
}

async fn printed_manifests_bring_the_first_accounts(cluster: &Cluster, admin: &Shell) {
    admin.run(&format!("{DELETE_OPENSHIFT_KINDS} && kubectl -n openshift-config delete secret htpasswd")).ok();
    let print = "portcullis install --dry-run --attach=impersonate --htpasswd=file --service-annotation=a=b";
    let apply = format!("cat > file && {print} --source-range=192.0.2.0/24 | kubectl apply -f -");
    admin.pipe(&htpasswd_line("-B -C 4", "first"), &apply).ok();
    admin.run(&format!("{print} | kubectl apply -f -")).fails_with("would remove them");
    cluster.local("start", "operator").ok();
    let has_provider = async || spec(cluster, INSTALLATION).await["identityProviders"][0]["name"] == "htpasswd";
    eventually("the operator adds the provider", has_provider).await;
    assert!(admin.run("oc -n openshift-config extract secret/htpasswd --to=-").ok().starts_with("first:"));
}
