//! Reads the lines that are not part of a document: logs, installer output, events, tables, prompts and bare messages.

use super::tables;
use crate::evidence::{Evidence, OperatorStatus};
use crate::pattern::{groups, pattern, split_before, start_of};
use crate::quote::Quote;
use crate::read::escapes::unescape;
use crate::read::objects;
use crate::reporter::Reporter;
use crate::rules;
use crate::source::Source;
use crate::time::{InputTime, TIME_PREFIX_BYTES};
use serde_json::Value;
use std::ops::Range;

const MAX_WRAPPED_LINES: usize = 6;
/// The widths at which terminals and mail programs wrap lines.
const WRAP_WIDTHS: Range<usize> = 40..320;

pub(super) struct PlainTextReader {
    /// Its reporter comes from the file's path, or from the last command that a paste shows.
    source: Source,
    is_paste: bool,
    /// The operator whose condition the installer printed last. The further lines of its message do not name it.
    operator_in_installer_log: Option<Reporter>,
    /// The number and the time of the last line whose time was parsed.
    last_parsed_time: Option<(usize, InputTime)>,
    /// The last line that may have a time. Parsing every line's time would be slow, so this one is parsed at the end.
    last_line_with_clock: NumberedLine,
    /// The lines just before this one, while they may be the start of a message that was wrapped.
    wrapped_lines: Vec<NumberedLine>,
}

#[derive(Default)]
struct NumberedLine {
    number: usize,
    text: String,
}

impl PlainTextReader {
    pub fn new(source: Source) -> Self {
        Self {
            is_paste: source.reporter == Reporter::Unknown,
            source,
            operator_in_installer_log: None,
            last_parsed_time: None,
            last_line_with_clock: NumberedLine::default(),
            wrapped_lines: Vec::new(),
        }
    }

    pub fn reporter(&self) -> Reporter {
        self.source.reporter
    }

    /// `described` is the name of the object if the line is within the output of `describe`, and is otherwise empty.
    pub fn read_line(&mut self, number: usize, line: &str, described: &str, evidence: &mut Evidence) {
        if may_start_with_time(line) {
            self.last_line_with_clock.number = number;
            start_of(line, TIME_PREFIX_BYTES).clone_into(&mut self.last_line_with_clock.text);
        }
        if line.is_empty() {
            self.source.excerpt += 1;
        }
        if self.find_signs(number, line, described, evidence) {
            self.wrapped_lines.clear();
        } else if self.is_paste {
            self.join_wrapped_lines(number, line, evidence);
        }
    }

    /// Records when the text ends, which shows how long a log went on after its last error.
    pub fn finish(&self, evidence: &mut Evidence) {
        let last_line = &self.last_line_with_clock;
        let last_time = InputTime::of_line(&last_line.text).map(|time| (last_line.number, time));
        if let Some((line, time)) = last_time.or(self.last_parsed_time) {
            evidence.times.include(time);
            let source = Source { time: Some(time), ..self.source.at_line(line) };
            evidence.last_log_lines.insert(source.reporter, source);
        }
    }

    /// Tries a line without a sign as the continuation of the lines before it.
    fn join_wrapped_lines(&mut self, number: usize, line: &str, evidence: &mut Evidence) {
        // A blank line, a prompt, a command, or the start of a log's line or of an operator's clause.
        let starts_a_message = pattern!(
            r"^\s*($|[\[$#>]|(oc|kubectl) |level=|time=|[0-9]{4}[-/]|[IWEF][0-9]{4} |[A-Z]{4,} |[A-Z][A-Za-z_]+(Degraded|Available|Progressing): )"
        );
        if starts_a_message.is_match(line) || self.wrapped_lines.len() == MAX_WRAPPED_LINES {
            self.wrapped_lines.clear();
        }
        self.wrapped_lines.push(NumberedLine { number, text: line.trim().to_owned() });
        if self.find_signs_in_wrapped_lines(evidence) || !WRAP_WIDTHS.contains(&line.len()) {
            self.wrapped_lines.clear();
        }
    }

    fn find_signs_in_wrapped_lines(&mut self, evidence: &mut Evidence) -> bool {
        let [first, _, ..] = self.wrapped_lines.as_slice() else { return false };
        let number = first.number;
        let pieces: Vec<&str> = self.wrapped_lines.iter().map(|line| line.text.as_str()).collect();
        // A mail program wraps between words, and a terminal wraps anywhere.
        for message in [pieces.join(" "), pieces.concat()] {
            if rules::has_sign(&unescape(&message)) && self.find_signs(number, &message, "", evidence) {
                return true;
            }
        }
        false
    }

