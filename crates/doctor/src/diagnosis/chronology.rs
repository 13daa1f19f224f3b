//! Puts the evidence in order of time. Later evidence overrules earlier evidence, and so clears signs that have ended.
//!
//! Only times and the kind of text give that order. The file and the line that something stands in never do.

use crate::cause::Cause;
use crate::evidence::{ConditionType, Covers, Evidence, Occurrences, OperatorStatus, SignKind};
use crate::program::Program;
use crate::reporter::Reporter;
use crate::severity::Severity;
use crate::source::{Origin, Source};
use crate::time::format_duration;
use jiff::{SignedDuration, Timestamp};

/// Controllers retry every few minutes, so a fault that lasts is logged again well within this time.
const MAX_SILENCE: SignedDuration = SignedDuration::from_mins(30);
/// An error has ended if its log still repeats a different error this much later.
const SUPERSEDED_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// An event is written a moment after the status that it describes, so times this close count as the same.
const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(1);

impl Evidence {
    /// Returns the latest that is known of each of an operator's two conditions. Where two statuses disagree and their
    /// order is unknown, the worse counts.
    pub(super) fn latest_status(&self, reporter: Reporter) -> Option<OperatorStatus> {
        let latest_of = |condition| {
            let has_condition =
                |status: &&OperatorStatus| [Covers::Both, Covers::Only(condition)].contains(&status.covers);
            let statuses = self.statuses.values().filter(|status| status.source().reporter == reporter);
            statuses.filter(has_condition).max_by_key(|status| (self.moment_of(status.source()), status.badness()))
        };
        let available = latest_of(ConditionType::Available);
        let degraded = latest_of(ConditionType::Degraded);
        let later = available
            .into_iter()
            .chain(degraded)
            .max_by_key(|status| (self.moment_of(status.source()), status.badness()))?;
        Some(OperatorStatus {
            is_available: available.and_then(|status| status.is_available),
            is_degraded: degraded.and_then(|status| status.is_degraded),
            ..later.clone()
        })
    }

    /// Returns the words for the report on how we know that these signs have ended, or `None` if they have not.
    pub(super) fn why_cleared(&self, kind: &SignKind, occurrences: &Occurrences) -> Option<String> {
        let latest = &occurrences.latest;
        if let Some(recovery) = self.recovery_after(kind.cause, latest).or_else(|| self.event_that_ends(kind, latest)) {
            return Some(format!("{} shows it to have ended", recovery.location()));
        }
        let operators = [kind.reporter, kind.cause.reported_by()].into_iter();
        let mut operators = operators.filter(|&operator| would_report(operator, kind));
        // A table hides the messages of an operator that is not Degraded, and a provider's fault can be among them.
        let needs_messages = kind.is_at_login;
        if let Some(status) = operators.find_map(|operator| self.status_after(operator, latest, needs_messages)) {
            return Some(format!("the later status at {} does not show it", status.location()));
        }
        if kind.is_at_login {
            return None;
        }
        if let Some(later) = self.superseded_by(kind, latest) {
            return Some(format!("{} shows the cluster to have got past it", later.location()));
        }
        let silence = self.long_silence_after(kind, latest)?;
        Some(format!("it was not seen in the last {} of the input", format_duration(silence)))
    }

    /// Whether an error that no rule knows may still last.
    pub(super) fn is_recent(&self, program: Program, latest: &Source) -> bool {
        if latest.is_status() {
            return self.status_after(latest.reporter, latest, false).is_none();
        }
        let longest_silence = if program.retries() { SUPERSEDED_AFTER } else { MAX_SILENCE };
        latest.time.is_none_or(|time| self.times.age_of(time) <= longest_silence)
    }

    /// Returns how long the input goes on without this sign, if a fault that lasted would have been logged again.
    pub(super) fn long_silence_after(&self, kind: &SignKind, latest: &Source) -> Option<SignedDuration> {
        let silence = self.times.age_of(latest.time?);
        if latest.is_status() || silence <= MAX_SILENCE {
            return None;
        }
        let has_later_status = self.statuses.values().any(|status| self.is_later(status.source(), latest));
        let has_later_sign =
            self.signs.values().any(|other| other.latest.time.is_some() && self.is_later(&other.latest, latest));
        let log_goes_on = self.last_log_lines.iter().any(|(&(reporter, _), &time)| {
            [kind.reporter, Reporter::Unknown].contains(&reporter) && silence - self.times.age_of(time) > MAX_SILENCE
        });
        // With nothing newer to go by, an old line is still the best evidence that there is.
        (has_later_status || has_later_sign || log_goes_on).then_some(silence)
    }

