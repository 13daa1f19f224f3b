//! Reads the lines that are not part of a document: logs, installer output, events, tables, prompts and bare messages.

use super::attribution::{attribute, is_error, is_unrelated_command, program_of_error, reporter_of_command};
use super::tables;
use super::typed_names::without_typed_messages;
use super::wrapping::{PendingError, UnmatchedLines};
use crate::evidence::{Covers, Evidence, OperatorStatus};
use crate::pattern::{groups, pattern, split_before, start_of};
use crate::program::Program;
use crate::quote::Quote;
use crate::read::escapes::unescape;
use crate::read::objects;
use crate::reporter::Reporter;
use crate::rules;
use crate::source::{Origin, Source};
use crate::time::{InputTime, TIME_PREFIX_BYTES};
use serde_json::Value;

pub(super) struct PlainTextReader {
    /// Its reporter is known only for a log in a dump or a cluster.
    source: Source,
    /// What is known of the output that is being read.
    output: Output,
    /// The start of the last line that had a time, up to its seconds. A log has many lines in each second.
    last_clock: String,
    /// An error that the next line may go on with, and the name of the object in whose description it stands.
    pending_error: Option<(PendingError, String)>,
    unmatched_lines: UnmatchedLines,
}

/// What a pasted command implies about the lines that follow it, up to a blank line or a prompt.
#[derive(Default)]
struct Output {
    program: Option<Program>,
    /// Whose status the command asked for, until any output has followed it.
    awaited_status: Option<Reporter>,
    /// `oc login` prints blank lines around its questions, before it gives its outcome.
    awaits_outcome: bool,
    is_unrelated: bool,
}

impl PlainTextReader {
    pub fn new(source: Source) -> Self {
        // The OAuth API server has no reporter of its own, because its operator speaks for it.
        let is_oauth_api_server =
            source.reporter == Reporter::Authentication && source.file.contains("-oauth-apiserver/");
        let program = is_oauth_api_server.then_some(Program::OAuthApiServer).or(Program::of_reporter(source.reporter));
        Self {
            source,
            output: Output { program, ..Output::default() },
            last_clock: String::new(),
            pending_error: None,
            unmatched_lines: UnmatchedLines::default(),
        }
    }

    /// Returns the reporter of the object that has just been read, if a command directly before it named one.
    pub fn take_owner_of_object(&mut self) -> Reporter {
        self.unmatched_lines.clear();
        std::mem::take(&mut self.output).awaited_status.unwrap_or(Reporter::Unknown)
    }

    /// `described` is the name of the object if the line is within the output of `describe`, and is otherwise empty.
    pub fn read_line(&mut self, number: usize, line: &str, described: &str, evidence: &mut Evidence) {
        let line = &*without_typed_messages(line);
        self.record_time(line, evidence);
        if !self.source.is_pasted {
            self.find_signs(number, line, "", evidence);
            return;
        }
        if self.pending_error.as_mut().is_some_and(|(error, _)| error.extend(number, line)) {
            return;
        }
        self.finish(evidence);
        self.follow_commands(line);
        match PendingError::begin(number, line) {
            Some(error) => self.pending_error = Some((error, described.to_owned())),
            None => self.read_message(number, line, described, evidence),
        }
    }

    /// Reads the error that was held back, if there is one.
    pub fn finish(&mut self, evidence: &mut Evidence) {
        if let Some((PendingError { message, .. }, described)) = self.pending_error.take() {
            self.read_message(message.first_line, &message.text, &described, evidence);
        }
    }

    /// The latest line shows how long a log went on after its last error.
    fn record_time(&mut self, line: &str, evidence: &mut Evidence) {
        let Some(clock) = pattern!("[0-9]{2}:[0-9]{2}:[0-9]{2}").find(start_of(line, TIME_PREFIX_BYTES)) else {
            return;
        };
        let up_to_seconds = start_of(line, clock.end());
        if up_to_seconds != self.last_clock {
            up_to_seconds.clone_into(&mut self.last_clock);
            if let Some(time) = InputTime::of_line(line) {
                evidence.add_log_line(self.source.reporter, time);
            }
        }
    }

