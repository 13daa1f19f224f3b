//! Sends each object to the reader for its kind, and reads the kinds that need only a few lines.

use super::conditions::read_operator;
use super::events::read_event;
use super::fields::{Condition, first_text, first_time, items, source_of, text};
use super::hosted;
use super::members::read_members;
use super::nodes::read_node;
use super::pods::read_pod;
use super::providers::read_providers;
use crate::cause::Cause;
use crate::evidence::{Evidence, HeartbeatSource};
use crate::platform::Feature;
use crate::reporter::Reporter;
use crate::rules;
use crate::severity::Severity;
use crate::source::Source;
use portcullis_api::well_known::{API_SERVICE, CLUSTER, OPENSHIFT_OAUTH, OPERATOR};
use serde_json::Value;

/// Returns false for JSON that is better read as a line of a log.
pub(crate) fn is_object_or_list(json: &Value) -> bool {
    json.is_array() || ["kind", "items", "metadata", "status", "conditions"].iter().any(|key| json.get(key).is_some())
}

/// Reads an object or a list of objects. `default_kind` is used for one whose kind cannot be told from its fields.
pub(crate) fn read(object: &Value, default_kind: &str, source: &Source, evidence: &mut Evidence) {
    for item in object.as_array().map_or(items(object, "/items"), Vec::as_slice) {
        read(item, default_kind, source, evidence);
    }
    // `describe` prints the name and the namespace at the top level.
    let name = first_text(object, &["/metadata/name", "/name"]);
    let namespace = first_text(object, &["/metadata/namespace", "/namespace"]);
    let mut source = source_of(object, source);
    if !namespace.is_empty() {
        source.reporter = Reporter::of_namespace(namespace);
    }
    match kind_of(object).unwrap_or(default_kind) {
        "Event" => read_event(object, &source, evidence),
        "Node" => read_node(object, name, &source, evidence),
        "Pod" => read_pod(object, name, &source, evidence),
        "Route" => read_route(object, name, &source, evidence),
        "APIService" => read_api_service(object, name, &source, evidence),
        "CertificateSigningRequest" if Condition::all_of(object).next().is_none() => {
            read_pending_csr(object, name, &source, evidence);
        }
        "Ingress" if name == CLUSTER => read_apps_domain(text(object, "/spec/domain"), &source, evidence),
        "HostedCluster" | "HostedControlPlane" => hosted::read(object, &source, evidence),
        "Infrastructure" => read_topology(text(object, "/status/controlPlaneTopology"), evidence),
        "OAuth" => read_providers(object, &source, evidence),
        "Lease" => read_lease(object, name, evidence),
        "Portcullis" => {
            read_members(object, evidence);
            evidence.platform.add(Feature::Portcullis);
            read_operator(object, &source.status_of(Reporter::Authentication), evidence);
        }
        "Secret" | "ConfigMap" | "OAuthClient" | "Deployment" | "ReplicaSet" | "DaemonSet" => {}
        // Only the default router serves the login address.
        "IngressController" if name != "default" => {}
        kind => read_operator(object, &source.status_of(operator_of(kind, name, source.reporter)), evidence),
    }
}

/// `describe` and the items of a list leave the kind out, so it is then guessed from fields that only one kind has.
fn kind_of(object: &Value) -> Option<&str> {
    let has = |pointer| object.pointer(pointer).is_some();
    let stated = text(object, "/kind");
    let is_described_pod =
        has("/containers") || has("/controlledBy") || (has("/namespace") && object["status"].is_string());
    if !stated.is_empty() {
        Some(stated)
    } else if has("/involvedObject") || has("/regarding") {
        Some("Event")
    } else if has("/spec/identityProviders") {
        Some("OAuth")
    } else if has("/roles") || has("/status/nodeInfo") {
        Some("Node")
    } else if is_described_pod || has("/status/phase") {
        Some("Pod")
    } else {
        None
    }
}