    fn recovery_after(&self, cause: Cause, latest: &Source) -> Option<&Source> {
        let mut recoveries = self.recoveries.iter().filter(|((recovered, _), _)| *recovered == cause);
        recoveries.find_map(|(_, recovery)| self.is_later(recovery, latest).then_some(recovery))
    }

    /// Finds an operator's last event, if its events once showed the cause and none of its conditions still does.
    fn event_that_ends(&self, kind: &SignKind, latest: &Source) -> Option<&Source> {
        let in_events =
            self.signs.keys().filter(|other| other.cause == kind.cause && other.origin == Origin::StatusChange);
        in_events.filter(|other| would_report(other.reporter, kind)).find_map(|other| {
            let changes = self.last_changes.values().filter(|change| change.source.reporter == other.reporter);
            let last = changes.clone().map(|change| &change.source).max_by_key(|source| self.moment_of(source))?;
            // An event quotes the old message too, so the last sign can be in the very event that ends it.
            let is_not_earlier = kind.origin == Origin::StatusChange || self.is_later(last, latest);
            (is_not_earlier && changes.clone().all(|change| !change.causes.contains(&kind.cause))).then_some(last)
        })
    }

    /// Finds a status of `operator` that is later than a message, and would have that message if it had lasted.
    fn status_after(&self, operator: Reporter, latest: &Source, needs_messages: bool) -> Option<Source> {
        let statuses = self.statuses.values().filter(|status| status.source().reporter == operator);
        let with_messages = statuses.filter(|status| status.is_complete).map(|status| status.source().clone());
        let is_all_well = |status: &OperatorStatus| status.is_healthy() && status.is_degraded.is_some();
        let healthy = self.latest_status(operator).filter(|status| !needs_messages && is_all_well(status));
        with_messages.chain(healthy.map(|status| status.quote.source)).find(|source| {
            // A paste often goes on with errors from after the install. So an "Install complete" without a time clears
            // only statuses, such as the installer's own.
            let can_clear = source.origin != Origin::InstallComplete || source.time.is_some() || latest.is_status();
            can_clear && self.is_later(source, latest)
        })
    }

    /// Finds later evidence that the cluster could not have produced while this logged error lasted.
    fn superseded_by(&self, kind: &SignKind, latest: &Source) -> Option<&Source> {
        if latest.is_status() {
            return None;
        }
        // Any status must have been served by the API server, and the installer's first attempts always fail.
        if matches!(kind.cause, Cause::ApiServer | Cause::ApiDns) && kind.reporter == Reporter::Unknown {
            let recoveries = self.recoveries.iter().filter(|((cause, _), _)| *cause == Cause::ApiServer);
            let mut served =
                self.statuses.values().map(OperatorStatus::source).chain(recoveries.map(|(_, source)| source));
            if let Some(source) = served.find(|source| latest.time.is_none() || self.is_later(source, latest)) {
                return Some(source);
            }
        }
        let (_, later) = self.signs.iter().find(|(other_kind, other)| {
            let is_another_outage = other_kind.severity == Severity::Blocking && other_kind.cause != kind.cause;
            let is_repeated = other.latest.time.is_some() && other.first < other.latest.time;
            is_another_outage
                && other_kind.reporter == kind.reporter
                && is_repeated
                && self.interval(latest, &other.latest) > SUPERSEDED_AFTER
        })?;
        Some(&later.latest)
    }

    /// A status without a time is later than anything that has one. Any other message without a time could be from any
    /// moment, so nothing is later than it.
    fn is_later(&self, source: &Source, other: &Source) -> bool {
        match (source.time, other.time) {
            (Some(_), Some(_)) => self.interval(other, source) > SAME_MOMENT,
            (None, Some(_)) => source.is_status(),
            (Some(_), None) => false,
            (None, None) => other.is_status() && source.origin > other.origin,
        }
    }

    fn interval(&self, from: &Source, to: &Source) -> SignedDuration {
        self.time_of(to).duration_since(self.time_of(from))
    }

    fn moment_of(&self, source: &Source) -> (Timestamp, Origin) {
        (self.time_of(source), source.origin)
    }

    fn time_of(&self, source: &Source) -> Timestamp {
        source.time.map_or(Timestamp::MAX, |time| self.times.resolve(time))
    }
}

/// Whether this operator's status shows a fault of this kind for as long as it lasts.
fn would_report(operator: Reporter, kind: &SignKind) -> bool {
    match kind.reporter {
        Reporter::Authentication => operator == Reporter::Authentication,
        // No operator knows what a client sees, or what happens during a login.
        Reporter::Client => false,
        _ if kind.is_at_login => false,
        reporter => operator == reporter || operator == kind.cause.reported_by(),
    }
}
