//! The replicas' Deployment and disruption budget, and which replicas there are to probe.

use super::api_servers;
use super::pass::Pass;
use super::pods::{self, API_PORT, OPEN_API_PORT, SERVER_SELECTOR};
use super::probe_results;
use crate::fields;
use crate::object::{metadata, number, status};
use crate::snapshot::{Input, Key};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{DeploymentSpec, DeploymentStatus};
use k8s_openapi::api::core::v1::PodStatus;
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use portcullis_api::bundle::Bundle;
use portcullis_api::bundle::FORMAT;
use portcullis_api::installation::{Attachment, Endpoint, Origin, PortcullisSpec, Workload};
use portcullis_api::kinds;
use portcullis_api::well_known::{API_SERVER_NAME, SERVER, SERVER_NAMESPACE};
use portcullis_health::{Component, Finding, Reason};
use portcullis_pki::token::sha256_base64url;
use serde_json::{Value, json};
use std::net::IpAddr;

/// The planner compares only the fields that it wants, so it would miss a field that a new release no longer sets.
/// This annotation makes every change of the rendered spec a write.
const SPEC_HASH: &str = "portcullis.dev/spec-hash";

#[derive(Default)]
pub(super) struct Replicas {
    pub running: Vec<Replica>,
    /// What is awaited, other than answers from the running replicas.
    pub awaited: Vec<Finding>,
}

pub(super) struct Replica {
    pub endpoint: Endpoint,
    /// The pod is ready, so its Service sends it traffic.
    pub gets_traffic: bool,
}

pub(super) fn deployment_key() -> Key {
    Key::new(kinds::DEPLOYMENT, SERVER_NAMESPACE, SERVER)
}

fn budget_key() -> Key {
    Key::new(kinds::DISRUPTION_BUDGET, SERVER_NAMESPACE, SERVER)
}

fn waiting(reason: Reason, message: impl Into<String>) -> Finding {
    Finding::waiting(Component::Replicas, reason, message)
}

pub(super) fn remove(pass: &mut Pass<'_>) {
    pass.remove(&deployment_key(), Component::Replicas);
    pass.remove(&budget_key(), Component::Replicas);
}

/// The Deployment is written only if `can_start` says that its pods would find what they need.
pub(super) fn plan(
    pass: &mut Pass<'_>,
    spec: &PortcullisSpec,
    can_start: bool,
    render: impl Fn(&Workload) -> DeploymentSpec,
) -> Replicas {
    let Some(workload) = spec.workload() else {
        remove(pass);
        let running = listed(spec).map(|endpoint| Replica { endpoint, gets_traffic: true }).collect();
        return Replicas { running, awaited: Vec::new() };
    };
    let mut replicas = read_pods(pass);
    let missing = missing_for_token_volume(pass, spec.attachment);
    let is_absent = pass.read(&deployment_key(), Component::Replicas) == Input::Absent;
    if let Some(key) = missing {
        let reason = if is_absent { Reason::NoDeployment } else { Reason::PreconditionNotFulfilled };
        replicas.awaited.push(waiting(reason, format!("waiting for {key}, which every pod mounts")));
        return replicas;
    }
    if !can_start {
        return replicas;
    }
    pass.ensure_owned(&budget_key(), Component::Replicas, fields::of(&disruption_budget()));
    let wanted = deployment_fields(&render(workload));
    if let Some(deployment) = pass.ensure_owned(&deployment_key(), Component::Replicas, wanted) {
        replicas.awaited.extend(check_rollout(deployment, workload, replicas.running.len()));
    } else if is_absent {
        replicas.awaited.push(waiting(Reason::NoDeployment, "waiting for the first pod"));
    }
    replicas
}

/// Plans the replicas of a cluster that runs its own operator.
pub(super) fn plan_in_cluster(pass: &mut Pass<'_>, spec: &PortcullisSpec, current: Option<&Bundle>) -> Replicas {
    let has_nodes = match spec.workload() {
        Some(_) if spec.attachment != Attachment::OpenShift => {
            api_servers::labelled_nodes(pass).map(|nodes| !nodes.is_empty())
        }
        _ => Some(true),
    };
    let spec = PortcullisSpec { deployment: with_api_port(pass, spec, current), ..spec.clone() };
    plan(pass, &spec, current.is_some() && has_nodes.is_some(), |workload| {
        let mut deployment = pods::server(workload, spec.attachment);
        if has_nodes == Some(false) {
            pods::drop_node_affinity(&mut deployment);
        }
        deployment
    })
}

/// Returns the spec's `deployment` with its API port filled in. A port that is in use stays, because firewalls and
/// scrapers may name it. The bundle records it, in case the Deployment is deleted.
pub(super) fn with_api_port(pass: &mut Pass<'_>, spec: &PortcullisSpec, current: Option<&Bundle>) -> Option<Workload> {
    let mut workload = spec.deployment.clone()?;
    if workload.api_port == 0 && spec.attachment != Attachment::OpenShift && !pass.environment().is_guest {
        let recorded = current.and_then(|bundle| bundle.installation.workload()).map(pods::api_port_of);
        workload.api_port = api_port(pass).or(recorded).unwrap_or(OPEN_API_PORT);
    }
    Some(workload)
}

/// The port at which the pods of the present Deployment listen for kube-apiserver.
pub(super) fn api_port(pass: &mut Pass<'_>) -> Option<u16> {
    let deployment = pass.read(&deployment_key(), Component::Replicas).present()?;
    pods::api_port_in(deployment.pointer("/spec/template/spec")?)
}

fn disruption_budget() -> PodDisruptionBudget {
    let spec = PodDisruptionBudgetSpec {
        selector: Some(pods::selector(SERVER)),
        max_unavailable: Some(IntOrString::Int(1)),
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".to_owned()),
        min_available: None,
    };
    PodDisruptionBudget { spec: Some(spec), ..PodDisruptionBudget::default() }
}

