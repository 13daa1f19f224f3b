//! Puts the evidence in order of time. Later evidence overrules earlier evidence, and so clears signs that have ended.

use crate::cause::Cause;
use crate::evidence::{Evidence, Occurrences, OperatorStatus, SignKind};
use crate::reporter::Reporter;
use crate::severity::Severity;
use crate::source::Source;
use crate::time::format_duration;
use jiff::{SignedDuration, Timestamp};

/// Controllers retry every few minutes, so a fault that lasts is logged again well within this time.
const MAX_SILENCE: SignedDuration = SignedDuration::from_mins(30);
/// An error has ended if its log still repeats a different error this much later.
const SUPERSEDED_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// An event is written a moment after the status that it describes, so times this close count as the same.
const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(1);

impl Evidence {
    /// Returns an operator's latest status. If two files disagree and their order is unknown, the worse status counts.
    pub(super) fn latest_status(&self, reporter: Reporter) -> Option<&OperatorStatus> {
        let mut statuses = self.statuses.values().filter(|status| status.source().reporter == reporter);
        let latest = statuses.clone().max_by_key(|status| {
            let source = status.source();
            (self.time_of(source), status.is_available.is_some(), source.line)
        })?;
        let worse = statuses.find(|status| status.contradicts(latest));
        Some(worse.unwrap_or(latest))
    }

    /// Returns the words for the report on how we know that these signs have ended, or `None` if they have not.
    pub(super) fn why_cleared(&self, kind: &SignKind, occurrences: &Occurrences) -> Option<String> {
        let latest = &occurrences.latest;
        if let Some(recovery) = self.recovery_after(kind.cause, latest) {
            return Some(format!("{} shows it to have ended", recovery.location()));
        }
        if let Some(status) = self.statuses.values().find(|status| self.status_clears(status, kind, latest)) {
            return Some(format!("the later status at {} does not show it", status.source().location()));
        }
        // A provider is used only when somebody logs in, so the absence of errors does not show that it works.
        if kind.cause == Cause::IdentityProvider {
            return None;
        }
        if let Some(later) = self.superseded_by(kind, latest) {
            return Some(format!("{} shows the cluster to have got past it", later.location()));
        }
        let silence = self.long_silence_after(kind, latest)?;
        Some(format!("it was not seen in the last {} of the input", format_duration(silence)))
    }

    /// Returns how long the input goes on without this sign, if a fault that lasted would have been logged again.
    pub(super) fn long_silence_after(&self, kind: &SignKind, latest: &Source) -> Option<SignedDuration> {
        let silence = self.times.captured_at().duration_since(self.time_of(latest));
        if latest.is_status || silence <= MAX_SILENCE {
            return None;
        }
        let has_later_status = self.statuses.values().any(|status| self.is_later(status.source(), latest));
        let has_later_sign =
            self.signs.values().any(|other| other.latest.time.is_some() && self.is_later(&other.latest, latest));
        let log_goes_on = self
            .last_log_lines
            .get(&kind.reporter)
            .is_some_and(|last_line| last_line.file == latest.file && self.interval(latest, last_line) > MAX_SILENCE);
        // With nothing newer to go by, an old line is still the best evidence that there is.
        (has_later_status || has_later_sign || log_goes_on).then_some(silence)
    }

    fn recovery_after(&self, cause: Cause, latest: &Source) -> Option<&Source> {
        let (_, recovery) = self.recoveries.iter().find(|((recovered, _), recovery)| {
            // An event quotes the old message and the new one, so the last sign and its recovery can share a line.
            let is_same_line = recovery.time == latest.time && recovery.line == latest.line;
            *recovered == cause && (is_same_line || self.is_later(recovery, latest))
        })?;
        Some(recovery)
    }

    /// Whether `status` is later than the last sign, and would show the fault if it had lasted.
    fn status_clears(&self, status: &OperatorStatus, kind: &SignKind, latest: &Source) -> bool {
        // A table hides the messages of an operator that is not Degraded, and a provider's fault can be among them.
        let rules_out_the_fault =
            status.is_healthy() && status.is_degraded.is_some() && kind.cause != Cause::IdentityProvider;
        // The order of lines in a paste is weak evidence, so only a healthy status clears a sign that has no time.
        let is_order_convincing = latest.time.is_some() || status.is_healthy();
        would_report(status.source().reporter, kind)
            && (status.is_complete || rules_out_the_fault)
            && self.is_later(status.source(), latest)
            && is_order_convincing
    }

    /// Finds later evidence that the cluster could not have produced while this logged error lasted.
    fn superseded_by(&self, kind: &SignKind, latest: &Source) -> Option<&Source> {
        if kind.is_status {
            return None;
        }
        // Any later status must have been served by the API server.
        if kind.cause == Cause::ApiServer && kind.reporter == Reporter::Unknown {
            let mut sources = self.statuses.values().map(OperatorStatus::source);
            if let Some(served) = sources.find(|source| self.is_later(source, latest)) {
                return Some(served);
            }
        }
        for (other_kind, other) in &self.signs {
            let is_another_outage = other_kind.severity == Severity::Blocking && other_kind.cause != kind.cause;
            let is_same_log = other.latest.file == latest.file && other.latest.excerpt == latest.excerpt;
            let is_repeated = other.latest.time.is_some() && other.first < other.latest.time;
            if is_another_outage
                && is_same_log
                && is_repeated
                && self.interval(latest, &other.latest) > SUPERSEDED_AFTER
            {
                return Some(&other.latest);
            }
        }
        None
    }

    /// A status without a time describes the present, so it is later than anything that has a time. Other messages
    /// without a time can be ordered only by their lines in one file.
    fn is_later(&self, source: &Source, other: &Source) -> bool {
        if source.time.is_some() || (source.is_status && other.time.is_some()) {
            self.interval(other, source) > SAME_MOMENT
        } else {
            source.file == other.file && source.line > other.line
        }
    }

    fn interval(&self, from: &Source, to: &Source) -> SignedDuration {
        self.time_of(to).duration_since(self.time_of(from))
    }

    fn time_of(&self, source: &Source) -> Timestamp {
        source.time.map_or(Timestamp::MAX, |time| self.times.resolve(time))
    }
}

/// Whether this operator's status shows a fault of this kind for as long as it lasts.
fn would_report(operator: Reporter, kind: &SignKind) -> bool {
    match (kind.reporter, kind.cause) {
        // No operator knows what a client sees, or what the OAuth server logs about a provider.
        (Reporter::Client, _) | (Reporter::OAuthServer, Cause::IdentityProvider) => false,
        (Reporter::Authentication, _) => operator == Reporter::Authentication,
        (reporter, cause) => operator == reporter || operator == cause.reported_by(),
    }
}