    fn follow_commands(&mut self, line: &str) {
        let command = pattern!(r#"^(?:[^"=]{0,80}?[$#>%\]] *|\s*)(?:sudo )?(?:\S*/)?(?:oc|kubectl)(?:\.exe)? (.*)"#);
        if let Some([arguments]) = groups(command, line) {
            let program = Program::of_command(arguments);
            self.output = Output {
                program,
                awaited_status: Some(reporter_of_command(arguments)),
                awaits_outcome: program == Some(Program::Client),
                is_unrelated: is_unrelated_command(arguments),
            };
        } else if pattern!(r"^\s*(\[[^\]]*\] ?)?[$#]( |$)").is_match(line) {
            self.output = Output::default();
        } else if !line.is_empty() {
            self.output.awaited_status = None;
            self.output.awaits_outcome &= !is_error(line) && !line.contains("Login successful");
        } else if self.output.awaited_status.is_none() && !self.output.awaits_outcome {
            self.output = Output::default();
        }
    }

    fn read_message(&mut self, number: usize, text: &str, described: &str, evidence: &mut Evidence) {
        if self.find_signs(number, text, described, evidence) {
            self.unmatched_lines.clear();
        } else if let Some(whole) = self.unmatched_lines.add(number, text) {
            self.find_signs(whole.first_line, &whole.text, "", evidence);
        }
    }

    /// Records what the line shows, and returns true if it held a message that a rule knows.
    fn find_signs(&self, number: usize, line: &str, described: &str, evidence: &mut Evidence) -> bool {
        // These matter although no rule matches them: statuses, rows of tables, and text with escapes.
        let needs_parsing = pattern!(
            r"[Cc]luster ?operator|Install complete| (True|False|Unknown|Ready|NotReady|Warning)\b|[0-9]/[0-9]+ +[A-Z]|\\+."
        );
        if !needs_parsing.is_match(line) && !is_error(line) && !rules::may_match(line) {
            return false;
        }
        // A paste that has lost its line breaks still has the words that began its lines.
        let start_of_entry = pattern!(
            r#"(time=("[^"]+"|[^ ]+) )?level=[a-zA-Z]+ |\b(ERROR|INFO|WARNING|FATAL) +Cluster operator|([0-9T:.Z-]{20,40} )?\b[IWEF][0-9]{4} [0-9]{2}:[0-9]{2}:|(<unknown>|\b[0-9][0-9hmd]*[smhd]) +(Normal|Warning) "#
        );
        let matches_before = evidence.match_count;
        let mut time = None;
        for entry in split_before(line, start_of_entry) {
            time = InputTime::of_line(entry).or_else(|| age_of_event(entry)).or(time);
            if let Some(time) = time {
                evidence.times.include(time);
            }
            self.read_entry(entry, described, Source { time, ..self.source.at_line(number) }, evidence);
        }
        evidence.match_count > matches_before
    }

    /// Reads one entry of a log or one event, which is usually a whole line.
    fn read_entry(&self, entry: &str, described: &str, mut source: Source, evidence: &mut Evidence) {
        // An operator logs each change of its status as JSON.
        if let Some([operator, json]) = groups(pattern!(r"clusteroperator/([a-z-]+) diff (\{.*)"), entry) {
            source = source.with_origin(Origin::LoggedStatus, Reporter::of_operator(operator));
            if let Some(Ok(status)) = serde_json::Deserializer::from_str(json).into_iter::<Value>().next() {
                objects::read_operator(&status, &source, evidence);
                return;
            }
        }
        if objects::read_status_change(entry, &source, evidence) {
            return;
        }
        let text = unescape(entry);
        if read_installer_line(&text, &source, evidence) {
            return;
        }
        let is_unrelated = self.output.is_unrelated && is_error(&text);
        let source = if is_unrelated { source.reported_by(Reporter::Unrelated) } else { attribute(&text, source) };
        for part in tables::read(&text, &source, evidence) {
            let program = match part.source.origin {
                Origin::Log => program_of_error(part.text, part.source.reporter, self.output.program),
                _ => part.program,
            };
            // `describe` lists an object's events without its name, and some rules need that name.
            if !described.is_empty() && part.text.trim_start().starts_with("Warning ") {
                rules::apply(&format!("pod/{described} {}", part.text), &part.source, evidence);
            } else {
                rules::apply_to_error(part.text, &part.source, program, evidence);
            }
        }
    }
}

/// Records a status that OpenShift's installer prints. Returns true if the line needs no further reading.
fn read_installer_line(text: &str, source: &Source, evidence: &mut Evidence) -> bool {
    let condition = pattern!(r"Cluster operator ([a-z-]+) ([A-Za-z]+) is (True|False|Unknown) with");
    if let Some([operator, condition_type, status]) = groups(condition, text) {
        let source = source.with_origin(Origin::Installer, Reporter::of_operator(operator));
        objects::read_single_condition(condition_type, status, &source, text, evidence);
        let is_fault = matches!((condition_type, status), ("Available", "False") | ("Degraded", "True"));
        rules::apply_to_error(text, &source, objects::program_of_status(&source, is_fault), evidence);
        return true;
    }
    if text.contains("Install complete!") {
        let quote = Quote::new(&source.with_origin(Origin::InstallComplete, Reporter::Authentication), text);
        evidence.add_status(OperatorStatus::new(quote, Covers::Both, Some(true), Some(false)));
    }
    false
}

/// `oc get events` has the age in its first column, and `describe` has it in the third.
fn age_of_event(entry: &str) -> Option<InputTime> {
    let row =
        pattern!(r"^\s*(?:([0-9][0-9smhd]*) +(?:Normal|Warning) |(?:Normal|Warning) +[A-Za-z]+ +([0-9][0-9smhd]*) )");
    let [age] = groups(row, entry)?;
    InputTime::of_age(age)
}
