//! Reads a pod's state, and the last messages of its containers.

use super::fields::{Condition, first_time, items, source_of, text};
use super::instances::Instance;
use crate::cause::Cause;
use crate::evidence::Evidence;
use crate::rules;
use crate::source::Source;
use crate::time::InputTime;
use serde_json::{Value, json};

pub(super) fn read_pod(pod: &Value, name: &str, source: &Source, evidence: &mut Evidence) {
    read_container_messages(pod, source, evidence);
    let Some(instance) = Instance::of_pod(name, source.reporter) else { return };
    if is_described_as_unready(pod) {
        instance.record(
            name,
            Some(&format!("pod {name} is {}, and not ready", text(pod, "/status"))),
            source,
            evidence,
        );
        return;
    }
    let phase = text(pod, "/status/phase");
    let is_being_deleted = !text(pod, "/metadata/deletionTimestamp").is_empty();
    if is_being_deleted || matches!(phase, "Succeeded" | "Failed" | "") {
        return;
    }

    // A parsed document has a map in place of a list of one item, and `why_not_running` needs real lists.
    let with_lists = json!({"status": {
        "phase": phase,
        "conditions": items(pod, "/status/conditions"),
        "containerStatuses": items(pod, "/status/containerStatuses"),
    }});
    let failing = Condition::all_of(pod)
        .find(|condition| condition.status == "False" && matches!(condition.r#type, "PodScheduled" | "Ready"));
    let why =
        portcullis_health::pods::why_not_running(&with_lists).or(failing.map(|condition| condition.message.to_owned()));
    let fault = why.map(|why| format!("pod {name}: {why}"));
    let source = failing.map_or_else(|| source.clone(), |condition| condition.source(source));
    instance.record(name, fault.as_deref(), &source, evidence);
    if let Some(fault) = fault.filter(|_| matches!(instance.cause, Cause::Router | Cause::OAuthPods)) {
        rules::apply(&fault, &source.status_of(instance.reporter), evidence);
    }
}

/// `describe` prints a pod's phase as its status, and its containers as a map by name.
fn is_described_as_unready(pod: &Value) -> bool {
    match (text(pod, "/status"), &pod["containers"]) {
        ("Pending", _) => true,
        ("Running", Value::Object(containers)) => containers.values().any(|container| container["ready"] == "False"),
        _ => false,
    }
}

/// Applies the rules to every message in a pod except its conditions'. The state of a container that has exited holds
/// the end of its log.
fn read_container_messages(part: &Value, source: &Source, evidence: &mut Evidence) {
    match part {
        Value::Array(items) => {
            for item in items {
                read_container_messages(item, source, evidence);
            }
        }
        Value::Object(fields) => {
            let is_condition = fields.contains_key("type");
            if !is_condition && let Some(message) = part["message"].as_str() {
                let time = InputTime::of_line(message).or(first_time(part, &["/finishedAt"]));
                rules::apply(message, &Source { time, ..source_of(part, source) }, evidence);
            }
            for value in fields.values() {
                read_container_messages(value, source, evidence);
            }
        }
        _ => {}
    }
}
