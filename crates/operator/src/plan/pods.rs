//! Pod templates. The pods mount nothing but their account's token, and get everything else through the API, so no pod
//! can wait on an object of ours.

use crate::fields::string_map;
use crate::object::{items, number};
use k8s_openapi::api::apps::v1::{DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment};
use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, Container, ContainerPort, HTTPGetAction, Lifecycle, LifecycleHandler, NodeAffinity,
    NodeSelectorRequirement, NodeSelectorTerm, PodAffinityTerm, PodAntiAffinity, PodSecurityContext, PodSpec,
    PodTemplateSpec, PreferredSchedulingTerm, Probe, ResourceRequirements, SeccompProfile, SecurityContext,
    SleepAction, Toleration, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use portcullis_api::installation::{Attachment, PUBLIC_POD_PORTS, Workload};
use portcullis_api::well_known::{CONTROL_PLANE_LABEL, OWNER, OWNER_LABEL, SERVER};
use serde_json::Value;

pub(super) const APP_LABEL: &str = "app.kubernetes.io/name";
pub(super) const SERVER_SELECTOR: &str = "app.kubernetes.io/name=portcullis";

// A replica's listeners. These are also the names of its container's ports.
pub(super) const ISSUER: &str = "issuer";
pub(super) const API: &str = "api";
pub(super) const GATEWAY: &str = "gateway";
/// The `api` listener's port on OpenShift and for guests, whose NetworkPolicies name it, and in release 0.1.0.
pub(super) const API_PORT: u16 = 8444;
/// Managed clusters let their control plane reach this port on every node, because it is the kubelet's.
pub(super) const OPEN_API_PORT: u16 = 10250;

const CONTROL_PLANE_ROLES: [&str; 2] = [CONTROL_PLANE_LABEL, "node-role.kubernetes.io/master"];
/// How long a terminating pod goes on serving, while proxies, routers and load balancers forget it.
const PRE_STOP_SECONDS: i64 = 10;

pub(super) fn selector(name: &str) -> LabelSelector {
    LabelSelector { match_labels: Some(string_map(&[(APP_LABEL, name)])), match_expressions: None }
}

/// A Deployment's spec for pods that run `container` as the service account `name`, and that meet the restricted Pod
/// Security Standard. The container's name, security context and default resources are set here.
pub fn deployment_spec(name: &str, replicas: u8, attachment: Attachment, container: Container) -> DeploymentSpec {
    let pod = PodSpec {
        service_account_name: Some(name.to_owned()),
        enable_service_links: Some(false),
        // No user is named here: the image sets one, and OpenShift picks its own.
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".to_owned(), localhost_profile: None }),
            ..PodSecurityContext::default()
        }),
        containers: vec![restricted(name, container)],
        // Whoever controls these pods can issue any login, and login must work before any worker node does.
        tolerations: Some(CONTROL_PLANE_ROLES.map(tolerate).into()),
        affinity: Some(Affinity {
            node_affinity: Some(prefer_control_plane()),
            pod_anti_affinity: Some(prefer_different_nodes(name)),
            pod_affinity: None,
        }),
        priority_class_name: (attachment == Attachment::OpenShift).then(|| "system-cluster-critical".to_owned()),
        ..PodSpec::default()
    };
    let labels = string_map(&[(APP_LABEL, name), (OWNER_LABEL, OWNER)]);
    let rolling_update =
        RollingUpdateDeployment { max_unavailable: Some(IntOrString::Int(0)), max_surge: Some(IntOrString::Int(1)) };
    DeploymentSpec {
        replicas: Some(replicas.into()),
        selector: selector(name),
        // A pod that exits at once must not displace one that works.
        min_ready_seconds: Some(5),
        strategy: Some(DeploymentStrategy {
            type_: Some("RollingUpdate".to_owned()),
            rolling_update: Some(rolling_update),
        }),
        template: PodTemplateSpec {
            metadata: Some(ObjectMeta { labels: Some(labels), ..ObjectMeta::default() }),
            spec: Some(pod),
        },
        ..DeploymentSpec::default()
    }
}

fn requests(cpu: &str) -> ResourceRequirements {
    let requests = [("cpu", cpu), ("memory", "32Mi")]
        .map(|(resource, quantity)| (resource.to_owned(), Quantity(quantity.to_owned())));
    ResourceRequirements { requests: Some(requests.into()), ..ResourceRequirements::default() }
}

