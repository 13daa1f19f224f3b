//! Decides which findings are causes, which have lasted too long, and whether login is down.

use crate::finding::Finding;
use crate::graph::Component;
use crate::reason::Reason;
use crate::summary::AVAILABLE;
use jiff::{SignedDuration, Timestamp};
use portcullis_api::meta::Condition;
use std::collections::BTreeMap;

/// An install waits for the rest of the cluster to be built.
const INSTALL_DEADLINE: SignedDuration = SignedDuration::from_mins(30);
/// This applies while people can log in. It lets a node reboot, or each API server restart in turn.
const WAIT_DEADLINE: SignedDuration = SignedDuration::from_mins(20);
const OUTAGE_DEADLINE: SignedDuration = SignedDuration::from_mins(5);
/// One failed round of probes, as when a replica dies in the middle of it, is not an outage.
const OUTAGE_CONFIRMATION: SignedDuration = SignedDuration::from_secs(3);

const MAX_LINES: usize = 20;

/// Starts each line of a condition's message that only follows from a deeper fault.
pub const SYMPTOM_PREFIX: &str = "symptom: ";

/// When the present waits and the present outage began. Each assessment passes this to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StartTimes {
    waits: BTreeMap<Component, Timestamp>,
    outage: Option<Timestamp>,
}

/// What one pass of the operator found, and the status that it found published.
#[derive(Clone, Copy, Debug)]
pub struct Observations<'a> {
    pub findings: &'a [Finding],
    /// The keys that are set in `unsupportedConfigOverrides`.
    pub unsupported_overrides: &'a [String],
    /// Login has been shown to work on this cluster before, so the install is over.
    pub was_proven: bool,
    /// The ClusterOperator's conditions.
    pub previous_summary: &'a [Condition],
    /// The conditions of the single components.
    pub previous_nodes: &'a [Condition],
    /// When the probes behind the findings began.
    pub probed_at: Timestamp,
    pub now: Timestamp,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RankedFinding<'a> {
    pub finding: &'a Finding,
    pub is_symptom: bool,
    /// It needs a person, or it is a wait that is past its deadline.
    pub is_degraded: bool,
}

#[derive(Clone, Debug)]
pub struct Assessment<'a> {
    pub(crate) observations: Observations<'a>,
    /// Causes come before symptoms, and deeper components before those that depend on them.
    pub(crate) ranked: Vec<RankedFinding<'a>>,
    /// False while an outage of an available cluster has yet to be confirmed by a later round of probes.
    pub(crate) may_report_outage: bool,
    pub start_times: StartTimes,
}

impl<'a> Observations<'a> {
    pub fn assess(self, earlier: &StartTimes) -> Assessment<'a> {
        let is_login_blocked = self.findings.iter().any(|finding| finding.blocks_login);
        let start_times = StartTimes {
            waits: self.wait_start_times(earlier),
            outage: is_login_blocked.then(|| earlier.outage.unwrap_or(self.now)),
        };
        let is_outage_confirmed = start_times
            .outage
            .is_some_and(|start| self.now.duration_since(start) >= OUTAGE_CONFIRMATION && self.probed_at > start);
        let was_available =
            self.previous_summary.iter().any(|condition| condition.r#type == AVAILABLE && condition.is_true());
        Assessment {
            observations: self,
            ranked: self.rank(&start_times),
            may_report_outage: !was_available || is_outage_confirmed,
            start_times,
        }
    }

    fn is_symptom(&self, finding: &Finding) -> bool {
        self.findings.iter().any(|cause| cause.explains(finding))
    }

    fn wait_start_times(&self, earlier: &StartTimes) -> BTreeMap<Component, Timestamp> {
        let mut start_times = BTreeMap::new();
        for finding in self.findings {
            // A symptom's clock starts when its cause clears. Otherwise it would be overdue at that very moment.
            if finding.needs_person || self.is_symptom(finding) {
                continue;
            }
            let start = match earlier.waits.get(&finding.component) {
                Some(&start) => start,
                None if self.was_reported_overdue(finding) => Timestamp::UNIX_EPOCH,
                None => self.now,
            };
            let earliest = start_times.entry(finding.component).or_insert(self.now);
            *earliest = start.min(*earliest);
        }
        start_times
    }

    /// A new operator must not clear Degraded just because it does not know when the wait began.
    fn was_reported_overdue(&self, wait: &Finding) -> bool {
        let degraded_type = wait.component.degraded_type();
        let Some(condition) = self.previous_nodes.iter().find(|condition| condition.r#type == degraded_type) else {
            return false;
        };
        condition.is_true() && condition.message.lines().any(|line| line == wait.line())
    }

    fn is_overdue(&self, wait: &Finding, start_times: &StartTimes) -> bool {
        let deadline = match (self.was_proven, wait.blocks_login) {
            (false, _) => INSTALL_DEADLINE,
            (true, false) => WAIT_DEADLINE,
            (true, true) => OUTAGE_DEADLINE,
        };
        start_times.waits.get(&wait.component).is_some_and(|&start| self.now.duration_since(start) > deadline)
    }

    fn rank(&self, start_times: &StartTimes) -> Vec<RankedFinding<'a>> {
        let mut ranked = Vec::new();
        for finding in self.findings {
            ranked.push(RankedFinding {
                finding,
                is_symptom: self.is_symptom(finding),
                is_degraded: finding.needs_person || self.is_overdue(finding, start_times),
            });
        }
        ranked.sort_by_key(|&RankedFinding { finding, is_symptom, .. }| {
            // `None` sorts first, so warnings follow every real fault.
            let warning_rank =
                Reason::TOLERATED.iter().position(|&reason| reason == finding.reason && !finding.blocks_login);
            (is_symptom, warning_rank, !finding.blocks_login, finding.component, !finding.needs_person)
        });
        ranked
    }
}

impl Assessment<'_> {
    /// Whether login works through everything that is expected, and nothing is awaited.
    pub fn is_proven(&self) -> bool {
        !self.observations.findings.iter().any(Finding::prevents_proof)
    }

    pub(crate) fn makes_unavailable(&self, finding: &Finding) -> bool {
        if self.observations.was_proven {
            finding.blocks_login && self.may_report_outage
        } else {
            finding.prevents_proof()
        }
    }

    /// The reason of the first finding that `include` accepts, and the messages of all of them, one to a line.
    pub(crate) fn describe(&self, include: impl Fn(&RankedFinding<'_>) -> bool) -> Option<(Reason, String)> {
        let included: Vec<_> = self.ranked.iter().filter(|ranked| include(ranked)).collect();
        let reason = included.first()?.finding.reason;
        let mut lines = Vec::new();
        for ranked in included.iter().take(MAX_LINES) {
            let prefix = if ranked.is_symptom { SYMPTOM_PREFIX } else { "" };
            lines.push(format!("{prefix}{}", ranked.finding.line()));
        }
        if included.len() > MAX_LINES {
            lines.push(format!("and {} more", included.len() - MAX_LINES));
        }
        Some((reason, lines.join("\n")))
    }
}
