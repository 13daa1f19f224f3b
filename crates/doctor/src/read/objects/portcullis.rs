//! Reads the status that Portcullis's own operators write, as `wait` and the console read it.

use super::fields::{Condition, parse_status, text};
use crate::cause::Cause;
use crate::evidence::Evidence;
use crate::reporter::Reporter;
use crate::rules;
use crate::severity::Severity;
use crate::source::Source;
use portcullis_api::hosted::{KUBECONFIGS_CONDITION, LOGIN_CONDITION};
use portcullis_api::meta;
use portcullis_api::replica::StorageFault;
use portcullis_api::well_known::STOOD_DOWN;
use portcullis_health::{Finding, LoginState, Reason};
use serde_json::Value;

/// The authentication operator's own resource has a condition of this type only if Portcullis writes it.
pub(super) const OWN_CONDITION_TYPE: &str = "KubeAPIServersDegraded";

/// Whether Portcullis wrote this ClusterOperator's status.
pub(crate) fn wrote_status(cluster_operator: &Value) -> bool {
    cluster_operator.pointer("/status/extension/provenAt").is_some()
        || cluster_operator.pointer("/status/extension/headline").is_some()
        || Condition::all_of(cluster_operator).any(|condition| condition.reason == STOOD_DOWN)
}

/// Returns the state of login at the time when this status was written.
pub(crate) fn login_state(cluster_operator: &Value) -> LoginState {
    let mut conditions = Vec::new();
    for Condition { r#type, status, reason, message, .. } in Condition::all_of(cluster_operator) {
        let status = match parse_status(status) {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        conditions.push(meta::Condition::new(r#type, status, reason, message));
    }
    LoginState::of(&conditions)
}

/// Reads a condition of the ClusterOperator. The operator has ranked its findings, so only the first line is used.
pub(super) fn read_condition(condition: Condition<'_>, source: &Source, evidence: &mut Evidence) {
    let first_line = condition.first_line().unwrap_or_default();
    let severity = match condition.r#type {
        "Available" if condition.reason == STOOD_DOWN => {
            evidence.note(first_line);
            return;
        }
        "Available" if condition.reason == "Unmanaged" => Severity::Warning,
        _ if !condition.is_abnormal() => return,
        "Available" => Severity::Blocking,
        "Degraded" if !Reason::parse(condition.reason).is_some_and(Reason::is_tolerated) => Severity::Blocking,
        "Degraded" | "Progressing" => Severity::Warning,
        _ => return,
    };
    let first_line = first_line.trim_start_matches("symptom: ");
    evidence.add_sign(rules::cause_of_portcullis(condition.reason, first_line), severity, source, first_line);
    if rules::mentions_a_rollout(condition.message) {
        evidence.add_rollout(source);
    }
}

/// Records a fault that a replica has reported itself. This is needed when the operator cannot write its status.
pub(crate) fn read_storage_fault(fault: &StorageFault, evidence: &mut Evidence) {
    let finding = Finding::from(fault);
    let cause = rules::cause_of_portcullis(finding.reason.as_str(), &finding.message);
    let source = Source::new("the issuer's /statusz", Reporter::Client);
    evidence.add_sign(cause, Severity::Blocking, &source, &finding.line());
    evidence.portcullis_state = evidence.portcullis_state.take().map(|state| state.or_replicas_word(Some(fault)));
}

pub(super) fn manages_control_plane(control_plane: &Value) -> bool {
    Condition::all_of(control_plane).any(|condition| condition.r#type.starts_with("Portcullis"))
}

/// Reads Portcullis's conditions on a HostedControlPlane.
pub(super) fn read_control_plane(control_plane: &Value, source: &Source, evidence: &mut Evidence) {
    let namespace = text(control_plane, "/metadata/namespace");
    for condition in Condition::all_of(control_plane).filter(|condition| condition.is_abnormal()) {
        let source = Source { since: None, ..condition.source(source).status_of(Reporter::Unknown) };
        if condition.r#type == KUBECONFIGS_CONDITION {
            if rules::apply(condition.message, &source, evidence).is_empty() {
                evidence.add_sign(Cause::HostedKubeconfig, Severity::Blocking, &source, condition.message);
            }
            continue;
        }
        let severity = match condition.r#type.strip_prefix(LOGIN_CONDITION) {
            Some("Degraded") if Reason::parse(condition.reason).is_some_and(Reason::is_tolerated) => Severity::Warning,
            Some("Available" | "Degraded") => Severity::Blocking,
            _ => continue,
        };
        let line = format!("{namespace}: {}", condition.first_line().unwrap_or(condition.reason));
        evidence.add_sign(Cause::HostedLogin, severity, &source, &line);
    }
}
