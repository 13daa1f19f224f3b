//! The replicas' Deployment and disruption budget, and which replicas there are to probe.

use super::Pass;
use super::pods::{API_PORT, APP_LABEL, SERVER_SELECTOR};
use crate::object::{condition, metadata, number, text};
use crate::snapshot::{Input, Key};
use jiff::Timestamp;
use portcullis_api::installation::{Attachment, Endpoint, Origin, PortcullisSpec, Workload};
use portcullis_api::kinds;
use portcullis_api::well_known::{API_SERVER_NAME, SERVER, SERVER_NAMESPACE};
use portcullis_health::Component::Replicas;
use portcullis_health::{Finding, Reason};
use portcullis_pki::token::sha256_base64url;
use serde_json::{Value, json};
use std::net::IpAddr;

/// Makes a change of the rendered spec a write, even one that only drops a field of the container.
const SPEC_HASH: &str = "portcullis.dev/spec-hash";

#[derive(Default)]
pub(super) struct Fleet {
    /// Each with whether its Service sends it traffic.
    pub running: Vec<(Endpoint, bool)>,
    /// What is awaited, other than answers from those.
    pub awaited: Vec<Finding>,
}

fn deployment_key() -> Key {
    Key::new(kinds::DEPLOYMENT, SERVER_NAMESPACE, SERVER)
}

fn budget_key() -> Key {
    Key::new(kinds::DISRUPTION_BUDGET, SERVER_NAMESPACE, SERVER)
}

pub(super) fn remove(pass: &mut Pass<'_>) {
    pass.remove(&deployment_key(), Replicas);
    pass.remove(&budget_key(), Replicas);
}

pub(super) fn plan(
    pass: &mut Pass<'_>,
    spec: &PortcullisSpec,
    has_bundle: bool,
    render: impl Fn(&Workload, Attachment) -> Value,
) -> Fleet {
    let Some(workload) = spec.workload() else {
        remove(pass);
        return Fleet { running: listed(spec).map(|replica| (replica, true)).collect(), awaited: Vec::new() };
    };
    let mut fleet = pods(pass);
    let missing = missing_mount(pass, spec.attachment);
    let current = pass.read(&deployment_key(), Replicas);
    if let Some(key) = missing {
        let reason = if current == Input::Absent { Reason::NoDeployment } else { Reason::PreconditionNotFulfilled };
        fleet.awaited.push(Finding::waiting(Replicas, reason, format!("waiting for {key}, which every pod mounts")));
    } else if has_bundle {
        let budget = json!({"selector": {"matchLabels": {APP_LABEL: SERVER}}, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
        pass.keep(&budget_key(), Replicas, json!({"spec": budget}));
        let rendered = render(workload, spec.attachment);
        let annotations = json!({SPEC_HASH: sha256_base64url(rendered.to_string().as_bytes())});
        let kept =
            pass.keep(&deployment_key(), Replicas, json!({"metadata": {"annotations": annotations}, "spec": rendered}));
        fleet.awaited.extend(match kept {
            Some(deployment) => rollout(deployment, workload, fleet.running.len()),
            None if current == Input::Absent => {
                Some(Finding::waiting(Replicas, Reason::NoDeployment, "waiting for the first pod"))
            }
            None => None,
        });
    }
    fleet
}

/// The replicas that the admin runs.
pub(super) fn listed(spec: &PortcullisSpec) -> impl Iterator<Item = Endpoint> {
    spec.replicas.iter().map(|replica| Endpoint { server_name: API_SERVER_NAME.to_owned(), ..replica.clone() })
}

/// The token volume that admission adds to every pod needs these, which controllers make some time after a namespace.
fn missing_mount(pass: &mut Pass<'_>, attachment: Attachment) -> Option<Key> {
    let mut keys = vec![
        Key::new(kinds::SERVICE_ACCOUNT, SERVER_NAMESPACE, SERVER),
        Key::config_map(SERVER_NAMESPACE, "kube-root-ca.crt"),
    ];
    if attachment == Attachment::OpenShift {
        keys.push(Key::config_map(SERVER_NAMESPACE, "openshift-service-ca.crt"));
    }
    keys.retain(|key| pass.read(key, Replicas).present().is_none());
    keys.into_iter().next()
}

pub(super) fn pods(pass: &mut Pass<'_>) -> Fleet {
    let mut fleet = Fleet::default();
    let Some(pods) = pass.read_all(&Key::selected(kinds::POD, SERVER_NAMESPACE, SERVER_SELECTOR), Replicas) else {
        return fleet;
    };
    for (name, pod) in pods.iter().filter(|(_, pod)| !matches!(text(pod, "/status/phase"), "Failed" | "Succeeded")) {
        let wait = |reason, why: &str| Finding::waiting(Replicas, reason, format!("waiting for pod {name}: {why}"));
        let leaves_by = metadata(pod, "deletionTimestamp").parse::<Timestamp>().ok();
        match (leaves_by, portcullis_health::pods::why_not_running(pod), text(pod, "/status/podIP").parse::<IpAddr>()) {
            // On a node that has gone, a pod stays listed for ever.
            (Some(deadline), ..) if deadline < pass.now => {}
            (Some(_), ..) => fleet.awaited.push(wait(Reason::RollingOut, "it is stopping")),
            (None, Some(trouble), _) => fleet.awaited.insert(0, wait(Reason::ReplicaDown, &trouble)),
            (None, None, Err(_)) => fleet.awaited.push(wait(Reason::ReplicaDown, "it has no address")),
            (None, None, Ok(address)) => {
                let url = Origin { host: address.to_string(), port: API_PORT }.url();
                let is_ready =
                    condition(pod, "/status/conditions", "Ready").is_some_and(|ready| ready["status"] == "True");
                let replica = Endpoint { name: format!("pod {name}"), url, server_name: API_SERVER_NAME.to_owned() };
                fleet.running.push((replica, is_ready));
            }
        }
    }
    fleet
}

/// `None` once every pod is of this generation and available, and exactly those are being probed.
fn rollout(deployment: &Value, workload: &Workload, probed: usize) -> Option<Finding> {
    let (key, wanted) = (deployment_key(), i64::from(workload.replicas));
    let [all, updated, available] = ["replicas", "updatedReplicas", "availableReplicas"]
        .map(|field| number(deployment, &format!("/status/{field}")));
    let refusal =
        condition(deployment, "/status/conditions", "ReplicaFailure").filter(|failure| failure["status"] == "True");
    let (reason, why) = if number(deployment, "/status/observedGeneration") < number(deployment, "/metadata/generation")
    {
        (Reason::NewGeneration, "the controller manager has not seen its latest change".to_owned())
    } else if let Some(refusal) = refusal {
        (Reason::ReplicaDown, text(refusal, "/message").to_owned())
    } else if updated != wanted || all != wanted {
        (
            Reason::RollingOut,
            format!("{updated} of {wanted} pods are updated, and {} old ones remain", all.saturating_sub(updated)),
        )
    } else if available != wanted || probed != usize::from(workload.replicas) {
        (Reason::ReplicaNotReady, format!("not all of its {wanted} pods are available"))
    } else {
        return None;
    };
    Some(Finding::waiting(Replicas, reason, format!("waiting for {key}: {why}")))
}
