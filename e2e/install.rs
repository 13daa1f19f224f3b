//! `install` and `uninstall` against a real control plane without a kubelet. `installed` has them on real pods.

use crate::harness::*;
use crate::kept_settings;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use portcullis_pki::certificate::{Authority, Subject};
use portcullis_pki::tls;
use serde_json::{Value, json};
use std::process::Command;
use std::time::Duration;

const SERVERS: &str = "/api/v1/namespaces/openshift-authentication";
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/openshift-authentication/deployments/portcullis";
const OAUTH_CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/oauths.config.openshift.io";

fn dry_run(flags: &str) -> Outcome {
    run(Command::new(PORTCULLIS).args(["install", "--dry-run"]).args(flags.split_whitespace()).env_clear(), "")
}

#[test]
fn a_dry_run_needs_no_cluster_and_shows_least_privilege() {
    for flags in ["", "--attach=openshift", "--cluster-version", "--openshift-config"] {
        let list: Value = serde_json::from_str(&dry_run(&format!("-o json {flags}")).ok()).unwrap();
        let items = list["items"].as_array().unwrap();
        assert_eq!(serde_saphyr::from_multiple::<Value>(&dry_run(flags).ok()).unwrap(), *items);
        let defines = |kind: &str| items.iter().any(|item| item["spec"]["names"]["kind"] == kind);
        assert_eq!(
            ["Route", "ClusterVersion", "OAuth"].map(defines),
            [false, flags == "--cluster-version", ["--cluster-version", "--openshift-config"].contains(&flags)]
        );
        for item in items {
            let binds_everyone = item["subjects"].to_string().contains(r#""system:authenticated""#);
            assert!(!binds_everyone || flags == "--attach=openshift", "{item}");
            let rules = item["rules"].to_string();
            assert!(
                !["\"*\"", "impersonate", "escalate", "\"bind\"", "\"approve\""]
                    .iter()
                    .any(|word| rules.contains(word)),
                "{item}"
            );
            assert!(item["kind"] != "ClusterRole" || !rules.contains("secrets"), "{item}");
            assert!(item["roleRef"]["name"] != "cluster-admin" || item["subjects"][0]["kind"] == "Group", "{item}");
        }
    }
    assert!(dry_run("").stderr.contains("--authentication-token-webhook-config-file=/etc/kubernetes/pki/portcullis/"));
    let for_k3s = dry_run("--platform=k3s").stderr;
    assert!(for_k3s.contains("> /etc/rancher/k3s/config.yaml.d/") && !for_k3s.contains("extra-mount"), "{for_k3s}");
    for (flags, fault) in [
        ("--expose=node-port", "--issuer must be https://HOST"),
        ("--issuer=http://login.example", "--issuer must be https://HOST"),
        ("--expose=ingress --issuer=https://a.example --gateway=https://a.example", "a DNS name of its own"),
        ("--attach=openshift --cluster-version", "not for OpenShift"),
        ("--attach=openshift --expose=ingress", "not for OpenShift"),
        ("--source-range=10.0.0.1", "--source-range takes networks such as"),
        ("--expose=ingress --source-range=10.0.0.0/8 --issuer=https://a --gateway=https://b", "restricts only a load"),
        ("--service-annotation=a", "expected KEY=VALUE"),
        ("--api-port=443", "--api-port must be 1024 or more"),
        ("--api-server=https://a", "expected NAME=URL"),
        ("--htpasswd=/no/such/file", "cannot read /no/such/file"),
    ] {
        assert_eq!(dry_run(flags).fails_with(fault).stdout, "");
    }
}

#[tokio::test]
async fn bug_1856316_no_pod_waits_on_a_mount_whatever_the_order_and_wherever_the_operator_is_killed() {
    let cluster = Cluster::with_accounts("install", &[]);
    only_a_cluster_admin_on_the_right_kind_of_cluster_gets_anywhere(&cluster).await;
    let root_ca = json!({"metadata": {"name": "kube-root-ca.crt"}});
    cluster.post("/api/v1/namespaces/openshift-authentication-operator/configmaps", &root_ca).await.expect(201);
    kept_settings::no_install_replaces_what_an_admin_wrote(&cluster).await;
    for process in ["operator", "server-0"] {
        cluster.local("stop", process).ok();
    }
    // Another project's schema takes the place of ours.
    let theirs = json!({"metadata": {"labels": null}, "spec": {"names": {"shortNames": ["theirs"]}}});
    let foreign = cluster.patch(OAUTH_CRD, &theirs).await.expect(200)["spec"].take();

    let sealed_with = cluster.get(SEALING_KEY).await.expect(200)["data"].take();

    an_unfinished_rotation_outlasts_an_uninstall(&cluster).await;
    a_crd_that_would_erase_settings_is_refused(&cluster);
    for (seed, exposure) in [
        (1, "--service-annotation=a/b=c --load-balancer-class=a/b --source-range=10.0.0.0/8,fd00::/8"),
        (2, "--expose=node-port --issuer=https://127.0.0.1:30443 --gateway=https://127.0.0.1:30444"),
        (3, "--expose=ingress --ingress-class=nginx --issuer=https://login.localhost --gateway=https://api.localhost"),
    ] {
        cluster.portcullis("uninstall").ok();
        assert_eq!(cluster.get(SEALING_KEY).await.expect(200)["data"], sealed_with, "sessions must outlast it");
        the_first_release_can_publish_no_bundle(&cluster).await;
        cluster.delete(&format!("{SERVERS}/configmaps/kube-root-ca.crt")).await;
        cluster.delete(&format!("{SERVERS}/services/portcullis-api")).await;
        let installed =
            cluster.portcullis(&format!("install --api-server=only={} {exposure}", cluster.url_of("apiserver-0")));
        assert!(installed.stderr.contains("CRD oauths.config.openshift.io is not ours"), "{installed:#?}");
        installed.ok();
        let spec = cluster.get(INSTALLATION).await.expect(200)["spec"].take();
        assert_eq!(spec["providers"], kept_settings::options());
        assert!(spec["gatewayForwardsAllRequests"].is_null(), "the local cluster's open gateway has outlasted it");
        inputs_arrive_while_the_operator_is_killed(&cluster, seed).await;
        cluster.local("stop", "operator").ok();
    }
    what_admission_rewrites_is_left_alone(&cluster).await;
    cluster.portcullis("install --expose=node-port --issuer=https://127.0.0.1:1 --gateway=https://127.0.0.1:2").ok();
    cluster.local("start", "operator").ok();
    cluster.leads("Degraded", "provided port is not in the valid range").await;
    assert_eq!(cluster.get(INSTALLATION).await.expect(200)["spec"]["apiServers"][0]["name"], "only");

    kept_settings::helm_keeps_them_too(&cluster).await;

    assert!(
        cluster
            .portcullis("uninstall --purge --dry-run")
            .ok()
            .contains("records.store.portcullis.dev would be deleted")
    );
    assert!(cluster.names(RECORDS).await.iter().any(|name| name.starts_with("user-")));
    cluster.portcullis("uninstall --purge").ok();
    eventually("the users are gone", async || cluster.get(RECORDS).await.status == 404).await;
    assert_eq!(cluster.get(OAUTH_CRD).await.expect(200)["spec"], foreign);
    assert_eq!(cluster.portcullis("uninstall --purge -o json").ok(), r#"{"dryRun":false,"removed":[]}"#);
}

fn a_crd_that_would_erase_settings_is_refused(cluster: &Cluster) {
    let remove = |field: &str| {
        let path = format!("/spec/versions/0/schema/openAPIV3Schema/properties/{field}");
        let patch = json!([{"op": "remove", "path": path}]);
        let command = "kubectl patch crd portcullises.portcullis.dev --dry-run=server --type=json";
        cluster.admin_shell().run(&format!("{command} -p '{patch}'"))
    };
    remove("spec/properties/mfa").fails_with("is from an earlier release of Portcullis");
    remove("spec/properties/mfa/description").ok();
}

async fn the_first_release_can_publish_no_bundle(cluster: &Cluster) {
    let path = format!("{SERVERS}/configmaps/portcullis-bundle");
    assert!(cluster.get(&path).await.expect(200)["data"].is_null());
    let refusal = cluster.patch(&path, &json!({"data": {"name": "old"}})).await;
    assert!(refusal.status == 422 && refusal.text.contains("duplicate of key"), "{refusal:?}");
}

async fn an_unfinished_rotation_outlasts_an_uninstall(cluster: &Cluster) {
    let secrets = "/api/v1/namespaces/openshift-authentication-operator/secrets";
    let ours = json!({"app.kubernetes.io/managed-by": "portcullis"});
    cluster.post(secrets, &json!({"metadata": {"name": "portcullis-rotation", "labels": ours}})).await.expect(201);
    let doomed = |flags: &str| cluster.portcullis(&format!("uninstall {flags}")).ok().contains("portcullis-rotation");
    assert_eq!([doomed("--dry-run"), doomed("--dry-run --purge")], [false, true]);
    cluster.delete(&format!("{secrets}/portcullis-rotation")).await.expect(200);
}

async fn only_a_cluster_admin_on_the_right_kind_of_cluster_gets_anywhere(cluster: &Cluster) {
    let shell = cluster.shell();
    cluster.oc_login(&shell, &format!("-u user0 -p {PASSWORD}")).ok();
    for command in ["install", "uninstall"] {
        shell.run(&format!("{PORTCULLIS} {command}")).fails_with("this takes a cluster-admin");
    }
    cluster.make_admin("user0").await;
    shell.run(&format!("{PORTCULLIS} uninstall")).fails_with("works only while Portcullis does");
    cluster.portcullis("install --attach=openshift --issuer= --cluster-version=false").fails_with("needs Routes");
    assert!(cluster.get(INSTALLATION).await.expect(200)["spec"]["deployment"].is_null());
}

async fn inputs_arrive_while_the_operator_is_killed(cluster: &Cluster, seed: u64) {
    let (mut random, accounts) = (fastrand::Rng::with_seed(seed), format!("{SERVERS}/serviceaccounts"));
    cluster.delete(&format!("{accounts}/portcullis")).await.expect(200);
    let mut inputs =
        [Some((accounts, "portcullis")), Some((format!("{SERVERS}/configmaps"), "kube-root-ca.crt")), None];
    random.shuffle(&mut inputs);
    let mut last_mount = 0;
    for input in inputs {
        for _ in 0..3 {
            // It dies just after a write, which is where a step can be left half done.
            let writes = || cluster.read("logs/operator.log").matches(" reason=").count();
            let (before, started) = (writes(), std::time::Instant::now());
            cluster.local("start", "operator").ok();
            while writes() == before && started.elapsed() < Duration::from_millis(700) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            cluster.signal("operator", rustix::process::Signal::KILL);
            cluster.local("kill", "operator").ok();
        }
        if let Some((path, name)) = input {
            cluster.get(DEPLOYMENT).await.expect(404);
            last_mount = revision(&cluster.post(&path, &json!({"metadata": {"name": name}})).await.expect(201));
        }
    }
    cluster.local("start", "operator").ok();
    let service = format!("{SERVERS}/services/portcullis");
    eventually("the Service exists", async || cluster.get(&service).await.status == 200).await;
    if cluster.get(&service).await.expect(200)["spec"]["type"] == "LoadBalancer" {
        let created = cluster.get(&service).await.expect(200);
        assert_eq!([&created["metadata"]["annotations"]["a/b"], &created["spec"]["loadBalancerClass"]], ["c", "a/b"]);
        assert_eq!(created["spec"]["loadBalancerSourceRanges"], json!(["10.0.0.0/8", "fd00::/8"]));
        cluster.leads("Progressing", "waiting for a load balancer").await;
        let address = json!({"status": {"loadBalancer": {"ingress": [{"ip": "127.0.0.9"}]}}});
        cluster.patch(&format!("{service}/status"), &address).await.expect(200);
    }
    cluster.leads("Progressing", "the controller manager has not seen its latest change").await;
    cluster.rests().await;
    assert_eq!(cluster.statuses().await, ["False", "True", "False"]);

    let deployment = cluster.get(DEPLOYMENT).await.expect(200);
    assert!(deployment["metadata"]["generation"] == 1 && revision(&deployment) > last_mount);
    let pod = deployment["spec"]["template"].to_string();
    assert!(!["volume", "secretKeyRef", "configMapKeyRef", "envFrom"].iter().any(|word| pod.contains(word)), "{pod}");
    let bundle =
        cluster.get(&format!("{SERVERS}/configmaps/portcullis-bundle")).await.expect(200)["data"]["current"].take();
    assert_eq!(cluster.names(&format!("{SERVERS}/secrets")).await, [bundle.as_str().unwrap()]);
}

/// A policy that points every image at a mirror.
async fn what_admission_rewrites_is_left_alone(cluster: &Cluster) {
    let authority = Authority::generate("admission", now()).unwrap();
    let pair = Authority::load(&authority).unwrap().issue(Subject::Server(&["127.0.0.1".to_owned()].into()), now());
    let acceptor = tokio_rustls::TlsAcceptor::from(tls::server(&pair.unwrap(), tls::ListenerKind::Browsers).unwrap());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = json!({"url": format!("https://{}", listener.local_addr().unwrap()), "caBundle": STANDARD.encode(authority.certificate)});
    let rewrite = axum::Router::new().fallback(async |axum::Json(mut review): axum::Json<Value>| {
        let patch = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror.test/portcullis"}]);
        review["response"] = json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())});
        axum::Json(review)
    });
    let server = tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (stream, service) =
                (TokioIo::new(acceptor.accept(stream).await.unwrap()), TowerToHyperService::new(rewrite.clone()));
            tokio::spawn(
                hyper::server::conn::http1::Builder::new().keep_alive(false).serve_connection(stream, service),
            );
        }
    });
    let rule =
        json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["UPDATE"]});
    let webhook = json!({"name": "mirror.example.test", "clientConfig": client, "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    let policies = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    cluster.post(policies, &json!({"metadata": {"name": "mirror"}, "webhooks": [webhook]})).await.expect(201);
    let scale_down = json!({"spec": {"replicas": 0}});
    eventually("the policy applies", async || {
        cluster.patch(DEPLOYMENT, &scale_down).await.text.contains("mirror.test")
    })
    .await;

    cluster.local("start", "operator").ok();
    eventually("the edit is undone", async || cluster.get(DEPLOYMENT).await.expect(200)["spec"]["replicas"] == 2).await;
    cluster.rests().await;
    cluster.leads("Progressing", "the controller manager has not seen its latest change").await;
    cluster.delete(&format!("{policies}/mirror")).await.expect(200);
    eventually("the policy is gone", async || {
        let same = json!({"spec": {"template": {"spec": {"containers": [{"name": "portcullis", "image": "other"}]}}}});
        !cluster.patch(&format!("{DEPLOYMENT}?dryRun=All"), &same).await.text.contains("mirror.test")
    })
    .await;
    server.abort();
}

fn revision(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}
