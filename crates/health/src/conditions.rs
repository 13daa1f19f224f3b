//! Available, Progressing, Degraded and Upgradeable. docs/operating.md states the rules.

use crate::{Component, Finding};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::meta::{Condition, whole_seconds};
use std::collections::BTreeMap;

/// A wait that lasts longer needs a person.
const WAIT_DEADLINE: SignedDuration = SignedDuration::from_mins(5);
/// One failed round of probes, as when a replica dies in the middle of it, is not an outage.
const OUTAGE_CONFIRMATION: SignedDuration = SignedDuration::from_secs(3);

const AVAILABLE: &str = "Available";
const PROGRESSING: &str = "Progressing";
const DEGRADED: &str = "Degraded";
/// The one fault that leaves the configuration wholly in force, and so does not keep a cluster from converging.
pub const LINES_SKIPPED: &str = "HTPasswdLinesSkipped";

/// Since when each component has had findings, and since when login has been blocked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Onsets {
    waiting: BTreeMap<Component, Timestamp>,
    outage: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct Assessment {
    pub conditions: Vec<Condition>,
    /// Login works through everything that is expected, and nothing is awaited.
    pub is_proven: bool,
    /// For the next assessment.
    pub onsets: Onsets,
}

pub fn assess(
    findings: &[Finding],
    was_proven: bool,
    previous: &[Condition],
    onsets: &Onsets,
    now: Timestamp,
) -> Assessment {
    let waits = findings.iter().filter(|finding| !finding.needs_person);
    let onsets = Onsets {
        waiting: waits
            .map(|wait| (wait.component, onsets.waiting.get(&wait.component).copied().unwrap_or(now)))
            .collect(),
        outage: findings.iter().any(|finding| finding.blocks_login).then(|| onsets.outage.unwrap_or(now)),
    };
    let is_overdue = |finding: &Finding| {
        onsets.waiting.get(&finding.component).is_some_and(|&since| now.duration_since(since) > WAIT_DEADLINE)
    };
    let outage_is_believed = !previous.iter().any(|condition| condition.r#type == AVAILABLE && condition.is_true())
        || onsets.outage.is_some_and(|since| now.duration_since(since) >= OUTAGE_CONFIRMATION);
    let prevents_proof = |finding: &Finding| finding.blocks_login || !finding.needs_person;

    let unavailable = if was_proven {
        account(findings, |finding| finding.blocks_login && outage_is_believed)
    } else {
        account(findings, prevents_proof)
    };
    let conditions = [
        (AVAILABLE, true, unavailable),
        (PROGRESSING, false, account(findings, |finding| !finding.needs_person)),
        (DEGRADED, false, account(findings, |finding| finding.needs_person || is_overdue(finding))),
        ("Upgradeable", true, None),
    ];
    let conditions = conditions.map(|(kind, healthy, trouble)| condition(kind, healthy, trouble, previous, now)).into();
    Assessment { conditions, is_proven: !findings.iter().any(prevents_proof), onsets }
}

/// A reason and a message for the chosen findings: causes first, deepest first, one to a line, then symptoms.
fn account(all: &[Finding], chosen: impl Fn(&Finding) -> bool) -> Option<(&'static str, String)> {
    let mut ranked: Vec<(bool, &Finding)> =
        all.iter().filter(|f| chosen(f)).map(|f| (f.is_symptom_among(all), f)).collect();
    ranked.sort_by_key(|&(is_symptom, f)| {
        (is_symptom, f.reason == LINES_SKIPPED, !f.blocks_login, f.component, !f.needs_person)
    });
    let line = |&(is_symptom, finding): &(bool, &Finding)| {
        // Messages quote names and errors from outside, and end up in terminals.
        format!("{}{}", if is_symptom { "symptom: " } else { "" }, finding.message.replace(char::is_control, " "))
    };
    Some((ranked.first()?.1.reason, ranked.iter().map(line).collect::<Vec<_>>().join("\n")))
}

fn condition(
    kind: &str,
    healthy: bool,
    trouble: Option<(&str, String)>,
    previous: &[Condition],
    now: Timestamp,
) -> Condition {
    let status = if healthy == trouble.is_none() { "True" } else { "False" };
    let (reason, message) = trouble.unwrap_or_else(|| ("AsExpected", "All is well".to_owned()));
    let unchanged = previous.iter().find(|condition| condition.r#type == kind && condition.status == status);
    Condition {
        r#type: kind.to_owned(),
        status: status.to_owned(),
        reason: reason.to_owned(),
        message,
        last_transition_time: unchanged
            .and_then(|condition| condition.last_transition_time)
            .or(Some(whole_seconds(now))),
    }
}

/// The root cause, or `None` if these conditions describe a converged cluster.
pub fn why_not_converged(conditions: &[Condition]) -> Option<String> {
    [(DEGRADED, "False"), (AVAILABLE, "True"), (PROGRESSING, "False")].into_iter().find_map(|(kind, healthy)| {
        match conditions.iter().find(|condition| condition.r#type == kind) {
            None => Some("the operator has not reported yet".to_owned()),
            Some(condition) if condition.status == healthy || condition.reason == LINES_SKIPPED => None,
            Some(condition) => Some(condition.message.lines().next().unwrap_or(&condition.reason).to_owned()),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Assesses the same findings at each of `seconds`, starting from a healthy or a new cluster.
    fn after(findings: &[Finding], was_proven: bool, seconds: &[i64]) -> Vec<Condition> {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut last = assess(&[], was_proven, &[], &Onsets::default(), at(0));
        last.conditions.retain(|_| was_proven);
        for &second in seconds {
            last = assess(findings, was_proven, &last.conditions, &last.onsets, at(second));
        }
        last.conditions
    }

    fn statuses(conditions: &[Condition]) -> Vec<&str> {
        conditions.iter().take(3).map(|condition| condition.status.as_str()).collect()
    }

    #[test]
    fn one_missing_api_server_holds_back_only_the_first_available() {
        let missing = [Finding::waiting(Component::ApiServers, "Down", "apiserver-2")];
        assert_eq!(statuses(&after(&missing, false, &[1, 60])), ["False", "True", "False"]);
        assert_eq!(statuses(&after(&missing, true, &[1, 60])), ["True", "True", "False"]);
        assert_eq!(statuses(&after(&missing, true, &[1, 302])), ["True", "True", "True"]);
    }

    #[test]
    fn an_outage_is_confirmed_before_it_is_reported_and_times_move_only_with_status() {
        let outage = [Finding::waiting(Component::Replicas, "Down", "server-0").blocking(true)];
        assert_eq!(statuses(&after(&outage, true, &[1, 2])), ["True", "True", "False"]);
        let later = after(&outage, true, &[1, 4, 9]);
        assert_eq!(statuses(&later), ["False", "True", "False"]);
        let seconds: Vec<i64> =
            later.iter().map(|condition| condition.last_transition_time.unwrap().as_second()).collect();
        assert_eq!(seconds, [4, 1, 0, 0]);
    }

    #[test]
    fn the_cause_leads_and_symptoms_follow() {
        let findings = [
            Finding::waiting(Component::Gateway, "Gateway", "no gateway").blocking(true),
            Finding::waiting(Component::Replicas, "Replicas", "no\u{1b} replica").blocking(true),
        ];
        let conditions = after(&findings, false, &[1]);
        assert_eq!((&*conditions[0].reason, &*conditions[0].message), ("Replicas", "no  replica\nsymptom: no gateway"));
        assert_eq!(why_not_converged(&conditions).unwrap(), "no  replica");
    }

    #[test]
    fn invalid_input_is_degraded_at_once_and_only_skipped_lines_still_converge() {
        let skipped = Finding::invalid(Component::Providers, LINES_SKIPPED, "line 3");
        let conditions = after(std::slice::from_ref(&skipped), false, &[1]);
        assert_eq!((statuses(&conditions), why_not_converged(&conditions)), (vec!["True", "False", "True"], None));
        let both = [skipped, Finding::invalid(Component::Providers, "Broken", "no Secret")];
        assert_eq!(why_not_converged(&after(&both, true, &[1])).unwrap(), "no Secret");
        assert!(why_not_converged(&[]).is_some());
    }
}