pub(super) fn deployment_fields(spec: &DeploymentSpec) -> Value {
    // The hash is taken of a `Value`, whose keys are sorted, so it does not depend on the order of a struct's fields.
    let spec = json!(spec);
    let hash = sha256_base64url(spec.to_string().as_bytes());
    Value::from_iter([("metadata", json!(fields::annotated(&[(SPEC_HASH, &hash)]))), ("spec", spec)])
}

/// The replicas that the admin runs, and lists in the spec.
pub(super) fn listed(spec: &PortcullisSpec) -> impl Iterator<Item = Endpoint> {
    spec.replicas.iter().map(|replica| Endpoint { server_name: API_SERVER_NAME.to_owned(), ..replica.clone() })
}

/// Whether every replica has just said that it reads the newest bundles. One that is stopping, or that does not answer,
/// may be an old one that still serves.
pub(super) fn all_are_upgraded(pass: &mut Pass<'_>, spec: &PortcullisSpec) -> bool {
    let endpoints: Vec<Endpoint> = if spec.workload().is_some() {
        let Replicas { running, awaited } = read_pods(pass);
        if !awaited.is_empty() {
            return false;
        }
        running.into_iter().map(|replica| replica.endpoint).collect()
    } else {
        listed(spec).collect()
    };
    let is_upgraded = |endpoint| matches!(probe_results::of_replica(pass, endpoint), Some(Ok(status)) if status.bundle_format >= FORMAT);
    !endpoints.is_empty() && endpoints.iter().all(is_upgraded)
}

/// Admission adds a token volume to every pod. It needs these objects, which controllers make some time after the
/// namespace. Returns the first that is missing.
fn missing_for_token_volume(pass: &mut Pass<'_>, attachment: Attachment) -> Option<Key> {
    let mut keys = vec![
        Key::new(kinds::SERVICE_ACCOUNT, SERVER_NAMESPACE, SERVER),
        Key::config_map(SERVER_NAMESPACE, "kube-root-ca.crt"),
    ];
    if attachment == Attachment::OpenShift {
        keys.push(Key::config_map(SERVER_NAMESPACE, "openshift-service-ca.crt"));
    }
    // All are read, so that all are watched from the first pass.
    keys.retain(|key| pass.read(key, Component::Replicas).present().is_none());
    keys.into_iter().next()
}

pub(super) fn read_pods(pass: &mut Pass<'_>) -> Replicas {
    let mut replicas = Replicas::default();
    let key = Key::selected(kinds::POD, SERVER_NAMESPACE, SERVER_SELECTOR);
    let Some(pods) = pass.read_all(&key, Component::Replicas) else { return replicas };
    for (name, pod) in pods {
        let status: PodStatus = status(pod);
        if matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")) {
            continue;
        }
        let wait = |reason, why: &str| waiting(reason, format!("waiting for pod {name}: {why}"));
        if let Ok(deadline) = metadata(pod, "deletionTimestamp").parse::<Timestamp>() {
            // A pod on a node that has gone stays listed for ever, so it is forgotten after its grace period.
            if deadline >= pass.now {
                replicas.awaited.push(wait(Reason::RollingOut, "it is stopping"));
            }
        } else if let Some(why) = portcullis_health::pods::why_not_running(pod) {
            replicas.awaited.insert(0, wait(Reason::ReplicaDown, &why));
        } else if let Some(replica) = running_replica(name, pod, &status) {
            replicas.running.push(replica);
        } else {
            replicas.awaited.push(wait(Reason::ReplicaDown, "it has no address"));
        }
    }
    replicas
}

fn running_replica(pod_name: &str, pod: &Value, status: &PodStatus) -> Option<Replica> {
    let address: IpAddr = status.pod_ip.as_ref()?.parse().ok()?;
    let port = pod.get("spec").and_then(pods::api_port_in).unwrap_or(API_PORT);
    let endpoint = Endpoint {
        name: format!("pod {pod_name}"),
        url: Origin { host: address.to_string(), port }.url(),
        server_name: API_SERVER_NAME.to_owned(),
    };
    let mut conditions = status.conditions.iter().flatten();
    let gets_traffic = conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True");
    Some(Replica { endpoint, gets_traffic })
}

/// Returns `None` once every pod is of the latest generation and available, and exactly those are being probed.
fn check_rollout(deployment: &Value, workload: &Workload, probed_count: usize) -> Option<Finding> {
    let status: DeploymentStatus = status(deployment);
    let wait = |reason, why: &str| Some(waiting(reason, format!("waiting for {}: {why}", deployment_key())));
    if status.observed_generation.unwrap_or(0) < number(deployment, "/metadata/generation") {
        return wait(Reason::NewGeneration, "the controller manager has not seen its latest change");
    }
    for condition in status.conditions.iter().flatten() {
        if condition.type_ == "ReplicaFailure" && condition.status == "True" {
            return wait(Reason::ReplicaDown, condition.message.as_deref().unwrap_or_default());
        }
    }
    let wanted = i32::from(workload.replicas);
    let total = status.replicas.unwrap_or(0);
    let updated = status.updated_replicas.unwrap_or(0);
    if updated != wanted || total != wanted {
        let old = total.saturating_sub(updated);
        return wait(Reason::RollingOut, &format!("{updated} of {wanted} pods are updated, and {old} old ones remain"));
    }
    if status.available_replicas.unwrap_or(0) != wanted || probed_count != usize::from(workload.replicas) {
        return wait(Reason::ReplicaNotReady, &format!("not all of its {wanted} pods are available"));
    }
    None
}
