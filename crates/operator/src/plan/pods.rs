//! Pod templates. They mount nothing but their account's token: everything else comes through the API, so no pod can
//! wait on an object of ours.

use portcullis_api::installation::{Attachment, Workload};
use portcullis_api::well_known::{OWNER, OWNER_LABEL, SERVER};
use serde_json::{Value, json};

pub(super) const APP_LABEL: &str = "app.kubernetes.io/name";
pub(super) const SERVER_SELECTOR: &str = "app.kubernetes.io/name=portcullis";
pub(super) const ISSUER: &str = "issuer";
pub(super) const API: &str = "api";
pub(super) const GATEWAY: &str = "gateway";
pub(super) const API_PORT: u16 = 8444;
const LISTENERS: [(&str, u16); 3] = [(ISSUER, 8443), (API, API_PORT), (GATEWAY, 8445)];
/// How long a pod that is leaving goes on serving, while proxies, routers and balancers forget it.
const LINGER_SECONDS: u8 = 10;

/// A Deployment's spec for `replicas` pods of account `name`, which meet the restricted Pod Security Standard.
/// `container` is merged into their one container. The image sets the user, since OpenShift picks its own.
pub fn deployment_spec(name: &str, replicas: u8, attachment: Attachment, container: &Value) -> Value {
    let mut main = json!({
        "name": name,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
    });
    json_patch::merge(&mut main, container);
    let roles = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
    let selector = json!({"matchLabels": {APP_LABEL: name}});
    let mut pod = json!({
        "serviceAccountName": name,
        "enableServiceLinks": false,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [main],
        // Whoever controls these pods can mint any login, and login must work before any worker does.
        "tolerations": roles.map(|role| json!({"key": role, "operator": "Exists", "effect": "NoSchedule"})),
        "affinity": {
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": roles.map(|role| {
                json!({"weight": 25, "preference": {"matchExpressions": [{"key": role, "operator": "Exists"}]}})
            })},
            "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "podAffinityTerm": {"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}},
            ]},
        },
    });
    if attachment == Attachment::OpenShift {
        json_patch::merge(&mut pod, &json!({"priorityClassName": "system-cluster-critical"}));
    }
    json!({
        "replicas": replicas,
        "selector": selector,
        // A pod that exits at once must not displace one that works.
        "minReadySeconds": 5,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": {"metadata": {"labels": {APP_LABEL: name, OWNER_LABEL: OWNER}}, "spec": pod},
    })
}

pub(super) fn server(workload: &Workload, attachment: Attachment) -> Value {
    let probe = |path: &str, period: u8, failures: u16| {
        let request = json!({"scheme": "HTTPS", "port": API, "path": path});
        json!({"httpGet": request, "periodSeconds": period, "failureThreshold": failures, "timeoutSeconds": 3})
    };
    let listen = LISTENERS.map(|(name, port)| format!("--{name}-listen=[::]:{port}"));
    let container = json!({
        "image": workload.image,
        "args": ([&["serve".to_owned()][..], &listen].concat()),
        "ports": LISTENERS.map(|(name, port)| json!({"name": name, "containerPort": port})),
        // A replica has no certificate, and so no answer, until it has read its bundle.
        "startupProbe": probe("/livez", 1, 300),
        "readinessProbe": probe("/readyz", 2, 2),
        "livenessProbe": probe("/livez", 10, 3),
        "lifecycle": {"preStop": {"sleep": {"seconds": LINGER_SECONDS}}},
    });
    deployment_spec(SERVER, workload.replicas, attachment, &container)
}
