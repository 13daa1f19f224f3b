//! Status is true when the cluster refuses writes, and `wait`, doctor and the console give one verdict.

use crate::chaos::etcd::Etcd;
use crate::harness::*;
use serde_json::{Value, json};
use std::time::Instant;

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
const BINDINGS: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
const SERVER_ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/portcullis:server";

/// The exit codes of `wait` and doctor, doctor's first words, and the console's heading.
struct Verdict(i32, i32, &'static str, &'static str);

const AVAILABLE: Verdict = Verdict(0, 0, "Login is healthy.", "People can log in");
const DEGRADED: Verdict = Verdict(1, 1, "Login is degraded", "Login is degraded");
const DOWN: Verdict = Verdict(1, 1, "Login is failing", "Login is not available");
const UNKNOWN: Verdict = Verdict(1, 3, "Unknown", "Health is unknown");
const STOOD_DOWN: Verdict = Verdict(0, 0, "Portcullis has stood down", "Portcullis has stood down");

struct Admin<'a> {
    cluster: &'a Cluster,
    console: Jar,
    etcd: Etcd,
}

impl Admin<'_> {
    /// Asserts that all three come to give this verdict, and to quote `words`.
    async fn hears(&mut self, Verdict(wait_code, doctor_code, headline, heading): Verdict, words: &str) {
        let mut backoff = Backoff::for_seconds(PATIENCE);
        loop {
            let wait = self.cluster.wait("0s");
            if wait.code == Some(wait_code) && wait.stderr.contains(words) {
                let doctor = self.cluster.portcullis("doctor");
                let page = self.console.get("/console/health").await.text;
                let doctor_agrees = doctor.code == Some(doctor_code)
                    && doctor.stdout.starts_with(headline)
                    && doctor.stdout.contains(words);
                let console_agrees = page.contains(&format!("<h1>{heading}</h1>")) && page.contains(words);
                if doctor_agrees && console_agrees {
                    assert_same_remedy(&wait.stderr, &doctor.stdout, &page);
                    return;
                }
                assert!(backoff.pause().await, "{words}: {doctor:#?}\n{page}");
            } else {
                assert!(backoff.pause().await, "{words}: {wait:#?}");
            }
        }
    }

    async fn set_alarm(&self, action: &str) {
        let member = self.etcd.insist(0, "maintenance/status", json!({})).await["header"]["member_id"].take();
        self.etcd
            .insist(0, "maintenance/alarm", json!({"action": action, "memberID": member, "alarm": "NOSPACE"}))
            .await;
    }

    async fn revision(&self) -> Value {
        self.etcd.insist(0, "kv/range", json!({"key": "eA=="})).await["header"]["revision"].take()
    }

    /// Creates of records that etcd has turned down, since the name is taken.
    async fn collisions(&self) -> u64 {
        let metrics = self.cluster.get("/metrics").await.text;
        let is_collision = |line: &&str| {
            ["apiserver_request_total{", r#""409""#, r#"dry_run="""#, r#""records""#, r#""POST""#]
                .iter()
                .all(|part| line.contains(part))
        };
        metrics.lines().filter(is_collision).map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }
}

/// `user0` must be an admin.
pub async fn wait_doctor_and_the_console_agree_in_every_state(cluster: &Cluster) {
    let mut admin = Admin { cluster, console: cluster.jar(), etcd: Etcd::new(cluster, vec![cluster.url_of("etcd")]) };
    admin.console.log_in("/console", "user0").await.expect(200);
    refused_writes_are_an_outage_with_its_cause(&mut admin).await;
    without_an_operator_nothing_is_known_and_etcd_rests(&mut admin).await;

    let set = async |path, spec| drop(cluster.patch(path, &json!({"spec": spec})).await.expect(200));
    set(OPERATOR, json!({"managementState": "Unmanaged"})).await;
    admin.hears(UNKNOWN, "managementState is Unmanaged").await;
    set(OPERATOR, json!({"managementState": "Managed"})).await;

    cluster.delete("/api/v1/namespaces/openshift-config/secrets/htpasswd").await.expect(200);
    admin.hears(DEGRADED, "its last good settings stay in force").await;
    let providers = admin.console.get("/console/providers").await.text;
    assert!(providers.contains("People can log in through it, but Secret openshift-config/htpasswd"), "{providers}");
    cluster.set_htpasswd("htpasswd", cluster.read("accounts") + "no colon\n");
    admin.hears(AVAILABLE, "is skipped").await;
    cluster.set_htpasswd("htpasswd", cluster.read("accounts"));

    set(AUTHENTICATION, json!({"type": "None"})).await;
    admin.hears(STOOD_DOWN, "login").await;
    set(AUTHENTICATION, json!({"type": "IntegratedOAuth"})).await;
    cluster.converge();
}

