//! What an operator's conditions show, from its object, from the installer, or from an event.

use super::fields::{at_line, items, text, time, truth};
use super::lines::unescape;
use super::own_status;
use crate::cause::Cause;
use crate::evidence::{Evidence, Party, Quote, Report, Voice, Weight};
use crate::{pattern, rules};
use portcullis_api::hosted::{KUBECONFIGS_CONDITION, LOGIN_CONDITION};
use portcullis_api::well_known::STOOD_DOWN;
use portcullis_health::Reason;
use serde_json::Value;

/// An operator's own resource has dozens of conditions. Fewer than this is an excerpt.
const WHOLE_OPERATOR_CONDITIONS: usize = 8;

/// Our own conditions on a HostedControlPlane.
pub(super) fn hosted(object: &Value, voice: &Voice, evidence: &mut Evidence) {
    for entry in items(object, "/status/conditions") {
        let [kind, status, reason, message] =
            ["/type", "/status", "/reason", "/message"].map(|field| text(entry, field));
        let voice = &Voice { party: Party::Unknown, is_status: true, ..at_line(voice, entry) };
        let weight = match (kind.strip_prefix(LOGIN_CONDITION), truth(status)) {
            (None, Some(false)) if kind == KUBECONFIGS_CONDITION => {
                if rules::apply(message, voice, evidence).is_empty() {
                    evidence.sight(Cause::HostedKubeconfig, Weight::Blocking, voice, message, 0);
                }
                continue;
            }
            (Some("Available"), Some(false)) => Weight::Blocking,
            (Some("Degraded"), Some(true)) if !Reason::parse(reason).is_some_and(Reason::is_tolerated) => {
                Weight::Blocking
            }
            (Some("Degraded"), Some(true)) => Weight::Aside,
            _ => continue,
        };
        let line = format!("{}: {}", text(object, "/metadata/namespace"), message.lines().next().unwrap_or(reason));
        evidence.sight(Cause::HostedLogin, weight, voice, &line, 0);
    }
}

/// Anything with conditions, or just with a message.
pub(super) fn operator(object: &Value, voice: &Voice, evidence: &mut Evidence) {
    let found = ["/status/conditions", "/conditions"]
        .map(|pointer| items(object, pointer))
        .into_iter()
        .find(|found| !found.is_empty());
    let conditions = found.unwrap_or(std::slice::from_ref(object));
    let by_type = |kind: &str| conditions.iter().find(|condition| condition["type"] == kind);
    let is_summary = by_type("Available").is_some() && by_type("Degraded").or(by_type("Failing")).is_some();
    let is_ours = voice.party == Party::Authentication
        && (own_status::is_ours(object) || by_type("KubeAPIServersDegraded").is_some());
    evidence.is_portcullis |= is_ours;
    if is_ours && is_summary {
        evidence.own_state = Some(own_status::state(object));
    }
    for entry in conditions {
        let [kind, status, reason, message] =
            ["/type", "/status", "/reason", "/message"].map(|field| text(entry, field));
        let since = time(entry, &["/lastTransitionTime"]);
        since.inspect(|&since| evidence.horizon.extend(since));
        let is_bad =
            truth(status) == Some(kind.ends_with("Degraded") || kind.ends_with("Progressing") || kind == "Failing");
        let voice = &Voice { since: since.filter(|_| is_bad), ..at_line(voice, entry) };
        if is_ours {
            portcullis_condition(kind, is_bad, reason, message, voice, evidence);
        } else if !kind.ends_with("Upgradeable") {
            let record = if is_summary { status_sign } else { condition };
            record(kind, status, voice, &format!("{kind}={status} {message}"), evidence);
            // An operator's own resource has the type beside the message, where the ClusterOperator has it in front.
            let typed = if kind.len() > "Progressing".len() && !message.is_empty() {
                format!("{kind}: {message}")
            } else {
                message.to_owned()
            };
            let has_signs = !rules::apply(&typed, voice, evidence).is_empty();
            if is_bad && !has_signs {
                rules::apply(reason, voice, evidence);
            }
        }
    }
    let state = |kind| by_type(kind).and_then(|entry| truth(text(entry, "/status")));
    if is_summary || (!is_ours && conditions.len() >= WHOLE_OPERATOR_CONDITIONS) {
        let lead =
            by_type("Degraded").filter(|_| state("Degraded") == Some(true)).or(by_type("Available")).unwrap_or(object);
        let words = ["/type", "/status", "/message"].map(|field| text(lead, field)).join(" ");
        // Placed at its start, so that it does not count as later than its own messages.
        let quote = Quote::new(&at_line(voice, conditions.first().unwrap_or(object)), &words, 0);
        evidence.report(Report {
            quote,
            is_available: state("Available"),
            is_degraded: state("Degraded"),
            is_whole: true,
        });
    }
}

