//! The four conditions of the ClusterOperator. docs/status.md states their rules.

use crate::assessment::{Assessment, RankedFinding};
use crate::reason::Reason;
use jiff::Timestamp;
use portcullis_api::meta::Condition;

pub const AVAILABLE: &str = "Available";
pub const PROGRESSING: &str = "Progressing";
pub const DEGRADED: &str = "Degraded";
pub const UPGRADEABLE: &str = "Upgradeable";

impl Assessment<'_> {
    /// Available, Progressing, Degraded and Upgradeable, in that order.
    pub fn summary(&self) -> Vec<Condition> {
        let unavailable = self.describe(|ranked| self.makes_unavailable(ranked.finding));
        let awaited = self.describe(|ranked| !ranked.finding.needs_person);
        let degraded = self.describe(|ranked| ranked.is_degraded || self.has_degraded_cause(ranked));
        let conditions = [
            login_condition(AVAILABLE, true, unavailable),
            login_condition(PROGRESSING, false, awaited),
            login_condition(DEGRADED, false, degraded),
            login_condition(UPGRADEABLE, true, self.describe_overrides()),
        ];
        let observations = &self.observations;
        conditions
            .map(|condition| condition.with_transition_time(observations.previous_summary, observations.now))
            .into()
    }

    fn has_degraded_cause(&self, symptom: &RankedFinding<'_>) -> bool {
        self.ranked.iter().any(|cause| cause.is_degraded && cause.finding.explains(symptom.finding))
    }

    pub(crate) fn describe_overrides(&self) -> Option<(Reason, String)> {
        let keys = self.observations.unsupported_overrides;
        if keys.is_empty() {
            return None;
        }
        let message = format!("remove spec.unsupportedConfigOverrides, which has no effect here and sets {keys:?}");
        Some((Reason::UnsupportedConfigOverridesSet, message))
    }
}

/// A condition that reports `problem`, a reason with its message, or else says that all is well.
pub fn condition(kind: &str, status_when_healthy: bool, problem: Option<(&str, String)>) -> Condition {
    let status = |is_true| if is_true { "True" } else { "False" };
    match problem {
        Some((reason, message)) => Condition::new(kind, status(!status_when_healthy), reason, message),
        None => Condition::new(kind, status(status_when_healthy), Reason::AsExpected.as_str(), "All is well"),
    }
}

/// The same as [`condition`], for a problem with login.
pub fn login_condition(kind: &str, status_when_healthy: bool, problem: Option<(Reason, String)>) -> Condition {
    condition(kind, status_when_healthy, problem.map(|(reason, message)| (reason.as_str(), message)))
}

/// Turns each of the `previous` conditions Unknown. If there are none, it returns the usual four as Unknown.
pub fn unmanaged(previous: &[Condition], now: Timestamp) -> Vec<Condition> {
    let mut kinds: Vec<&str> = previous.iter().map(|condition| condition.r#type.as_str()).collect();
    if kinds.is_empty() {
        kinds = vec![AVAILABLE, PROGRESSING, DEGRADED, UPGRADEABLE];
    }
    let message = "managementState is Unmanaged, so the operator checks and changes nothing";
    let unknown =
        |kind| Condition::new(kind, "Unknown", Reason::Unmanaged.as_str(), message).with_transition_time(previous, now);
    kinds.into_iter().map(unknown).collect()
}