    /// Records what the line shows, and returns true if it held a sign.
    fn find_signs(&mut self, number: usize, line: &str, described: &str, evidence: &mut Evidence) -> bool {
        // These matter although no rule matches them: commands, statuses, rows of tables, and text with escapes.
        let needs_parsing = pattern!(
            r"\b(oc|kubectl)(\.exe)? |[Cc]luster ?operator|Install complete| (True|False|Unknown|Ready|NotReady|Warning)\b|[0-9]/[0-9]+ +[A-Z]|\\+."
        );
        if !needs_parsing.is_match(line) && !rules::may_match(line) {
            return false;
        }
        if let Some([arguments]) = groups(pattern!(r#"^[^"=]{0,80}?\b(?:oc|kubectl)(?:\.exe)? (.*)"#), line) {
            self.source.reporter = reporter_of_command(arguments);
            self.source.excerpt += 1;
            self.operator_in_installer_log = None;
        }
        // A paste that has lost its line breaks still has the words that began its lines.
        let start_of_entry = pattern!(
            r#"(time="[^"]+" )?level=[a-z]+ |\b(ERROR|INFO|WARNING|FATAL) +Cluster operator|([0-9T:.Z-]{20,40} )?\b[IWEF][0-9]{4} [0-9]{2}:[0-9]{2}:|(<unknown>|\b[0-9][0-9hmd]*[smhd]) +(Normal|Warning) "#
        );
        let signs_before = evidence.sign_count;
        let mut time = None;
        for entry in split_before(line, start_of_entry) {
            time = InputTime::of_line(entry).or_else(|| age_of_event(entry)).or(time);
            if let Some(time) = time {
                evidence.times.include(time);
                self.last_parsed_time = Some((number, time));
            }
            self.read_entry(entry, described, Source { time, ..self.source.at_line(number) }, evidence);
        }
        evidence.sign_count > signs_before
    }

    /// Reads one entry of a log or one event, which is usually a whole line.
    fn read_entry(&mut self, entry: &str, described: &str, mut source: Source, evidence: &mut Evidence) {
        // An operator logs each change of its status as JSON.
        if let Some([operator, json]) = groups(pattern!(r"clusteroperator/([a-z-]+) diff (\{.*)"), entry) {
            source = source.status_of(Reporter::of_operator(operator));
            if let Some(Ok(status)) = serde_json::Deserializer::from_str(json).into_iter::<Value>().next() {
                objects::read_operator(&status, &source, evidence);
                return;
            }
        }
        if objects::read_status_change(entry, &source, evidence) {
            return;
        }
        let text = unescape(entry);
        let source = self.read_installer_line(&text, &source, evidence).unwrap_or_else(|| attribute(&text, source));
        for (part, source) in tables::read(&text, &source, evidence) {
            // `describe` lists an object's events without its name, and some rules need that name.
            if !described.is_empty() && part.trim_start().starts_with("Warning ") {
                rules::apply(&format!("pod/{described} {part}"), &source, evidence);
            } else {
                rules::apply(part, &source, evidence);
            }
        }
    }

    /// Records a status that OpenShift's installer printed. Returns the source of such a line's message.
    fn read_installer_line(&mut self, text: &str, source: &Source, evidence: &mut Evidence) -> Option<Source> {
        let condition = pattern!(r"Cluster operator ([a-z-]+) ([A-Za-z]+) is (True|False|Unknown) with");
        if let Some([operator, condition_type, status]) = groups(condition, text) {
            let source = source.status_of(Reporter::of_operator(operator));
            objects::read_single_condition(condition_type, status, &source, text, evidence);
            self.operator_in_installer_log = Some(source.reporter);
            return Some(source);
        }
        if let Some(operator) = self.operator_in_installer_log
            && pattern!(r"[A-Za-z](Degraded|Available|Progressing): ").is_match(text)
        {
            return Some(source.status_of(operator));
        }
        if text.contains("Install complete!") {
            evidence.add_status(OperatorStatus {
                quote: Quote::new(&source.reported_by(Reporter::Authentication), text),
                is_available: Some(true),
                is_degraded: Some(false),
                is_complete: false,
                lacks_reason: false,
            });
            return Some(source.clone());
        }
        None
    }
}

/// Recognises the errors of a client and the log of the OAuth server, wherever they are pasted.
fn attribute(text: &str, mut source: Source) -> Source {
    let client_error = pattern!(
        r"^\s*(error: |Error from server|Unable to connect to the server|The connection to the server|curl: |Login failed)"
    );
    if client_error.is_match(text) {
        source.reporter = Reporter::Client;
    } else if pattern!(r"Error authenticating|AuthenticationError|Login with provider").is_match(text) {
        source.reporter = Reporter::OAuthServer;
    }
    source
}

/// Looks for the two colons of `HH:MM:SS` near the start of the line.
fn may_start_with_time(line: &str) -> bool {
    line.bytes().take(40).filter(|byte| *byte == b':').count() >= 2
}

/// `oc get events` has the age in its first column, and `describe` has it in the third.
fn age_of_event(entry: &str) -> Option<InputTime> {
    let row =
        pattern!(r"^\s*(?:([0-9][0-9smhd]*) +(?:Normal|Warning) |(?:Normal|Warning) +[A-Za-z]+ +([0-9][0-9smhd]*) )");
    let [age] = groups(row, entry)?;
    InputTime::of_age(age)
}

/// Guesses whose output follows a command, from the operator or the namespace that its arguments name.
fn reporter_of_command(arguments: &str) -> Reporter {
    if let Some([operator]) = groups(pattern!(r"\b(?:co|clusteroperators?)[ /]([a-z][a-z-]+)"), arguments) {
        Reporter::of_operator(operator).related_or(Reporter::Unknown)
    } else if let Some([namespace]) = groups(pattern!(r"(?:-n|--namespace)[ =]?(openshift-[a-z-]+)"), arguments) {
        Reporter::of_namespace(namespace).related_or(Reporter::Unknown)
    } else {
        Reporter::Unknown
    }
}
