//! Gathers the signs of each cause, and decides how severe the cause is in the light of the rest of the evidence.

use crate::cause::Cause;
use crate::evidence::{Evidence, Occurrences, Sample, SignKind};
use crate::quote::Quote;
use crate::reporter::Reporter;
use crate::severity::Severity;
use portcullis_health::LoginState;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MAX_QUOTES_SHOWN: usize = 3;

/// A cause that the input has signs of. A cause can be a candidate twice: for its current signs, and for cleared ones.
pub(super) struct Candidate<'a> {
    pub cause: Cause,
    pub severity: Severity,
    /// Those that say the most about the remedy come first.
    pub signs: Vec<(&'a SignKind, &'a Occurrences)>,
    /// How we know that these signs have ended, if they have.
    pub cleared_by: Option<String>,
}

impl Candidate<'_> {
    /// Whether an outage of this cause would be enough to explain `other`.
    pub fn explains(&self, other: &Self) -> bool {
        // A mild sign of a mistake in settings can still be the symptom of something else.
        let is_independent = other.cause.needs_a_person() && other.severity == Severity::Blocking;
        other.follows(self.cause) || (!is_independent && other.cause.component().depends_on(self.cause.component()))
    }

    /// Whether the most exact sign is one that `cause` brings about, although the graph does not say so.
    pub fn follows(&self, cause: Cause) -> bool {
        self.signs.first().and_then(|(kind, _)| kind.rule()).is_some_and(|rule| rule.follows.contains(&cause))
    }

    /// Returns the best message of each kind of sign.
    pub fn samples(&self) -> impl Iterator<Item = (&SignKind, &Sample)> {
        self.signs.iter().filter_map(|(kind, occurrences)| Some((*kind, occurrences.samples.first()?)))
    }

    pub fn is_reported_only_by(&self, reporter: Reporter) -> bool {
        self.signs.iter().all(|(kind, _)| kind.reporter == reporter)
    }

    /// Returns the best quotes. None repeats another.
    pub fn quotes(&self) -> Vec<&Quote> {
        let mut chosen: Vec<&Quote> = Vec::new();
        for Sample { quote, .. } in self.signs.iter().flat_map(|(_, occurrences)| &occurrences.samples) {
            let is_same = |other: &&Quote| other.text.contains(&quote.text) || quote.text.contains(&other.text);
            if !chosen.iter().any(is_same) {
                chosen.push(quote);
            }
        }
        chosen.truncate(MAX_QUOTES_SHOWN);
        chosen
    }
}

/// In both lists the deepest cause comes first.
pub(super) struct Candidates<'a> {
    pub current: Vec<Candidate<'a>>,
    pub cleared: Vec<Candidate<'a>>,
}

impl<'a> Candidates<'a> {
    pub fn in_evidence(evidence: &'a Evidence) -> Self {
        let mut current = BTreeMap::new();
        let mut cleared = BTreeMap::new();
        for (kind, occurrences) in evidence.signs.iter().filter(|(kind, _)| required_rule_matched(evidence, kind)) {
            let cleared_by = evidence.why_cleared(kind, occurrences);
            let severity = if cleared_by.is_some() {
                // The present state of the cluster says nothing about how grave a past fault was.
                kind.severity
            } else if evidence.long_silence_after(kind, &occurrences.latest).is_some() {
                kind.severity.min(Severity::Partial)
            } else {
                current_severity(evidence, kind)
            };
            let by_cause = if cleared_by.is_some() { &mut cleared } else { &mut current };
            let new = Candidate { cause: kind.cause, severity, signs: Vec::new(), cleared_by };
            let candidate = by_cause.entry(kind.cause).or_insert(new);
            candidate.severity = candidate.severity.max(severity);
            candidate.signs.push((kind, occurrences));
        }
        for candidate in current.values_mut().chain(cleared.values_mut()) {
            candidate.signs.sort_by_key(|(kind, occurrences)| {
                let time = occurrences.latest.time.map(|time| evidence.times.resolve(time));
                let is_old = evidence.long_silence_after(kind, &occurrences.latest).is_some();
                let is_weak = kind.severity <= Severity::Symptom;
                (is_old, is_weak, kind.basis, Reverse((kind.severity, time.is_none(), time)))
            });
        }
        if evidence.portcullis_state.is_some() {
            // The input has the whole status too, and that shows the reason.
            current.remove(&Cause::ReasonNotShown);
        }
        // A cleared cause is worth showing only if it was an outage, and its id is not also that of a current fault.
        cleared.retain(|cause, candidate| {
            let is_current =
                |other: &Candidate<'_>| other.cause.id() == cause.id() && other.severity > Severity::Warning;
            candidate.severity >= Severity::OneOfSeveral && !current.values().any(is_current)
        });
        Self { current: current.into_values().collect(), cleared: cleared.into_values().collect() }
    }
}

