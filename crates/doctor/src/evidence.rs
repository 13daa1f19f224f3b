//! What the input has shown so far. Repeated signs are merged, so the evidence does not grow with the input.

use crate::cause::Cause;
use crate::quote::{MAX_QUOTE_CHARACTERS, Quote};
use crate::redaction::redact;
use crate::reporter::Reporter;
use crate::severity::Severity;
use crate::source::Source;
use crate::time::{InputTime, LatestTimes, TimeForm};
use portcullis_health::LoginState;
use std::collections::{BTreeMap, BTreeSet};

const MAX_QUOTES_PER_KIND: usize = 3;
const MAX_NOTES: usize = 20;

/// A sign is a message or a field that points to a cause. Signs that agree in all of this are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SignKind {
    pub cause: Cause,
    pub severity: Severity,
    pub reporter: Reporter,
    pub is_status: bool,
    /// Times of different forms cannot be compared until all the input has been read.
    time_form: Option<TimeForm>,
}

/// A summary of all the signs of one kind.
#[derive(Clone, Debug)]
pub(crate) struct Occurrences {
    pub first: Option<InputTime>,
    pub latest: Source,
    /// A few different messages, with the latest first.
    pub quotes: Vec<Quote>,
}

/// An operator's Available and Degraded conditions at one moment.
#[derive(Clone, Debug)]
pub(crate) struct OperatorStatus {
    pub quote: Quote,
    pub is_available: Option<bool>,
    pub is_degraded: Option<bool>,
    /// The input has all of the operator's messages, so a fault that they do not mention has ended.
    pub is_complete: bool,
    /// This is a row of a table, with a message from Portcullis's operator that cannot be classified without its
    /// reason.
    pub lacks_reason: bool,
}

impl OperatorStatus {
    pub fn source(&self) -> &Source {
        &self.quote.source
    }

    pub fn is_healthy(&self) -> bool {
        self.is_available == Some(true) && self.is_degraded != Some(true)
    }

    pub fn shows_a_fault(&self) -> bool {
        self.is_available == Some(false) || self.is_degraded == Some(true)
    }

    /// Whether this status shows a fault, while `other` is healthy, is from another file and has the same time.
    pub fn contradicts(&self, other: &Self) -> bool {
        self.shows_a_fault()
            && other.is_healthy()
            && self.source().time == other.source().time
            && self.source().file != other.source().file
    }

    fn key(&self) -> StatusKey {
        let source = self.source();
        StatusKey { reporter: source.reporter, time_form: source.time_form(), is_complete: self.is_complete }
    }
}

/// A later status replaces an earlier one only if they agree in all of this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StatusKey {
    reporter: Reporter,
    time_form: Option<TimeForm>,
    is_complete: bool,
}

/// Which of an operator's conditions an event is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ConditionType {
    Available,
    Degraded,
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub(crate) signs: BTreeMap<SignKind, Occurrences>,
    /// Counts repeats too, so that a reader can tell whether a line held a sign.
    pub(crate) sign_count: u64,
    /// The latest statuses of each operator.
    pub(crate) statuses: BTreeMap<StatusKey, OperatorStatus>,
    /// The latest messages which say that a cause has ended.
    pub(crate) recoveries: BTreeMap<(Cause, Option<TimeForm>), Source>,
    /// The message about the youngest rollout that concerns login.
    pub(crate) rollout: Option<Source>,
    /// Where the installer says that it has stopped waiting.
    pub(crate) installer_gave_up: Option<Source>,
    /// A login that failed on the server's side, for no stated reason.
    pub(crate) failed_login: Option<Quote>,
    pub(crate) times: LatestTimes,
    /// The last line that has a time, in each reporter's latest log.
    pub(crate) last_log_lines: BTreeMap<Reporter, Source>,
    /// The causes for which at least one node or pod is known to be healthy. See [`Severity::OneOfSeveral`].
    pub(crate) has_healthy_instance: BTreeSet<Cause>,
    /// The causes that each condition showed in the last event that quoted it.
    pub(crate) causes_in_last_event: BTreeMap<(Reporter, ConditionType), Vec<Cause>>,
    /// Warnings about the input itself, such as a file that could not be read.
    pub(crate) notes: Vec<String>,
    pub(crate) notes_left_out: usize,
    /// The cluster runs Portcullis, and not OpenShift's own login stack.
    pub(crate) is_portcullis: bool,
    /// What `wait` and the console would make of Portcullis's status, if the input has that status.
    pub(crate) portcullis_state: Option<LoginState>,
}

