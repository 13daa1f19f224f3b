//! Later evidence beats earlier: decides which signs are over.

use crate::cause::Cause;
use crate::evidence::{Evidence, Kind, Party, Report, Sighting, Voice, Weight};
use crate::time::span;
use jiff::{SignedDuration, Timestamp};

/// Controllers retry every few minutes, so a fault that lasts is logged again well within this.
const SILENCE: SignedDuration = SignedDuration::from_mins(30);
const MOVED_ON: SignedDuration = SignedDuration::from_mins(5);
/// An event is written a moment after the status that it tells of.
const JITTER: SignedDuration = SignedDuration::from_secs(1);

impl Evidence {
    fn time_of(&self, voice: &Voice) -> Timestamp {
        voice.time.map_or(Timestamp::MAX, |time| self.horizon.resolve(time))
    }

    /// A status without a time is of the present. Whatever else has none is ordered only by its place in one file.
    fn follows(&self, later: &Voice, earlier: &Voice) -> bool {
        match (later.time, earlier.time) {
            (None, time) if time.is_none() || !later.is_status => {
                later.file == earlier.file && later.line > earlier.line
            }
            _ => self.time_of(later).duration_since(self.time_of(earlier)) > JITTER,
        }
    }

    /// A party's latest word on whether it is available. Between files of unknown order, the worse word counts.
    pub(crate) fn state_of(&self, party: Party) -> Option<&Report> {
        let reports = || self.reports.values().filter(move |report| report.quote.voice.party == party);
        let latest = reports().max_by_key(|report| {
            (self.time_of(&report.quote.voice), report.is_available.is_some(), report.quote.voice.line)
        })?;
        reports().find(|report| report.contradicts(latest)).or(Some(latest))
    }

    /// What shows that these signs are over, if anything does.
    pub(crate) fn why_cleared(&self, kind: &Kind, sighting: &Sighting) -> Option<String> {
        let latest = &sighting.latest;
        let ending = self.endings.iter().find(|((cause, _), quote)| {
            // A status that drops a message says so in the very line that last quotes it.
            *cause == kind.cause
                && (self.follows(&quote.voice, latest)
                    || (quote.voice.time, quote.voice.line) == (latest.time, latest.line))
        });
        if let Some((_, quote)) = ending {
            return Some(format!("{} shows it to have ended", quote.voice.source()));
        }
        let witnesses = witnesses(kind);
        let is_silent_on_it = |report: &&Report| {
            // A table hides the messages of an operator that is not Degraded, and a provider's fault is among them.
            let is_telling = report.is_whole
                || (report.is_healthy() && report.is_degraded.is_some() && kind.cause != Cause::IdentityProvider);
            witnesses.contains(&report.quote.voice.party)
                && is_telling
                && self.follows(&report.quote.voice, latest)
                && (latest.time.is_some() || report.is_healthy())
        };
        if let Some(report) = self.reports.values().find(is_silent_on_it) {
            return Some(format!("the later status at {} does not show it", report.quote.voice.source()));
        }
        if let Some(later) = self.superseding(kind, latest) {
            return Some(format!("{} shows the cluster to have got past it", later.source()));
        }
        // A provider is tried only when somebody logs in, so silence does not show it to work.
        let silence = self.silence(kind, latest).filter(|_| kind.cause != Cause::IdentityProvider)?;
        Some(format!("it was not seen in the last {} of the input", span(silence)))
    }

    /// How long the input goes on without this sign, if that is too long for it to have lasted.
    pub(crate) fn silence(&self, kind: &Kind, latest: &Voice) -> Option<SignedDuration> {
        let silence = self.horizon.now().duration_since(self.time_of(latest));
        let log_goes_on =
            |end: &Voice| end.file == latest.file && self.time_of(end).duration_since(self.time_of(latest)) > SILENCE;
        // With nothing newer to go by, an old line is still the best evidence there is.
        let is_outdated = self.reports.values().any(|report| self.follows(&report.quote.voice, latest))
            || self.sightings.values().any(|other| other.latest.time.is_some() && self.follows(&other.latest, latest))
            || self.ends_of_logs.get(&kind.party).is_some_and(log_goes_on);
        (!latest.is_status && silence > SILENCE && is_outdated).then_some(silence)
    }

    /// A log that has moved on to another error, or a status that the API server must have served.
    fn superseding(&self, kind: &Kind, latest: &Voice) -> Option<&Voice> {
        let moves_on = |(other, sighting): &(&Kind, &Sighting)| {
            let later = &sighting.latest;
            other.weight == Weight::Blocking
                && other.cause != kind.cause
                && (&later.file, later.excerpt) == (&latest.file, latest.excerpt)
                && later.time.is_some()
                && sighting.first < later.time
                && self.time_of(later).duration_since(self.time_of(latest)) > MOVED_ON
        };
        let was_api_blip = kind.cause == Cause::ApiServer && kind.party == Party::Unknown;
        let served = self
            .reports
            .values()
            .map(|report| &report.quote.voice)
            .find(|later| was_api_blip && self.follows(later, latest));
        served
            .or(self.sightings.iter().find(moves_on).map(|(_, sighting)| &sighting.latest))
            .filter(|_| !kind.is_status && kind.cause != Cause::IdentityProvider)
    }
}

/// Who would still be saying so, if it were still so.
fn witnesses(kind: &Kind) -> Vec<Party> {
    match (kind.party, kind.cause) {
        (Party::Client, _) | (Party::OAuthServer, Cause::IdentityProvider) => Vec::new(),
        (Party::Authentication, _) => vec![Party::Authentication],
        (party, cause) => vec![cause.watcher(), party],
    }
}