/// Portcullis has already ranked its findings, so only the first line of each summary condition is taken.
fn portcullis_condition(kind: &str, is_bad: bool, reason: &str, message: &str, voice: &Voice, evidence: &mut Evidence) {
    let first_line = message.lines().next().unwrap_or_default();
    if kind == "Available" && reason == STOOD_DOWN {
        evidence.note(first_line);
    } else if kind == "Available" && reason == "Unmanaged" {
        evidence.sight(Cause::Portcullis, Weight::Aside, voice, first_line, 0);
    } else if is_bad && matches!(kind, "Available" | "Progressing" | "Degraded") {
        let is_fault =
            kind == "Available" || (kind == "Degraded" && !Reason::parse(reason).is_some_and(Reason::is_tolerated));
        let weight = if is_fault { Weight::Blocking } else { Weight::Aside };
        let line = first_line.trim_start_matches("symptom: ");
        evidence.sight(rules::cause_of_portcullis(reason, line), weight, voice, line, 0);
        rules::note_rollout(message, voice, evidence);
    }
}

/// One condition that stands alone, as the installer and events give them.
pub(super) fn condition(kind: &str, status: &str, voice: &Voice, quoted: &str, evidence: &mut Evidence) {
    status_sign(kind, status, voice, quoted, evidence);
    let [is_available, is_degraded] = ["Available", "Degraded"].map(|wanted| truth(status).filter(|_| kind == wanted));
    if is_available.or(is_degraded).is_some() {
        evidence.report_in_part(Report {
            quote: Quote::new(voice, quoted, 0),
            is_available,
            is_degraded,
            is_whole: false,
        });
    }
}

/// What a condition's status shows, whatever its message.
pub(super) fn status_sign(kind: &str, status: &str, voice: &Voice, quoted: &str, evidence: &mut Evidence) {
    let sign = match (voice.party, kind, truth(status)) {
        (Party::Etcd, "Available", Some(false)) => Some((Cause::Etcd, Weight::Blocking)),
        (Party::KubeApiServer, "Available", Some(false)) => Some((Cause::ApiServer, Weight::Blocking)),
        (Party::Network, "Available", Some(false)) => Some((Cause::NetworkPlugin, Weight::Blocking)),
        (Party::Dns, "Available", Some(false)) | (Party::Network, "Degraded", Some(true)) => {
            Some((Cause::Network, Weight::Partial))
        }
        (Party::Ingress, "Available", Some(false)) => Some((Cause::Router, Weight::Partial)),
        (Party::OpenShiftApiServer, "Available", Some(false)) => Some((Cause::OAuthApiServer, Weight::Symptom)),
        (Party::Console, "Available", Some(false)) => Some((Cause::Console, Weight::Aside)),
        _ => None,
    };
    if let Some((cause, weight)) = sign {
        evidence.sight(cause, weight, voice, quoted, 0);
    }
}

/// An event that quotes a status before and after. What is only in the earlier one has ended.
pub(super) fn status_change(message: &str, voice: &Voice, evidence: &mut Evidence) -> bool {
    let Some((_, [name, changes])) = pattern!(r"(?s)Status for clusteroperator/([a-z-]+) changed: (.*)")
        .captures(message)
        .map(|found| found.extract())
    else {
        return false;
    };
    let voice = &Voice { party: Party::of_operator(name), is_status: true, ..voice.clone() };
    for change in rules::split_before(
        changes,
        pattern!(r"\b(Degraded|Available|Progressing|Upgradeable|Failing) (message changed from|changed from|set to) "),
    ) {
        let (change, kind) = (unescape(change), change.split(' ').next().unwrap_or_default());
        if let Some((_, [status])) = pattern!(r"^[A-Za-z]+ (?:changed from [A-Za-z]+|set) to ([A-Za-z]+)")
            .captures(&change)
            .map(|found| found.extract())
        {
            condition(kind, status, voice, &change, evidence);
        }
        let (before, after) =
            change.split_once("\" to \"").filter(|_| change.contains(" message changed ")).unwrap_or(("", &change));
        let mut earlier = rules::apply(before, voice, evidence);
        let present = rules::apply(after, voice, evidence);
        earlier.extend(
            evidence
                .last_said
                .insert((voice.party, kind == "Available", kind == "Degraded"), present)
                .unwrap_or_default(),
        );
        earlier.retain(|cause| {
            !evidence.last_said.iter().any(|((party, ..), causes)| *party == voice.party && causes.contains(cause))
        });
        earlier.into_iter().for_each(|cause| evidence.end(cause, voice, &change));
    }
    true
}
