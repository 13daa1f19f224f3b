//! A sign is a message or a field that points to a cause.

use super::{ConditionType, Evidence};
use crate::cause::Cause;
use crate::program::Program;
use crate::quote::Quote;
use crate::reporter::Reporter;
use crate::rules::Rule;
use crate::severity::Severity;
use crate::source::{Origin, Source};
use crate::time::{InputTime, TimeForm};
use crate::values::Values;
use portcullis_health::remedy::Step;
use std::cmp::Reverse;

const MAX_SAMPLES_PER_KIND: usize = 3;

/// What makes something a sign. Those that say the most about the remedy come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Basis {
    /// Portcullis's operator gives its reason in this condition.
    Finding(ConditionType),
    Rule(&'static Rule),
    /// The state of an object, or the outcome of a probe.
    State,
}

/// Signs that agree in all of this are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SignKind {
    pub cause: Cause,
    pub severity: Severity,
    pub basis: Basis,
    pub reporter: Reporter,
    pub origin: Origin,
    /// The fault shows only when somebody logs in. So no operator sees it, and silence does not show it to be over.
    pub is_at_login: bool,
    /// Times of different forms cannot be compared until all the input has been read.
    time_form: Option<TimeForm>,
}

impl SignKind {
    pub fn new(cause: Cause, severity: Severity, basis: Basis, source: &Source) -> Self {
        let Source { reporter, origin, .. } = *source;
        let is_at_login = cause.shows_only_at_login();
        Self { cause, severity, basis, reporter, origin, is_at_login, time_form: source.time_form() }
    }

    pub fn rule(&self) -> Option<&'static Rule> {
        if let Basis::Rule(rule) = self.basis { Some(rule) } else { None }
    }
}

/// One of the messages that a kind of sign was found in, with what its remedy needs.
#[derive(Clone, Debug)]
pub(crate) struct Sample {
    pub quote: Quote,
    pub values: Values,
    /// Only a finding of Portcullis's operator brings its own steps.
    pub remedy: Vec<Step>,
}

impl Sample {
    pub fn new(quote: Quote, values: Values) -> Self {
        Self { quote, values, remedy: Vec::new() }
    }

    /// The latest comes first. Ties go by the text, which stays the same however the input is split into files.
    fn sort_key(&self) -> impl Ord + '_ {
        (Reverse(self.quote.source.time), &self.quote.text, &self.values, self.quote.source.sort_key())
    }
}

/// A summary of all the signs of one kind.
#[derive(Clone, Debug)]
pub(crate) struct Occurrences {
    pub first: Option<InputTime>,
    pub latest: Source,
    /// A few different messages, with the latest first.
    pub samples: Vec<Sample>,
}

impl Occurrences {
    pub fn empty(source: &Source) -> Self {
        Self { first: None, latest: source.clone(), samples: Vec::new() }
    }

    /// Redacting is slow, so `sample` is not called unless its result may be kept.
    pub fn add(&mut self, source: &Source, sample: impl FnOnce() -> Sample) {
        if let Some(began) = source.since.or(source.time)
            && self.first.is_none_or(|first| began < first)
        {
            self.first = Some(began);
        }
        if source.sort_key() > self.latest.sort_key() {
            self.latest = source.clone();
        }
        let oldest_kept = self.samples.get(MAX_SAMPLES_PER_KIND - 1);
        if oldest_kept.is_some_and(|oldest| source.time < oldest.quote.source.time) {
            return;
        }
        let new = sample();
        match self.samples.iter_mut().find(|known| known.quote.repeats(&new.quote)) {
            Some(known) if new.sort_key() < known.sort_key() => *known = new,
            Some(_) => {}
            None => self.samples.push(new),
        }
        self.samples.sort_by(|one, other| one.sort_key().cmp(&other.sort_key()));
        self.samples.truncate(MAX_SAMPLES_PER_KIND);
    }
}

impl Evidence {
    /// Records a sign in the state of an object, or in the outcome of a probe.
    pub(crate) fn add_sign(&mut self, cause: Cause, severity: Severity, source: &Source, text: &str) {
        self.add_sign_about(cause, severity, source, text, &[]);
    }

    /// The same as [`Self::add_sign`], with values for the remedy, such as the name of a node.
    pub(crate) fn add_sign_about(
        &mut self,
        cause: Cause,
        severity: Severity,
        source: &Source,
        text: &str,
        values: &[(&'static str, &str)],
    ) {
        let sample = || Sample::new(Quote::new(source, text), Values::found_in(text, values.iter().copied()));
        self.add_sample(SignKind::new(cause, severity, Basis::State, source), source, sample);
    }

    pub(crate) fn add_sample(&mut self, kind: SignKind, source: &Source, sample: impl FnOnce() -> Sample) {
        self.match_count += 1;
        self.signs.entry(kind).or_insert_with(|| Occurrences::empty(source)).add(source, sample);
    }

    pub(crate) fn add_unrecognised(&mut self, program: Program, source: &Source, text: &str) {
        let key = (program, source.origin, source.time_form());
        let occurrences = self.unrecognised.entry(key).or_insert_with(|| Occurrences::empty(source));
        occurrences.add(source, || Sample::new(Quote::new(source, text), Values::default()));
    }
}
