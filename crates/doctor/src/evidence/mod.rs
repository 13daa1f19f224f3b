//! What the input has shown so far.
//!
//! Repeated signs are merged, so the evidence does not grow with the input. Every merge keeps a maximum or a union, so
//! the evidence does not depend on the order in which the input is read either.

mod signs;
mod statuses;

pub(crate) use signs::{Basis, Occurrences, Sample, SignKind};
pub(crate) use statuses::{ConditionType, Covers, OperatorStatus};

use crate::cause::Cause;
use crate::platform::Platform;
use crate::program::Program;
use crate::quote::MAX_QUOTE_CHARACTERS;
use crate::redaction::redact;
use crate::reporter::Reporter;
use crate::rules::Rule;
use crate::source::{Origin, Source};
use crate::time::{InputTime, LatestTimes, TimeForm};
use portcullis_health::LoginState;
use statuses::{LastChange, StatusKey};
use std::collections::{BTreeMap, BTreeSet};

const MAX_NOTES_SHOWN: usize = 20;
/// The notes that are not shown are kept too, so that one which is repeated is counted once.
const MAX_NOTES_KEPT: usize = 1000;

/// Something that writes the time for as long as it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HeartbeatSource {
    ControlPlaneKubelet,
    /// Any controller that changes a condition or writes an event, which shows that the control plane was running.
    AnyController,
    OpenShiftOperator,
    PortcullisOperator,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub(crate) signs: BTreeMap<SignKind, Occurrences>,
    /// Counts every message that was understood, repeats too, so that a reader can tell whether a line held one.
    pub(crate) match_count: u64,
    /// Logins that failed, for a reason that the message does not give.
    pub(crate) failed_logins: BTreeMap<&'static Rule, Occurrences>,
    /// Errors that concern login and that no rule explains.
    pub(crate) unrecognised: BTreeMap<(Program, Origin, Option<TimeForm>), Occurrences>,
    /// The latest statuses of each operator.
    pub(crate) statuses: BTreeMap<StatusKey, OperatorStatus>,
    /// The latest event about each of an operator's conditions.
    pub(crate) last_changes: BTreeMap<(Reporter, ConditionType, Option<TimeForm>), LastChange>,
    /// The latest messages which say that a cause has ended.
    pub(crate) recoveries: BTreeMap<(Cause, Option<TimeForm>), Source>,
    /// The message about the youngest rollout that concerns login.
    pub(crate) rollout: Option<Source>,
    /// Where the installer says that it has stopped waiting.
    pub(crate) installer_gave_up: Option<Source>,
    pub(crate) times: LatestTimes,
    /// The latest line of each reporter's logs.
    pub(crate) last_log_lines: BTreeMap<(Reporter, TimeForm), InputTime>,
    pub(crate) heartbeats: BTreeMap<HeartbeatSource, InputTime>,
    /// The causes for which at least one node or pod is known to be healthy. See [`Severity::OneOfSeveral`].
    ///
    /// [`Severity::OneOfSeveral`]: crate::severity::Severity::OneOfSeveral
    pub(crate) has_healthy_instance: BTreeSet<Cause>,
    /// Warnings about the input itself, such as a file that could not be read.
    pub(crate) notes: BTreeSet<String>,
    pub(crate) platform: Platform,
    /// What `wait` and the console would make of Portcullis's status, if the input has that status.
    pub(crate) portcullis_state: Option<LoginState>,
    /// A hub's members, each with whether any status has said that it is disconnected.
    pub(crate) member_is_disconnected: BTreeMap<String, bool>,
}

impl Evidence {
    pub(crate) fn add_recovery(&mut self, cause: Cause, source: &Source) {
        let known = self.recoveries.entry((cause, source.time_form())).or_insert_with(|| source.clone());
        if known.sort_key() < source.sort_key() {
            *known = source.clone();
        }
    }

    /// Only the youngest rollout is kept, because that is the one that may still be under way.
    pub(crate) fn add_rollout(&mut self, source: &Source) {
        let describes_the_present = source.time.is_none();
        if describes_the_present && self.rollout.as_ref().is_none_or(|known| known.since < source.since) {
            self.rollout = Some(source.clone());
        }
    }

    pub(crate) fn add_installer_gave_up(&mut self, source: &Source) {
        if self.installer_gave_up.as_ref().is_none_or(|known| known.sort_key() < source.sort_key()) {
            self.installer_gave_up = Some(source.clone());
        }
    }

    pub(crate) fn add_log_line(&mut self, reporter: Reporter, time: InputTime) {
        self.times.include(time);
        let latest = self.last_log_lines.entry((reporter, time.form())).or_insert(time);
        *latest = time.max(*latest);
    }

    pub(crate) fn add_heartbeat(&mut self, source: HeartbeatSource, time: InputTime) {
        self.times.include(time);
        let latest = self.heartbeats.entry(source).or_insert(time);
        *latest = time.max(*latest);
    }

    /// If the input has Portcullis's status more than once, the worst counts.
    pub(crate) fn add_portcullis_state(&mut self, state: LoginState) {
        if self.portcullis_state.as_ref().is_none_or(|known| badness(known) < badness(&state)) {
            self.portcullis_state = Some(state);
        }
    }

    /// Adds a warning about the input to the report.
    pub fn note(&mut self, text: &str) {
        self.notes.insert(redact(text).chars().take(MAX_QUOTE_CHARACTERS).collect());
        if self.notes.len() > MAX_NOTES_KEPT {
            self.notes.pop_last();
        }
    }

    /// Returns the first notes, followed by a count of the others if there are any.
    pub(crate) fn notes_to_show(&self) -> Vec<String> {
        let mut shown: Vec<String> = self.notes.iter().take(MAX_NOTES_SHOWN).cloned().collect();
        let left_out = self.notes.len() - shown.len();
        if left_out > 0 {
            let prefix = if self.notes.len() == MAX_NOTES_KEPT { "At least " } else { "" };
            shown.push(format!("{prefix}{left_out} more things could not be read"));
        }
        shown
    }
}

fn badness(state: &LoginState) -> (u8, Option<&str>) {
    let rank = match state {
        LoginState::Available => 0,
        LoginState::StoodDown => 1,
        LoginState::Progressing(_) => 2,
        LoginState::Unknown(_) => 3,
        LoginState::Degraded(_) => 4,
        LoginState::Down(_) => 5,
    };
    (rank, state.cause().map(|cause| cause.message.as_str()))
}
