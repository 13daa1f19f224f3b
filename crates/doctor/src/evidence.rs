//! What the input has shown so far. Repeats are folded together, so its size does not grow with the input's.

use crate::cause::Cause;
use crate::report::{plain, redact};
use crate::time::{Horizon, When};
use portcullis_health::LoginState;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const QUOTES_KEPT: usize = 3;
const MAX_NOTES: usize = 20;
const MAX_QUOTE_CHARACTERS: usize = 480;
const EXCERPT_CHARACTERS: usize = 140;
/// How much of a long line is quoted from before the words that matter.
const LEAD_IN: usize = 200;

/// How much one sign says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// Worth a warning, and never the cause.
    Aside,
    /// Login is down, and this is the cause only if nothing else is.
    Symptom,
    /// A fault that does not block login by itself, but can explain an outage.
    Partial,
    /// Partial if another of its kind is known to be well, and otherwise blocking.
    OneOfSeveral,
    Blocking,
}

/// Who speaks, or is spoken of: a cluster operator, or something like one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Party {
    Authentication,
    Console,
    Ingress,
    Etcd,
    KubeApiServer,
    OpenShiftApiServer,
    Network,
    Dns,
    Nodes,
    /// The operators that create nodes and approve them.
    Machines,
    /// The OAuth server's own log, which tells what no operator sees.
    OAuthServer,
    /// Whoever is trying to log in, or doctor's own probes.
    Client,
    /// An operator that login does not depend on.
    Bystander,
    Unknown,
}

impl Party {
    pub fn of_operator(name: &str) -> Self {
        match name {
            "authentication" => Self::Authentication,
            "console" => Self::Console,
            "ingress" => Self::Ingress,
            "etcd" => Self::Etcd,
            "kube-apiserver" => Self::KubeApiServer,
            "openshift-apiserver" => Self::OpenShiftApiServer,
            "network" => Self::Network,
            "dns" => Self::Dns,
            "machine-approver" | "machine-api" => Self::Machines,
            _ => Self::Bystander,
        }
    }

    pub fn of_namespace(namespace: &str) -> Self {
        match namespace.strip_prefix("openshift-").unwrap_or_default() {
            "authentication" => Self::OAuthServer,
            "oauth-apiserver" => Self::Authentication,
            "apiserver" | "apiserver-operator" => Self::OpenShiftApiServer,
            "sdn" | "ovn-kubernetes" => Self::Network,
            "cluster-machine-approver" => Self::Machines,
            other => Self::of_operator(other.trim_end_matches("-operator")),
        }
    }
}

/// Where something was said, by whom, and when.
#[derive(Clone, Debug)]
pub(crate) struct Voice {
    pub file: Arc<str>,
    /// 0 for a source without lines.
    pub line: usize,
    /// Counts the excerpts in a paste, which blank lines and prompts set apart.
    pub excerpt: usize,
    pub party: Party,
    /// `None` for what was so when the input was captured.
    pub time: Option<When>,
    /// Since when it has been so.
    pub since: Option<When>,
    /// It is a status, which holds until another replaces it, and not a line that a lasting fault would repeat.
    pub is_status: bool,
}

impl Voice {
    pub fn new(file: Arc<str>, party: Party) -> Self {
        Self { file, line: 0, excerpt: 0, party, time: None, since: None, is_status: false }
    }

