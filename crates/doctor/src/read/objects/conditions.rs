//! Reads an operator's conditions, whether they come from its object, the installer's log, a table or an event.

use super::fields::{Condition, items, parse_status, source_of, text};
use super::portcullis;
use crate::cause::Cause;
use crate::evidence::{ConditionType, Covers, Evidence, HeartbeatSource, OperatorStatus};
use crate::pattern::{groups, pattern};
use crate::platform::Feature;
use crate::program::Program;
use crate::quote::Quote;
use crate::reporter::Reporter;
use crate::rules;
use crate::severity::Severity;
use crate::source::Source;
use serde_json::Value;

/// An operator's own resource has dozens of conditions. With fewer than this, the input is only an excerpt of it.
const MIN_CONDITIONS_OF_WHOLE_RESOURCE: usize = 8;

/// Reads a ClusterOperator, an operator's own resource, or any piece of either that has conditions or a message.
pub(crate) fn read_operator(object: &Value, source: &Source, evidence: &mut Evidence) {
    let entries = condition_entries(object);
    let conditions: Vec<_> = entries.iter().map(Condition::new).collect();
    let is_excerpt = source.reporter == Reporter::Unknown && object.get("kind").is_none();
    let source = &source.reported_by(writer_of(&conditions).filter(|_| is_excerpt).unwrap_or(source.reporter));
    let has = |wanted| find(&conditions, wanted).is_some();
    // Early releases of OpenShift 4 had Failing in place of Degraded.
    let is_cluster_operator = has("Available") && (has("Degraded") || has("Failing"));
    let is_portcullis = source.reporter == Reporter::Authentication
        && (portcullis::wrote_status(object) || has(portcullis::OWN_CONDITION_TYPE));
    // A paste may be cut off before the fields that show who wrote it.
    let may_be_portcullis = source.reporter == Reporter::Authentication || is_excerpt;
    if is_portcullis {
        evidence.platform.add(Feature::Portcullis);
    }
    if is_portcullis && is_cluster_operator {
        evidence.add_portcullis_state(portcullis::login_state(object));
    }
    for operand in items(object, "/status/versions").iter().filter(|operand| operand["name"] == "operator") {
        evidence.platform.add_version(text(operand, "/version"));
    }

    let is_unmanaged = text(object, "/spec/managementState") == "Unmanaged"
        || find(&conditions, "Available").is_some_and(|condition| condition.reason == "Unmanaged");
    if is_unmanaged && source.reporter == Reporter::Authentication && !is_portcullis {
        rules::apply("the authentication operator is Unmanaged", source, evidence);
    }

    for &condition in &conditions {
        let mut source = condition.source(source);
        if let Some(since) = source.since {
            evidence.add_heartbeat(HeartbeatSource::AnyController, since);
        }
        // While the status is normal, the time of its last change does not date a fault that the message mentions.
        if !condition.is_abnormal() {
            source.since = None;
        }
        if is_portcullis {
            portcullis::read_condition(condition, &source, evidence);
        } else if !condition.r#type.ends_with("Upgradeable") {
            let quoted = format!("{}={} {}", condition.r#type, condition.status, condition.message);
            if is_cluster_operator {
                add_sign_of_status(condition.r#type, condition.status, &source, &quoted, evidence);
            } else {
                read_single_condition(condition.r#type, condition.status, &source, &quoted, evidence);
            }
            if !find_signs(condition, &source, evidence) && may_be_portcullis {
                portcullis::read_condition_if_ours(condition, &source, evidence);
            }
        }
    }

    if is_cluster_operator || (!is_portcullis && conditions.len() >= MIN_CONDITIONS_OF_WHOLE_RESOURCE) {
        // The status gets the line of its first condition, so that it does not count as later than its own messages.
        let source = source_of(entries.first().unwrap_or(object), source);
        evidence.add_status(complete_status(object, &conditions, &source));
    }
}

/// Reads a condition that comes without the operator's other conditions, as the installer and events give them.
pub(crate) fn read_single_condition(
    condition_type: &str,
    status: &str,
    source: &Source,
    quoted: &str,
    evidence: &mut Evidence,
) {
    add_sign_of_status(condition_type, status, source, quoted, evidence);
    let (is_available, is_degraded) = match (condition_type, parse_status(status)) {
        ("Available", known @ Some(_)) => (known, None),
        ("Degraded", known @ Some(_)) => (None, known),
        _ => return,
    };
    let covers = Covers::Only(ConditionType::of(condition_type));
    evidence.add_status(OperatorStatus::new(Quote::new(source, quoted), covers, is_available, is_degraded));
}

/// Every fault of the authentication operator concerns login. Another operator's counts only if a rule knows it.
pub(crate) fn program_of_status(source: &Source, is_fault: bool) -> Option<Program> {
    (is_fault && source.reporter == Reporter::Authentication).then_some(Program::AuthenticationOperator)
}

/// Some operators' statuses are signs by themselves, whatever the message says.
pub(crate) fn add_sign_of_status(
    condition_type: &str,
    status: &str,
    source: &Source,
    quoted: &str,
    evidence: &mut Evidence,
) {
    let (cause, severity) = match (source.reporter, condition_type, parse_status(status)) {
        (Reporter::Etcd, "Available", Some(false)) => (Cause::Etcd, Severity::Blocking),
        (Reporter::KubeApiServer, "Available", Some(false)) => (Cause::ApiServer, Severity::Blocking),
        (Reporter::Network, "Available", Some(false)) => (Cause::NetworkPlugin, Severity::Blocking),
        (Reporter::Network, "Degraded", Some(true)) => (Cause::Network, Severity::Partial),
        (Reporter::Dns, "Available", Some(false)) => (Cause::Network, Severity::Partial),
        (Reporter::Ingress, "Available", Some(false)) => (Cause::Router, Severity::Partial),
        (Reporter::OpenShiftApiServer, "Available", Some(false)) => (Cause::OAuthApiServer, Severity::Symptom),
        (Reporter::Console, "Available", Some(false) | None) => (Cause::Console, Severity::Warning),
        _ => return,
    };
    evidence.add_sign(cause, severity, source, quoted);
}

/// A paste may hold a whole object, only its status, or only one condition.
fn condition_entries(object: &Value) -> &[Value] {
    for pointer in ["/status/conditions", "/conditions"] {
        let entries = items(object, pointer);
        if !entries.is_empty() {
            return entries;
        }
    }
    std::slice::from_ref(object)
}

/// Tells whose conditions these are from the controllers that their messages name.
fn writer_of(conditions: &[Condition<'_>]) -> Option<Reporter> {
    let controller = pattern!(r"\b([A-Z][A-Za-z_]+)(?:Degraded|Available|Progressing): ");
    let lines = conditions.iter().flat_map(|condition| condition.message.lines());
    lines.filter_map(|line| groups(controller, line)).find_map(|[name]| Reporter::of_condition_type(name))
}

pub(super) fn find<'a>(conditions: &[Condition<'a>], condition_type: &str) -> Option<Condition<'a>> {
    conditions.iter().copied().find(|condition| condition.r#type == condition_type)
}

/// Applies the rules to the message, and failing that to the reason. Returns true if either holds a sign.
fn find_signs(condition: Condition<'_>, source: &Source, evidence: &mut Evidence) -> bool {
    // A ClusterOperator's message starts with a controller's type, such as `RouterCertsDegraded: `, and the rules
    // expect that. An operator's own resource has that type in a field instead. Such a type is told from
    // Available, Degraded and Progressing by its greater length.
    let is_controllers_type = condition.r#type.len() > "Progressing".len();
    // Degraded has a controller's error in its message for some minutes before it turns True.
    let is_fault = (condition.is_abnormal()
        && ["Available", "Degraded"].iter().any(|end| condition.r#type.ends_with(end)))
        || (condition.r#type == "Degraded" && condition.message.contains("Degraded: "));
    let program = program_of_status(source, is_fault);
    let mut causes = if is_controllers_type && !condition.message.is_empty() {
        rules::apply_to_error(&format!("{}: {}", condition.r#type, condition.message), source, program, evidence)
    } else {
        rules::apply_to_error(condition.message, source, program, evidence)
    };
    if causes.is_empty() && condition.is_abnormal() {
        causes = rules::apply(condition.reason, source, evidence);
    }
    !causes.is_empty()
}

fn complete_status(object: &Value, conditions: &[Condition<'_>], source: &Source) -> OperatorStatus {
    let available = find(conditions, "Available");
    let degraded = find(conditions, "Degraded");
    let is_available = available.and_then(|condition| parse_status(condition.status));
    let is_degraded = degraded.and_then(|condition| parse_status(condition.status));
    let quoted = if is_degraded == Some(true) { degraded } else { available };
    let Condition { r#type, status, message, .. } = quoted.unwrap_or(Condition::new(object));
    let quote = Quote::new(source, &format!("{type} {status} {message}"));
    let covers = if available.is_some() { Covers::Both } else { Covers::Neither };
    OperatorStatus { is_complete: true, ..OperatorStatus::new(quote, covers, is_available, is_degraded) }
}