impl Evidence {
    pub(crate) fn add_sign(&mut self, cause: Cause, severity: Severity, source: &Source, text: &str) {
        self.add_sign_at(cause, severity, source, text, 0);
    }

    /// `match_start` is the byte in `text` around which a long message is quoted.
    pub(crate) fn add_sign_at(
        &mut self,
        cause: Cause,
        severity: Severity,
        source: &Source,
        text: &str,
        match_start: usize,
    ) {
        self.sign_count += 1;
        let kind = SignKind {
            cause,
            severity,
            reporter: source.reporter,
            is_status: source.is_status,
            time_form: source.time_form(),
        };
        let none_yet = || Occurrences { first: None, latest: source.clone(), quotes: Vec::new() };
        self.signs.entry(kind).or_insert_with(none_yet).add(source, text, match_start);
    }

    pub(crate) fn add_status(&mut self, status: OperatorStatus) {
        if let Some(known) = self.statuses.get(&status.key())
            && (known.source().time > status.source().time || known.contradicts(&status))
        {
            return;
        }
        self.statuses.insert(status.key(), status);
    }

    /// The installer and events give one condition at a time, so the other condition keeps its last value.
    pub(crate) fn update_status(&mut self, mut status: OperatorStatus) {
        if let Some(known) = self.statuses.get(&status.key()) {
            status.is_available = status.is_available.or(known.is_available);
            status.is_degraded = status.is_degraded.or(known.is_degraded);
        }
        self.add_status(status);
    }

    pub(crate) fn add_recovery(&mut self, cause: Cause, source: &Source) {
        let key = (cause, source.time_form());
        if self.recoveries.get(&key).is_none_or(|known| known.time <= source.time) {
            self.recoveries.insert(key, source.clone());
        }
    }

    /// Only the youngest rollout is kept, because that is the one that may still be under way.
    pub(crate) fn add_rollout(&mut self, source: &Source) {
        let describes_the_present = source.time.is_none();
        if describes_the_present && self.rollout.as_ref().is_none_or(|known| known.since < source.since) {
            self.rollout = Some(source.clone());
        }
    }

    /// Adds a warning about the input to the report.
    pub fn note(&mut self, text: &str) {
        let text = redact(text).chars().take(MAX_QUOTE_CHARACTERS).collect();
        if self.notes.len() == MAX_NOTES {
            self.notes_left_out += 1;
        } else if !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }
}

impl Occurrences {
    fn add(&mut self, source: &Source, text: &str, match_start: usize) {
        if let Some(began) = source.since.or(source.time)
            && self.first.is_none_or(|first| began < first)
        {
            self.first = Some(began);
        }
        let is_later = source.time > self.latest.time;
        if source.time >= self.latest.time {
            self.latest = source.clone();
        }
        // Redacting is slow, so no quote is made unless it may be kept.
        if !is_later && self.quotes.len() >= MAX_QUOTES_PER_KIND {
            return;
        }
        let quote = Quote::around(source, text, match_start);
        if is_later {
            self.quotes.retain(|earlier| !earlier.repeats(&quote));
            self.quotes.insert(0, quote);
            self.quotes.truncate(MAX_QUOTES_PER_KIND);
        } else if !self.quotes.iter().any(|known| known.repeats(&quote)) {
            self.quotes.push(quote);
        }
    }
}
