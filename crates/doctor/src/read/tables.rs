//! Rows of `oc get co`, `nodes` and `pods`. Each is known by its own shape, since headers get cut off.

use super::members::{self, Member};
use super::{conditions, fields};
use crate::evidence::{Evidence, Party, Quote, Report, Voice};
use crate::pattern;
use crate::rules::split_before;
use crate::time::When;

/// Records the rows in `text`, and returns its parts with the voice in which each speaks.
pub(super) fn read<'a>(text: &'a str, voice: &Voice, evidence: &mut Evidence) -> Vec<(&'a str, Voice)> {
    let node_row =
        pattern!(r"([^ ]+) +(Ready|NotReady|Unknown)((?:,SchedulingDisabled)?) +([a-z,<>-]+) +[0-9]+[smhdy]");
    for (row, [_, status, cordon, roles]) in node_row.captures_iter(text).map(|found| found.extract()) {
        let (is_ready, voice) =
            (status == "Ready" && cordon.is_empty(), Voice { party: Party::Nodes, ..voice.clone() });
        members::node(roles, (!is_ready).then_some(row), &voice, evidence);
    }
    let pod_row =
        pattern!(r"((?:openshift-[a-z-]+ +)?)(?:pod/)?([a-z][^ ]+) +([0-9]+)/([0-9]+) +([A-Z][A-Za-z0-9:/]+) +[0-9]+");
    for (row, [namespace, name, ready, all, status]) in pod_row.captures_iter(text).map(|found| found.extract()) {
        let party = if namespace.is_empty() { voice.party } else { Party::of_namespace(namespace.trim()) };
        if let Some(member) =
            Member::of_pod(name, party).filter(|_| !matches!(status, "Completed" | "Terminating" | "Evicted"))
        {
            member.record((ready != all || status != "Running").then_some(row), voice, evidence);
        }
    }
    let operator_row = pattern!(
        r"\b([a-z][a-z-]+) +(?:v?[0-9][^ ]* +)?(True|False|Unknown) +(?:True|False|Unknown) +(True|False|Unknown)\b *((?:[0-9][0-9smhdy]*\b)?)"
    );
    let speak = |part: &'a str| {
        let Some((_, [name, available, degraded, age])) = operator_row.captures(part).map(|found| found.extract())
        else {
            return (part, voice.clone());
        };
        let since = When::of_age(age).filter(|_| available != "True");
        let voice = Voice { party: Party::of_operator(name), is_status: true, since, ..voice.clone() };
        conditions::status_sign("Available", available, &voice, part, evidence);
        conditions::status_sign("Degraded", degraded, &voice, part, evidence);
        let [is_available, is_degraded] = [available, degraded].map(fields::truth);
        evidence.report(Report { quote: Quote::new(&voice, part, 0), is_available, is_degraded, is_whole: false });
        (part, voice)
    };
    split_before(text, operator_row).into_iter().map(speak).collect()
}