/// Each fault begins before the last has ended, since a replica probes faster while something fails.
async fn refused_writes_are_an_outage_with_its_cause(admin: &mut Admin<'_>) {
    let cluster = admin.cluster;
    let token = cluster.token("user0").await;
    let rule = json!({"apiGroups": ["store.portcullis.dev"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]});
    let validation = json!({"expression": "object.holds != 'OAuthAccessToken'", "message": "no tokens today"});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    let binding = json!({"policyName": "no-tokens", "validationActions": ["Deny"]});
    for (path, spec) in [(POLICIES, policy), (BINDINGS, binding)] {
        cluster.post(path, &json!({"metadata": {"name": "no-tokens"}, "spec": spec})).await.expect(201);
    }
    cluster.leads_within(30, "Available", "no tokens today").await;
    assert_eq!(cluster.statuses().await, ["False", "False", "True"]);
    cluster.attempt("user0", "").await.expect(503);
    admin.hears(DOWN, "admission control refuses them").await;
    let health = admin.console.get("/console/health").await.text;
    assert!(health.contains("Root cause:") && health.contains("do not log out"), "{health}");
    for path in ["/statusz", "/console"] {
        let public = cluster.jar().get(path).await.text;
        assert!(public.to_lowercase().contains("admission") && !public.contains("no-tokens"), "{public}");
    }

    let rules = cluster.get(SERVER_ROLE).await.expect(200)["rules"].take();
    let withhold = async |verb: &str| {
        let mut rules = rules.clone();
        rules[0]["verbs"].as_array_mut().unwrap().retain(|granted| granted != verb);
        cluster.patch(SERVER_ROLE, &json!({"rules": rules})).await.expect(200);
    };
    withhold("create").await;
    cluster.delete(&format!("{BINDINGS}/no-tokens")).await.expect(200);
    cluster.leads_within(30, "Available", "cannot create resource").await;
    for (verb, cause) in
        [("update", "cannot update"), ("get", "may not get"), ("list", "may not list"), ("watch", "may not watch")]
    {
        withhold(verb).await;
        let message = cluster.leads_within(30, "Available", cause).await;
        assert!(message.starts_with("the replicas' access rules lack a right that logins need"), "{message}");
    }
    withhold("delete").await;
    admin.hears(DEGRADED, "tokens cannot be revoked").await;

    // etcd refuses the operator's writes too, so the ClusterOperator stays as it is.
    admin.set_alarm("ACTIVATE").await;
    let raised = Instant::now();
    cluster.attempt("user0", "").await.expect(503);
    cluster.stalls_on("etcd is full").await;
    assert!(raised.elapsed().as_secs() < 30);
    admin.hears(DOWN, "etcd is full").await;
    assert_eq!(cluster.gateway_status(&token).await, 200);
    admin.set_alarm("DEACTIVATE").await;
    cluster.patch(SERVER_ROLE, &json!({"rules": rules})).await.expect(200);
    cluster.converge();
    cluster.token("user0").await;
}

/// The operator's lease is all that Portcullis writes at rest.
async fn without_an_operator_nothing_is_known_and_etcd_rests(admin: &mut Admin<'_>) {
    admin.cluster.local("stop", "operator").ok();
    let mut before = (admin.revision().await, admin.collisions().await);
    admin.hears(UNKNOWN, "the operator is not running").await;
    // kube-apiserver itself writes once in five minutes, when it compacts.
    eventually("a probe reaches etcd, and the revision stays", async || {
        let collisions = admin.collisions().await;
        let revision = admin.revision().await;
        if revision != before.0 {
            before = (revision, admin.collisions().await);
        }
        collisions > before.1
    })
    .await;
    admin.cluster.local("start", "operator").ok();
}

/// Asserts that a fault has a remedy, and that doctor and the console show the same first steps as `wait`.
fn assert_same_remedy(wait: &str, doctor: &str, page: &str) {
    let notes: Vec<_> = wait.lines().filter_map(|line| line.strip_prefix("  # ")).collect();
    assert!(!wait.contains("not converged") || notes.len() > 1, "{wait}");
    for note in notes.iter().take(2) {
        assert!(doctor.contains(note) && page.contains(&note.replace('\'', "&#39;")), "{note}\n{doctor}\n{page}");
    }
}