    pub fn source(&self) -> String {
        let file = plain(&self.file);
        if self.line == 0 { file } else { format!("{file}:{}", self.line) }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Quote {
    pub voice: Voice,
    /// Without secrets or control characters.
    pub text: String,
    focus: usize,
}

impl Quote {
    /// The part of `text` around byte `focus`.
    pub fn new(voice: &Voice, text: &str, focus: usize) -> Self {
        // Redacted whole, so that the cut cannot part a secret from the words that mark it.
        let clean = redact(text.trim());
        let focus = if focus == 0 { 0 } else { redact(text.get(..focus).unwrap_or_default()).len() };
        let start = if clean.len() > MAX_QUOTE_CHARACTERS {
            clean.floor_char_boundary(focus.saturating_sub(LEAD_IN))
        } else {
            0
        };
        Self {
            voice: voice.clone(),
            text: part(&clean, start, MAX_QUOTE_CHARACTERS),
            focus: focus.saturating_sub(start),
        }
    }

    /// For a list, where each entry has a line.
    pub fn excerpt(&self) -> String {
        let start =
            if self.text.len() > EXCERPT_CHARACTERS { self.focus.saturating_sub(EXCERPT_CHARACTERS / 2) } else { 0 };
        part(&self.text, self.text.floor_char_boundary(start), EXCERPT_CHARACTERS)
    }
}

fn part(text: &str, start: usize, most_characters: usize) -> String {
    let mut rest = text.get(start..).unwrap_or_default().chars();
    let mut part: String = (start > 0).then_some('…').into_iter().chain(rest.by_ref().take(most_characters)).collect();
    part.extend(rest.next().map(|_| '…'));
    part
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Kind {
    pub cause: Cause,
    pub weight: Weight,
    pub party: Party,
    pub is_status: bool,
    /// Times on different clocks cannot be compared until all input is read.
    clock: Option<u8>,
}

/// All signs of one kind.
#[derive(Clone, Debug)]
pub(crate) struct Sighting {
    pub first: Option<When>,
    pub latest: Voice,
    pub quotes: Vec<Quote>,
}

/// What a party said of itself at one moment.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub quote: Quote,
    pub is_available: Option<bool>,
    pub is_degraded: Option<bool>,
    /// Its messages are all there, so what they do not mention is over.
    pub is_whole: bool,
}

impl Report {
    /// This says that all is not well, and `other`, which is from another file and no later, says that it is.
    pub fn contradicts(&self, other: &Self) -> bool {
        let (mine, theirs) = (&self.quote.voice, &other.quote.voice);
        (self.is_available == Some(false) || self.is_degraded == Some(true))
            && other.is_healthy()
            && mine.time == theirs.time
            && mine.file != theirs.file
    }

    pub fn is_healthy(&self) -> bool {
        self.is_available == Some(true) && self.is_degraded != Some(true)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub(crate) sightings: BTreeMap<Kind, Sighting>,
    /// The latest of each party, on each clock.
    pub(crate) reports: BTreeMap<(Party, Option<u8>, bool), Report>,
    /// The latest word, on each clock, that a cause has ended.
    pub(crate) endings: BTreeMap<(Cause, Option<u8>), Quote>,
    /// The latest word that something is being rolled out, and that waiting for it has been given up.
    pub(crate) rollout: Option<Quote>,
    pub(crate) given_up: Option<Quote>,
    /// A login that failed on the server's side, for no stated reason.
    pub(crate) failed_login: Option<Quote>,
    pub(crate) horizon: Horizon,
    /// The last timed line of each party's latest log.
    pub(crate) ends_of_logs: BTreeMap<Party, Voice>,
    pub(crate) has_a_well_member: BTreeSet<Cause>,
    /// The causes in the last status that an event gave, by party and by whether it was of Available or Degraded.
    pub(crate) last_said: BTreeMap<(Party, bool, bool), Vec<Cause>>,
    pub(crate) signs_seen: u64,
    /// What could not be read.
    pub(crate) notes: Vec<String>,
    pub(crate) notes_left_out: usize,
    pub(crate) is_portcullis: bool,
    /// What `wait` and the console would make of Portcullis's status, if the input has that.
    pub(crate) own_state: Option<LoginState>,
}

impl Evidence {
    pub(crate) fn sight(&mut self, cause: Cause, weight: Weight, voice: &Voice, text: &str, focus: usize) {
        let kind =
            Kind { cause, weight, party: voice.party, is_status: voice.is_status, clock: voice.time.map(When::clock) };
        self.signs_seen += 1;
        let began = voice.since.or(voice.time);
        let sighting = self.sightings.entry(kind).or_insert_with(|| Sighting {
            first: began,
            latest: voice.clone(),
            quotes: Vec::new(),
        });
        sighting.first = sighting.first.into_iter().chain(began).min();
        let is_later = voice.time > sighting.latest.time;
        if voice.time >= sighting.latest.time {
            sighting.latest = voice.clone();
        }
        if is_later || sighting.quotes.len() < QUOTES_KEPT {
            let quote = Quote::new(voice, text, focus);
            let gist = |quote: &Quote| quote.text.replace(|character: char| character.is_ascii_digit(), "");
            let repeated = sighting.quotes.iter().position(|earlier| gist(earlier) == gist(&quote));
            if is_later {
                repeated.map(|position| sighting.quotes.remove(position));
                sighting.quotes.insert(0, quote);
                sighting.quotes.truncate(QUOTES_KEPT);
            } else if repeated.is_none() {
                sighting.quotes.push(quote);
            }
        }
    }

    pub(crate) fn report(&mut self, report: Report) {
        let voice = &report.quote.voice;
        let key = (voice.party, voice.time.map(When::clock), report.is_whole);
        if self
            .reports
            .get(&key)
            .is_none_or(|earlier| earlier.quote.voice.time <= voice.time && !earlier.contradicts(&report))
        {
            self.reports.insert(key, report);
        }
    }

    /// The installer and events give one condition at a time.
    pub(crate) fn report_in_part(&mut self, mut report: Report) {
        let voice = &report.quote.voice;
        if let Some(earlier) = self.reports.get(&(voice.party, voice.time.map(When::clock), false)) {
            report.is_available = report.is_available.or(earlier.is_available);
            report.is_degraded = report.is_degraded.or(earlier.is_degraded);
        }
        self.report(report);
    }

    pub(crate) fn end(&mut self, cause: Cause, voice: &Voice, text: &str) {
        let key = (cause, voice.time.map(When::clock));
        if self.endings.get(&key).is_none_or(|earlier| earlier.voice.time <= voice.time) {
            self.endings.insert(key, Quote::new(voice, text, 0));
        }
    }

    pub fn note(&mut self, text: &str) {
        let text = redact(text).chars().take(MAX_QUOTE_CHARACTERS).collect();
        if self.notes.len() == MAX_NOTES {
            self.notes_left_out += 1;
        } else if !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }
}
