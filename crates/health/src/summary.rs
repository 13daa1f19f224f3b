//! Available, Progressing, Degraded and Upgradeable. docs/status.md states the rules.

use crate::verdict::Weighed;
use crate::{LoginState, Verdict};
use jiff::Timestamp;
use portcullis_api::meta::Condition;

const AVAILABLE: &str = "Available";
const PROGRESSING: &str = "Progressing";
const DEGRADED: &str = "Degraded";
const UPGRADEABLE: &str = "Upgradeable";

impl Verdict<'_> {
    pub fn summary(&self) -> Vec<Condition> {
        let follows_from_a_fault = |symptom: &Weighed<'_>| {
            self.ranked.iter().any(|cause| cause.is_degraded && cause.finding.explains(symptom.finding))
        };
        [
            (AVAILABLE, true, self.account(|weighed| self.makes_unavailable(weighed.finding))),
            (PROGRESSING, false, self.account(|weighed| !weighed.finding.needs_person)),
            (DEGRADED, false, self.account(|weighed| weighed.is_degraded || follows_from_a_fault(weighed))),
            (UPGRADEABLE, true, self.overrides()),
        ]
        .map(|(kind, healthy, trouble)| {
            condition(kind, healthy, trouble).with_transition_time(self.survey.summary, self.survey.now)
        })
        .into()
    }

    pub(crate) fn overrides(&self) -> Option<(&'static str, String)> {
        let keys = self.survey.overrides;
        let message = format!("remove spec.unsupportedConfigOverrides, which has no effect here and sets {keys:?}");
        (!keys.is_empty()).then_some(("UnsupportedConfigOverridesSet", message))
    }
}

/// `healthy` is the status that a condition of this kind has without trouble.
pub fn condition(kind: &str, healthy: bool, trouble: Option<(&str, String)>) -> Condition {
    let status = if healthy == trouble.is_none() { "True" } else { "False" };
    let (reason, message) = trouble.unwrap_or_else(|| ("AsExpected", "All is well".to_owned()));
    Condition::new(kind, status, reason, message)
}

/// Each of `previous`, or the usual four, as Unknown.
pub fn unmanaged(previous: &[Condition], now: Timestamp) -> Vec<Condition> {
    let mut kinds: Vec<&str> = previous.iter().map(|condition| condition.r#type.as_str()).collect();
    if kinds.is_empty() {
        kinds = vec![AVAILABLE, PROGRESSING, DEGRADED, UPGRADEABLE];
    }
    let message = "managementState is Unmanaged, so the operator checks and changes nothing";
    kinds
        .iter()
        .map(|kind| Condition::new(kind, "Unknown", "Unmanaged", message).with_transition_time(previous, now))
        .collect()
}

/// The line that matters most, if anything is amiss.
pub fn headline(conditions: &[Condition]) -> Option<String> {
    let degraded = conditions.iter().find(|condition| condition.r#type == DEGRADED && condition.is_true());
    why_not_converged(conditions).or_else(|| Some(degraded?.message.lines().next()?.to_owned()))
}

/// The root cause, or `None` if these conditions describe a converged cluster.
pub fn why_not_converged(conditions: &[Condition]) -> Option<String> {
    LoginState::of(conditions).cause().map(str::to_owned)
}