fn restricted(name: &str, container: Container) -> Container {
    Container {
        name: name.to_owned(),
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        resources: container.resources.or_else(|| Some(requests("10m"))),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), add: None }),
            ..SecurityContext::default()
        }),
        ..container
    }
}

fn tolerate(taint: &str) -> Toleration {
    Toleration {
        key: Some(taint.to_owned()),
        operator: Some("Exists".to_owned()),
        effect: Some("NoSchedule".to_owned()),
        ..Toleration::default()
    }
}

fn prefer_control_plane() -> NodeAffinity {
    let terms = CONTROL_PLANE_ROLES.map(|role| {
        let has_role = NodeSelectorRequirement { key: role.to_owned(), operator: "Exists".to_owned(), values: None };
        let preference = NodeSelectorTerm { match_expressions: Some(vec![has_role]), match_fields: None };
        PreferredSchedulingTerm { weight: 25, preference }
    });
    NodeAffinity { preferred_during_scheduling_ignored_during_execution: Some(terms.into()), ..NodeAffinity::default() }
}

fn prefer_different_nodes(name: &str) -> PodAntiAffinity {
    let pod_affinity_term = PodAffinityTerm {
        label_selector: Some(selector(name)),
        topology_key: "kubernetes.io/hostname".to_owned(),
        ..PodAffinityTerm::default()
    };
    let terms = vec![WeightedPodAffinityTerm { weight: 100, pod_affinity_term }];
    PodAntiAffinity { preferred_during_scheduling_ignored_during_execution: Some(terms), ..PodAntiAffinity::default() }
}

/// Without control-plane Nodes the preference for them does nothing, and GKE Autopilot refuses pods that have it.
pub fn drop_node_affinity(deployment: &mut DeploymentSpec) {
    if let Some(affinity) = deployment.template.spec.as_mut().and_then(|pod| pod.affinity.as_mut()) {
        affinity.node_affinity = None;
    }
}

pub(super) fn server(workload: &Workload, attachment: Attachment) -> DeploymentSpec {
    deployment_spec(SERVER, workload.replicas, attachment, server_container(workload))
}

pub(super) fn api_port_of(workload: &Workload) -> u16 {
    if workload.api_port == 0 { API_PORT } else { workload.api_port }
}

/// Returns the port of the `api` listener in a pod's spec.
pub(super) fn api_port_in(pod_spec: &Value) -> Option<u16> {
    let replica = items(pod_spec, "/containers").iter().find(|container| container["name"] == SERVER)?;
    let port = items(replica, "/ports").iter().find(|port| port["name"] == API)?;
    number(port, "/containerPort").try_into().ok()
}

pub(super) fn server_container(workload: &Workload) -> Container {
    let mut args = vec!["serve".to_owned()];
    let mut ports = Vec::new();
    let [issuer_port, gateway_port] = PUBLIC_POD_PORTS;
    for (name, port) in [(ISSUER, issuer_port), (API, api_port_of(workload)), (GATEWAY, gateway_port)] {
        args.push(format!("--{name}-listen=[::]:{port}"));
        ports.push(ContainerPort { name: Some(name.to_owned()), container_port: port.into(), ..Default::default() });
    }
    let sleep = LifecycleHandler { sleep: Some(SleepAction { seconds: PRE_STOP_SECONDS }), ..Default::default() };
    Container {
        image: Some(workload.image.clone()),
        args: Some(args),
        ports: Some(ports),
        // A busy node shares out CPU by request. With too little, a replica misses its probes and leaves the Service.
        resources: Some(requests("100m")),
        // A replica has no certificate, and so gives no answer, until it has read its bundle.
        startup_probe: Some(probe("/livez", 1, 300)),
        readiness_probe: Some(probe("/readyz", 2, 2)),
        // This is patient, because restarting a replica that is only short of CPU makes matters worse.
        liveness_probe: Some(Probe { timeout_seconds: Some(10), ..probe("/livez", 10, 6) }),
        lifecycle: Some(Lifecycle { pre_stop: Some(sleep), ..Lifecycle::default() }),
        ..Container::default()
    }
}

fn probe(path: &str, period_seconds: i32, failure_threshold: i32) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            scheme: Some("HTTPS".to_owned()),
            port: IntOrString::String(API.to_owned()),
            path: Some(path.to_owned()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(period_seconds),
        failure_threshold: Some(failure_threshold),
        timeout_seconds: Some(3),
        ..Probe::default()
    }
}
