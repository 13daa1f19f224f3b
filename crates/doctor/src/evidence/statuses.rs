//! What operators have said of themselves.

use super::Evidence;
use crate::cause::Cause;
use crate::quote::Quote;
use crate::reporter::Reporter;
use crate::source::{Origin, Source};
use crate::time::TimeForm;
use std::cmp::Ordering;
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ConditionType {
    Available,
    Degraded,
    Other,
}

impl ConditionType {
    pub fn of(name: &str) -> Self {
        match name {
            "Available" => Self::Available,
            "Degraded" => Self::Degraded,
            _ => Self::Other,
        }
    }
}

/// Which of Available and Degraded a status gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Covers {
    Both,
    /// The installer and events give one condition at a time.
    Only(ConditionType),
    /// An operator's own resource has only its controllers' conditions.
    Neither,
}

/// An operator's Available and Degraded conditions at one moment.
#[derive(Clone, Debug)]
pub(crate) struct OperatorStatus {
    pub quote: Quote,
    pub covers: Covers,
    pub is_available: Option<bool>,
    pub is_degraded: Option<bool>,
    /// The input has all of the operator's messages, so a fault that they do not mention has ended.
    pub is_complete: bool,
    /// This is a row of a table, with a message from Portcullis's operator that cannot be classified without its
    /// reason.
    pub lacks_reason: bool,
}

impl OperatorStatus {
    pub fn new(quote: Quote, covers: Covers, is_available: Option<bool>, is_degraded: Option<bool>) -> Self {
        Self { quote, covers, is_available, is_degraded, is_complete: false, lacks_reason: false }
    }

    pub fn source(&self) -> &Source {
        &self.quote.source
    }

    pub fn is_healthy(&self) -> bool {
        self.is_available == Some(true) && self.is_degraded != Some(true)
    }

    /// Of two statuses for the same moment, the one with the greater key counts. That is the worse one.
    pub fn badness(&self) -> impl Ord + '_ {
        let is_down = self.is_available == Some(false);
        let is_unknown = (self.is_available.is_none(), self.is_degraded.is_none());
        (is_down, self.is_degraded == Some(true), is_unknown, self.lacks_reason, &self.quote.text)
    }

    fn key(&self) -> StatusKey {
        let Source { reporter, origin, .. } = *self.source();
        let time_form = self.source().time_form();
        StatusKey { reporter, origin, time_form, covers: self.covers, is_complete: self.is_complete }
    }

    fn sort_key(&self) -> impl Ord + '_ {
        (self.source().time, self.badness(), self.source().sort_key())
    }
}

/// A later status replaces an earlier one only if they agree in all of this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StatusKey {
    reporter: Reporter,
    origin: Origin,
    time_form: Option<TimeForm>,
    covers: Covers,
    is_complete: bool,
}

/// The latest event about a condition.
#[derive(Clone, Debug)]
pub(crate) struct LastChange {
    pub source: Source,
    /// The causes that the condition's new message shows.
    pub causes: BTreeSet<Cause>,
}

impl Evidence {
    pub(crate) fn add_status(&mut self, status: OperatorStatus) {
        if self.statuses.get(&status.key()).is_none_or(|known| known.sort_key() < status.sort_key()) {
            self.statuses.insert(status.key(), status);
        }
    }

    /// Events with the same time cannot be put in order, so a cause counts if any of them shows it.
    pub(crate) fn add_change(&mut self, condition: ConditionType, source: &Source, causes: Vec<Cause>) {
        let empty = || LastChange { source: source.clone(), causes: BTreeSet::new() };
        let last = self.last_changes.entry((source.reporter, condition, source.time_form())).or_insert_with(empty);
        match source.time.cmp(&last.source.time) {
            Ordering::Less => return,
            Ordering::Equal => last.causes.extend(causes),
            Ordering::Greater => last.causes = causes.into_iter().collect(),
        }
        if source.sort_key() > last.source.sort_key() {
            last.source = source.clone();
        }
    }
}