/// A rule with `needs` counts only if one of the rules that it names has matched too.
fn required_rule_matched(evidence: &Evidence, kind: &SignKind) -> bool {
    let Some(needs) = kind.rule().map(|rule| &rule.needs).filter(|needs| !needs.is_empty()) else { return true };
    let mut matched = evidence.signs.keys().filter_map(SignKind::rule).chain(evidence.failed_logins.keys().copied());
    matched.any(|rule| needs.contains(&rule.name))
}

/// A sign counts for less if an operator that would have noticed the fault says that all is well.
fn current_severity(evidence: &Evidence, kind: &SignKind) -> Severity {
    match kind.severity {
        Severity::Blocking if is_portcullis_verdict(evidence, kind) => Severity::Blocking,
        Severity::OneOfSeveral if evidence.has_healthy_instance.contains(&kind.cause) => Severity::Partial,
        Severity::Blocking | Severity::OneOfSeveral => {
            if is_contradicted(evidence, kind) || is_transient(evidence, kind) {
                Severity::Partial
            } else {
                Severity::Blocking
            }
        }
        Severity::Symptom if is_seen_by_operator(kind) && is_available(evidence, Reporter::Authentication) => {
            Severity::Warning
        }
        unchanged => unchanged,
    }
}

/// The authentication operator stays Available while one client, or one identity provider, fails.
fn is_seen_by_operator(kind: &SignKind) -> bool {
    kind.reporter != Reporter::Client && !kind.is_at_login && kind.cause != Cause::OperatorConfig
}

/// Portcullis's operator has already weighed its own findings. Doctor keeps that result, so that it agrees with `wait`.
fn is_portcullis_verdict(evidence: &Evidence, kind: &SignKind) -> bool {
    let reports_a_fault = matches!(evidence.portcullis_state, Some(LoginState::Down(_) | LoginState::Degraded(_)));
    reports_a_fault && kind.reporter == Reporter::Authentication && kind.origin.is_status()
}

/// Whether an operator is Available although it would not be if this fault blocked login.
fn is_contradicted(evidence: &Evidence, kind: &SignKind) -> bool {
    let responsible = kind.cause.reported_by();
    let login_is_available = is_available(evidence, Reporter::Authentication);
    if responsible == Reporter::Authentication {
        let is_first_hand = matches!(kind.reporter, Reporter::Authentication | Reporter::Unknown);
        login_is_available && !is_first_hand && is_seen_by_operator(kind)
    } else {
        match kind.reporter {
            Reporter::Client => false,
            Reporter::Authentication => is_available(evidence, responsible),
            _ => is_available(evidence, responsible) || login_is_available,
        }
    }
}

/// A fault that the authentication operator mentions without being Degraded usually goes away by itself.
fn is_transient(evidence: &Evidence, kind: &SignKind) -> bool {
    kind.reporter == Reporter::Authentication
        && kind.origin.is_status()
        && !kind.cause.needs_a_person()
        && evidence.latest_status(Reporter::Authentication).is_some_and(|status| status.is_healthy())
}

fn is_available(evidence: &Evidence, operator: Reporter) -> bool {
    evidence.latest_status(operator).is_some_and(|status| status.is_available == Some(true))
}