/// Returns the operator that writes the status of this object.
fn operator_of(kind: &str, name: &str, fallback: Reporter) -> Reporter {
    match kind {
        "Authentication" => Reporter::Authentication,
        "Console" => Reporter::Console,
        "Etcd" => Reporter::Etcd,
        "Network" => Reporter::Network,
        "KubeAPIServer" => Reporter::KubeApiServer,
        "IngressController" => Reporter::Ingress,
        "ClusterOperator" if !name.is_empty() => Reporter::of_operator(name),
        _ => Reporter::of_operator(name).related_or(fallback),
    }
}

/// The request is written as a row of `oc get csr`, so that the same rules apply to both.
fn read_pending_csr(csr: &Value, name: &str, source: &Source, evidence: &mut Evidence) {
    let row = format!("{name} {} {} Pending", text(csr, "/spec/signerName"), text(csr, "/spec/username"));
    let since = first_time(csr, &["/metadata/creationTimestamp"]);
    if let Some(created) = since {
        evidence.times.include(created);
    }
    rules::apply(&row, &Source { since, ..source.status_of(Reporter::Nodes) }, evidence);
}

fn read_topology(topology: &str, evidence: &mut Evidence) {
    match topology {
        "External" => evidence.platform.add(Feature::Hosted),
        "SingleReplica" => evidence.platform.add(Feature::SingleNode),
        _ => {}
    }
}

fn read_lease(lease: &Value, name: &str, evidence: &mut Evidence) {
    let source = match name {
        OPERATOR => HeartbeatSource::PortcullisOperator,
        "cluster-authentication-operator-lock" => HeartbeatSource::OpenShiftOperator,
        _ => return,
    };
    if let Some(renewed) = first_time(lease, &["/spec/renewTime"]) {
        evidence.add_heartbeat(source, renewed);
    }
}

fn read_route(route: &Value, name: &str, source: &Source, evidence: &mut Evidence) {
    // A Route without its host was cut off, so a missing status would mean nothing.
    if name != OPENSHIFT_OAUTH || text(route, "/spec/host").is_empty() {
        return;
    }
    evidence.platform.add_host("login_host", text(route, "/spec/host"));
    let routers = items(route, "/status/ingress").iter();
    let conditions: Vec<_> = routers.flat_map(|router| items(router, "/conditions")).map(Condition::new).collect();
    if conditions.iter().any(|condition| condition.r#type == "Admitted" && condition.status == "True") {
        return;
    }
    let why = match conditions.first() {
        Some(condition) => format!("{}: {}", condition.reason, condition.message),
        None => "no router has reported on it".to_owned(),
    };
    let message = format!("Route {name} is not admitted: {why}");
    let source = source.status_of(source.reporter);
    evidence.add_sign(Cause::Route, Severity::Blocking, &source, &message);
    rules::apply(&message, &source, evidence);
}

fn read_api_service(api_service: &Value, name: &str, source: &Source, evidence: &mut Evidence) {
    let serves_login = name.ends_with(".oauth.openshift.io") || name.ends_with(".user.openshift.io");
    // Portcullis's replicas serve its APIs themselves, so it has no separate OAuth API server that could be down.
    let is_portcullis = text(api_service, "/spec/service/name") == API_SERVICE;
    if !serves_login || is_portcullis {
        return;
    }
    for condition in Condition::all_of(api_service).filter(|condition| condition.status == "False") {
        let message = format!("APIService {name}: not available: {}", condition.message);
        rules::apply(&message, &condition.source(source).status_of(Reporter::OAuthServer), evidence);
    }
}

fn read_apps_domain(domain: &str, source: &Source, evidence: &mut Evidence) {
    evidence.platform.add_host("apps_domain", domain);
    if !domain.is_empty() && portcullis_api::names::dns_subdomain(domain).is_err() {
        evidence.add_sign(Cause::AppsDomain, Severity::Partial, source, &format!("spec.domain: {domain}"));
    }
}
