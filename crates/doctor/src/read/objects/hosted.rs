//! Reads the conditions of a HostedCluster or a HostedControlPlane: Portcullis's if it has any, or else HyperShift's.

use super::conditions::find;
use super::fields::{Condition, parse_status, text};
use super::portcullis::{add_finding, add_leading_finding, severity_of};
use crate::cause::Cause;
use crate::evidence::{Basis, ConditionType, Covers, Evidence, OperatorStatus, SignKind};
use crate::platform::Feature;
use crate::program::Program;
use crate::quote::Quote;
use crate::redaction::without_controls;
use crate::reporter::Reporter;
use crate::rules;
use crate::source::Source;
use portcullis_api::hosted::{KUBECONFIGS_CONDITION, LOGIN_CONDITION};
use portcullis_health::remedy::{self, Place};
use portcullis_health::{AVAILABLE, DEGRADED, KubeconfigReason};
use serde_json::Value;

/// Login needs each of these conditions of HyperShift's to be True.
const NEEDED_FOR_LOGIN: [&str; 5] =
    [AVAILABLE, "EtcdAvailable", "InfrastructureReady", "KubeAPIServerAvailable", "ValidIDPConfiguration"];
/// While these are False, the guest's console or router may be down.
const ABOUT_THE_GUEST: [&str; 2] = ["ClusterVersionAvailable", "ClusterVersionSucceeding"];

pub(super) fn read(object: &Value, source: &Source, evidence: &mut Evidence) {
    evidence.platform.add(Feature::Hosted);
    let conditions: Vec<_> = Condition::all_of(object).collect();
    if conditions.iter().any(|condition| condition.r#type.starts_with("Portcullis")) {
        let namespace = without_controls(text(object, "/metadata/namespace"));
        read_portcullis_conditions(&conditions, Place::ControlPlane(&namespace), source, evidence);
    } else {
        read_hypershift_conditions(&conditions, source, evidence);
    }
}

fn read_portcullis_conditions(
    conditions: &[Condition<'_>],
    place: Place<'_>,
    source: &Source,
    evidence: &mut Evidence,
) {
    for &condition in conditions.iter().filter(|condition| condition.is_abnormal()) {
        let source = source_of_fault(condition, source);
        if condition.r#type == KUBECONFIGS_CONDITION {
            let (cause, severity) = rules::meaning_of_kubeconfig_reason(condition.reason);
            let kind = SignKind::new(cause, severity, Basis::Finding(ConditionType::Other), &source);
            let steps = remedy::of_kubeconfig_reason(KubeconfigReason::parse(condition.reason), place);
            add_finding(kind, &source, condition.first_line().unwrap_or(condition.reason), steps, evidence);
        } else if let Some(condition_type @ (AVAILABLE | DEGRADED)) = condition.r#type.strip_prefix(LOGIN_CONDITION)
            && let Some(severity) = severity_of(condition_type, condition.reason)
        {
            add_leading_finding(Cause::HostedLogin, severity, condition, place, &source, evidence);
        }
    }
    let status_of = |suffix| status(conditions, &format!("{LOGIN_CONDITION}{suffix}"));
    add_status(status_of(AVAILABLE), status_of(DEGRADED), source, evidence);
}

fn read_hypershift_conditions(conditions: &[Condition<'_>], source: &Source, evidence: &mut Evidence) {
    for &condition in conditions.iter().filter(|condition| condition.is_abnormal()) {
        let program = NEEDED_FOR_LOGIN.contains(&condition.r#type).then_some(Program::HostedControlPlane);
        rules::apply_to_error(condition.message, &source_of_fault(condition, source), program, evidence);
    }
    let mut concerning_login = NEEDED_FOR_LOGIN.iter().chain(&ABOUT_THE_GUEST);
    let has_fault = concerning_login.any(|condition_type| status(conditions, condition_type) == Some(false));
    // Such a fault may have nothing to do with login, so it makes the status unknown, and not down.
    let is_available = status(conditions, AVAILABLE).filter(|_| !has_fault);
    add_status(is_available, status(conditions, DEGRADED), source, evidence);
}

fn source_of_fault(condition: Condition<'_>, source: &Source) -> Source {
    Source { since: None, ..condition.source(source).status_of(Reporter::Unknown) }
}

fn status(conditions: &[Condition<'_>], condition_type: &str) -> Option<bool> {
    parse_status(find(conditions, condition_type)?.status)
}

/// A hosted cluster has no authentication operator, so its control plane's conditions stand in for that one's.
fn add_status(is_available: Option<bool>, is_degraded: Option<bool>, source: &Source, evidence: &mut Evidence) {
    let quote = Quote::new(&source.status_of(Reporter::Authentication), "the conditions of the hosted control plane");
    evidence.add_status(OperatorStatus::new(quote, Covers::Both, is_available, is_degraded));
}
