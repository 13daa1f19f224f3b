//! Reads nodes, whether they come as objects, as rows of a table or from `describe`.

use super::fields::Condition;
use super::instances::Instance;
use crate::cause::Cause;
use crate::evidence::{Evidence, HeartbeatSource};
use crate::pattern::{groups, pattern};
use crate::reporter::Reporter;
use crate::rules;
use crate::source::Source;
use serde_json::Value;

/// A node that is not ready for this reason is not at fault itself. The rules find the real cause in its message.
const NETWORK_PLUGIN_NOT_READY: &str = "NetworkPluginNotReady";

/// `fault` is the text to quote, or `None` if the node is ready.
pub(crate) fn record_node(name: &str, roles: &str, fault: Option<&str>, source: &Source, evidence: &mut Evidence) {
    let is_control_plane = is_control_plane(roles);
    evidence.platform.add_node(name, is_control_plane && roles.contains("worker"));
    let instance = if is_control_plane { Instance::CONTROL_PLANE_NODE } else { Instance::WORKER_NODE };
    instance.record(name, fault, source, evidence);

    // A ready node that takes workloads can run the router, even if other nodes still wait for their certificates.
    let takes_workloads = !is_control_plane || roles.contains("worker");
    if takes_workloads && fault.is_none() {
        evidence.has_healthy_instance.extend([Cause::WorkerNode, Cause::PendingCsrs]);
    }
}

fn is_control_plane(roles: &str) -> bool {
    roles.contains("master") || roles.contains("control-plane")
}

/// Reads a row from the table of conditions in `oc describe node`. Returns true if the line needs no further reading.
pub(crate) fn read_described_node_row(
    name: &str,
    roles: &str,
    line: &str,
    source: &Source,
    evidence: &mut Evidence,
) -> bool {
    let Some([condition_type, status]) = groups(pattern!(r"^ +([A-Za-z]+) +(True|False|Unknown) "), line) else {
        return false;
    };
    if condition_type == "Ready" {
        record_node(name, roles, (status != "True").then_some(line), source, evidence);
    }
    !line.contains(NETWORK_PLUGIN_NOT_READY)
}

pub(super) fn read_node(node: &Value, name: &str, source: &Source, evidence: &mut Evidence) {
    let Some(ready) = Condition::all_of(node).find(|condition| condition.r#type == "Ready") else { return };
    if let Some(heartbeat) = ready.last_heartbeat() {
        evidence.times.include(heartbeat);
    }
    let mut roles = String::new();
    if let Some(Value::Object(labels)) = node.pointer("/metadata/labels") {
        roles.extend(labels.keys().filter_map(|label| label.strip_prefix("node-role.kubernetes.io/")));
    }
    let source = ready.source(source).reported_by(Reporter::Nodes);
    if ready.status == "True" {
        if let Some(heartbeat) = ready.last_heartbeat().filter(|_| is_control_plane(&roles)) {
            evidence.add_heartbeat(HeartbeatSource::ControlPlaneKubelet, heartbeat);
        }
        record_node(name, &roles, None, &source, evidence);
        return;
    }
    let fault = format!("node {name} is not ready: {}", ready.message);
    record_node(name, &roles, Some(&fault), &source, evidence);
    if fault.contains(NETWORK_PLUGIN_NOT_READY) {
        rules::apply(&fault, &source, evidence);
    }
}
