//! Weighs findings: which are causes, which have lasted too long, and whether login is down.

use crate::{Component, Finding};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::meta::Condition;
use std::collections::BTreeMap;

/// An install waits for the rest of the cluster to be built.
const INSTALL_DEADLINE: SignedDuration = SignedDuration::from_mins(30);
/// While people can log in: long enough for a node to reboot, or for each API server to restart in turn.
const WAIT_DEADLINE: SignedDuration = SignedDuration::from_mins(20);
const OUTAGE_DEADLINE: SignedDuration = SignedDuration::from_mins(5);
/// One failed round of probes, as when a replica dies in the middle of it, is not an outage.
const OUTAGE_CONFIRMATION: SignedDuration = SignedDuration::from_secs(3);

const MAX_LINES: usize = 20;

pub const LINES_SKIPPED: &str = "HTPasswdLinesSkipped";
pub const SETTING_TIDIED: &str = "IdentityProviderSettingTidied";
pub const PROVIDER_DOWN: &str = "IdentityProviderDown";
pub const CLAIM_IGNORED: &str = "GroupClaimIgnored";
/// Faults that leave the configuration wholly in force, and so do not keep a cluster from converging.
pub const TOLERATED: [&str; 4] = [PROVIDER_DOWN, LINES_SKIPPED, SETTING_TIDIED, CLAIM_IGNORED];

/// Since when each component has been awaited for its own sake, and since when login has been blocked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Onsets {
    waiting: BTreeMap<Component, Timestamp>,
    outage: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
pub struct Survey<'a> {
    pub findings: &'a [Finding],
    /// The unsupported overrides that are set.
    pub overrides: &'a [String],
    pub was_proven: bool,
    /// The ClusterOperator's conditions, and those of the graph's nodes, as last published.
    pub summary: &'a [Condition],
    pub nodes: &'a [Condition],
    /// When the probes behind the findings began.
    pub probed: Timestamp,
    pub now: Timestamp,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Weighed<'a> {
    pub finding: &'a Finding,
    pub is_symptom: bool,
    pub is_degraded: bool,
}

#[derive(Clone, Debug)]
pub struct Verdict<'a> {
    pub(crate) survey: Survey<'a>,
    /// Causes first, deepest first.
    pub(crate) ranked: Vec<Weighed<'a>>,
    pub(crate) outage_is_believed: bool,
    /// For the next verdict.
    pub onsets: Onsets,
}

impl<'a> Survey<'a> {
    pub fn weigh(self, earlier: &Onsets) -> Verdict<'a> {
        let Self { findings, now, .. } = self;
        // A symptom's clock starts when its cause clears, or it would be overdue at that very moment.
        let is_awaited = |finding: &Finding| !finding.needs_person && !finding.is_symptom_among(findings);
        let onset = |wait: &Finding| match earlier.waiting.get(&wait.component) {
            Some(&since) => since,
            None if self.was_overdue(wait) => Timestamp::UNIX_EPOCH,
            None => now,
        };
        let mut waiting = BTreeMap::new();
        for wait in findings.iter().filter(|finding| is_awaited(finding)) {
            let since = waiting.entry(wait.component).or_insert(now);
            *since = onset(wait).min(*since);
        }
        let is_overdue = |wait: &Finding| {
            waiting.get(&wait.component).is_some_and(|&since| now.duration_since(since) > self.deadline(wait))
        };
        let weigh = |finding| Weighed {
            finding,
            is_symptom: finding.is_symptom_among(findings),
            is_degraded: finding.needs_person || is_overdue(finding),
        };
        let mut ranked: Vec<Weighed<'a>> = findings.iter().map(weigh).collect();
        ranked.sort_by_key(|&Weighed { finding, is_symptom, .. }| {
            (
                is_symptom,
                TOLERATED.iter().position(|&reason| reason == finding.reason && !finding.blocks_login),
                !finding.blocks_login,
                finding.component,
                !finding.needs_person,
            )
        });

        let outage = findings.iter().any(|finding| finding.blocks_login).then(|| earlier.outage.unwrap_or(now));
        let was_available = self.summary.iter().any(|condition| condition.r#type == "Available" && condition.is_true());
        let is_confirmed = |since| now.duration_since(since) >= OUTAGE_CONFIRMATION && self.probed > since;
        let outage_is_believed = !was_available || outage.is_some_and(is_confirmed);
        Verdict { survey: self, ranked, outage_is_believed, onsets: Onsets { waiting, outage } }
    }

    fn deadline(&self, wait: &Finding) -> SignedDuration {
        match (self.was_proven, wait.blocks_login) {
            (false, _) => INSTALL_DEADLINE,
            (true, false) => WAIT_DEADLINE,
            (true, true) => OUTAGE_DEADLINE,
        }
    }

    /// A new operator must not clear Degraded just because its own clock has only begun.
    fn was_overdue(&self, wait: &Finding) -> bool {
        let published = self.nodes.iter().find(|condition| condition.r#type == wait.component.degraded_type());
        published
            .is_some_and(|condition| condition.is_true() && condition.message.lines().any(|line| line == wait.line()))
    }
}

impl Verdict<'_> {
    /// Login works through everything that is expected, and nothing is awaited.
    pub fn is_proven(&self) -> bool {
        !self.survey.findings.iter().any(Finding::prevents_proof)
    }

    pub(crate) fn makes_unavailable(&self, finding: &Finding) -> bool {
        if self.survey.was_proven { finding.blocks_login && self.outage_is_believed } else { finding.prevents_proof() }
    }

    /// The reason of the first chosen finding, and their messages, one to a line.
    pub(crate) fn account(&self, is_chosen: impl Fn(&Weighed<'_>) -> bool) -> Option<(&'static str, String)> {
        let chosen: Vec<_> = self.ranked.iter().filter(|weighed| is_chosen(weighed)).collect();
        let line = |weighed: &&Weighed<'_>| {
            format!("{}{}", if weighed.is_symptom { "symptom: " } else { "" }, weighed.finding.line())
        };
        let mut lines: Vec<String> = chosen.iter().take(MAX_LINES).map(line).collect();
        lines.extend(chosen.get(MAX_LINES).map(|_| format!("and {} more", chosen.len() - MAX_LINES)));
        Some((chosen.first()?.finding.reason, lines.join("\n")))
    }
}
