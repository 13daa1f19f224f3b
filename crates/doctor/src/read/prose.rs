//! Lines that are not part of a document: logs, installer output, events, tables, prompts and bare messages.

use super::lines::unescape;
use super::{conditions, tables};
use crate::evidence::{Evidence, Party, Quote, Report, Voice};
use crate::pattern;
use crate::rules::{self, split_before};
use crate::time::When;
use serde_json::Value;

const MOST_WRAPPED_LINES: usize = 6;
const WRAPPED_WIDTHS: std::ops::Range<usize> = 40..320;

pub(super) struct Prose {
    /// As the path or the last command sets it.
    voice: Voice,
    /// The installer gives each further line of an operator's message a prefix of its own.
    continued: Option<Voice>,
    last_timed: Option<(usize, When)>,
    /// The latest line that might have a time, which is read only if none follows.
    last_line: (usize, String),
    /// The lines just before, with the first one's number, while they may be the start of a message that was wrapped.
    unfinished: Vec<(usize, String)>,
    is_paste: bool,
}

impl Prose {
    pub fn new(voice: Voice) -> Self {
        let is_paste = voice.party == Party::Unknown;
        Self {
            voice,
            continued: None,
            last_timed: None,
            last_line: (0, String::new()),
            unfinished: Vec::new(),
            is_paste,
        }
    }

    pub fn party(&self) -> Party {
        self.voice.party
    }

    /// `subject` is the object whose description this line is part of.
    pub fn feed(&mut self, number: usize, line: &str, subject: &str, evidence: &mut Evidence) {
        if line.bytes().take(40).filter(|byte| *byte == b':').count() >= 2 {
            self.last_line.0 = number;
            line.get(..line.floor_char_boundary(160)).unwrap_or_default().clone_into(&mut self.last_line.1);
        }
        self.voice.excerpt += usize::from(line.is_empty());
        let has_signs = self.line(number, line, subject, evidence);
        if self.is_paste {
            self.rejoin(number, line, has_signs, evidence);
        }
    }

    /// A terminal or a mail program breaks a long message anywhere, even within a word.
    fn rejoin(&mut self, number: usize, line: &str, has_signs: bool, evidence: &mut Evidence) {
        let starts_anew = pattern!(
            r"^\s*($|[\[$#>]|(oc|kubectl) |level=|time=|[0-9]{4}[-/]|[IWEF][0-9]{4} |[A-Z]{4,} |[A-Z][A-Za-z_]+(Degraded|Available|Progressing): )"
        );
        if has_signs || starts_anew.is_match(line) || self.unfinished.len() == MOST_WRAPPED_LINES {
            self.unfinished.clear();
        }
        if has_signs {
            return;
        }
        self.unfinished.push((number, line.trim().to_owned()));
        let (numbers, pieces): (Vec<usize>, Vec<&str>) =
            self.unfinished.iter().map(|(number, piece)| (*number, piece.as_str())).unzip();
        let joinings = if pieces.len() > 1 { vec![pieces.join(" "), pieces.concat()] } else { Vec::new() };
        let first = numbers.first().copied().unwrap_or(number);
        if joinings.iter().any(|whole| rules::has_sign(&unescape(whole)) && self.line(first, whole, "", evidence))
            || !WRAPPED_WIDTHS.contains(&line.len())
        {
            self.unfinished.clear();
        }
    }

    /// True if it held a sign.
    fn line(&mut self, number: usize, line: &str, subject: &str, evidence: &mut Evidence) -> bool {
        let has_a_form = pattern!(
            r"\b(oc|kubectl)(\.exe)? |[Cc]luster ?operator|Install complete| (True|False|Unknown|Ready|NotReady|Warning)\b|[0-9]/[0-9]+ +[A-Z]|\\+."
        );
        if !has_a_form.is_match(line) && !rules::may_matter(line) {
            return false;
        }
        if let Some(command) =
            pattern!(r#"^[^"=]{0,80}?\b(?:oc|kubectl)(?:\.exe)? (.*)"#).captures(line).and_then(|found| found.get(1))
        {
            (self.voice.party, self.continued) = (party_of_command(command.as_str()), None);
            self.voice.excerpt += 1;
        }
        // A paste that lost its line breaks still has the marks that began its lines.
        let starts = pattern!(
            r#"(time="[^"]+" )?level=[a-z]+ |\b(ERROR|INFO|WARNING|FATAL) +Cluster operator|([0-9T:.Z-]{20,40} )?\b[IWEF][0-9]{4} [0-9]{2}:[0-9]{2}:|(<unknown>|\b[0-9][0-9hmd]*[smhd]) +(Normal|Warning) "#
        );
        let (mut time, signs_before) = (None, evidence.signs_seen);
        for entry in split_before(line, starts) {
            time = When::of_line(entry).or_else(|| age_of_event(entry)).or(time);
            time.inspect(|&time| evidence.horizon.extend(time));
            self.last_timed = time.map(|time| (number, time)).or(self.last_timed);
            self.entry(entry, subject, Voice { line: number, time, ..self.voice.clone() }, evidence);
        }
        evidence.signs_seen > signs_before
    }

    pub fn close(self, evidence: &mut Evidence) {
        if let Some((line, time)) =
            When::of_line(&self.last_line.1).map(|time| (self.last_line.0, time)).or(self.last_timed)
        {
            evidence.horizon.extend(time);
            evidence.ends_of_logs.insert(self.voice.party, Voice { line, time: Some(time), ..self.voice });
        }
    }

    fn entry(&mut self, entry: &str, subject: &str, mut voice: Voice, evidence: &mut Evidence) {
        if let Some(found) = pattern!(r"clusteroperator/([a-z-]+) diff (\{.*)").captures(entry) {
            let (_, [name, json]) = found.extract();
            voice = Voice { party: Party::of_operator(name), is_status: true, ..voice };
            if let Some(Ok(diff)) = serde_json::Deserializer::from_str(json).into_iter::<Value>().next() {
                return conditions::operator(&diff, &voice, evidence);
            }
        }
        if conditions::status_change(entry, &voice, evidence) {
            return;
        }
        let text = unescape(entry);
        if let Some(found) =
            pattern!(r"Cluster operator ([a-z-]+) ([A-Za-z]+) is (True|False|Unknown) with").captures(&text)
        {
            let (_, [name, kind, status]) = found.extract();
            voice = Voice { party: Party::of_operator(name), is_status: true, ..voice };
            conditions::condition(kind, status, &voice, &text, evidence);
            self.continued = Some(voice.clone());
        } else if let Some(earlier) =
            self.continued.as_ref().filter(|_| pattern!(r"[A-Za-z](Degraded|Available|Progressing): ").is_match(&text))
        {
            voice = Voice { party: earlier.party, is_status: true, ..voice };
        } else if text.contains("Install complete!") {
            let quote = Quote::new(&Voice { party: Party::Authentication, ..voice.clone() }, &text, 0);
            evidence.report(Report { quote, is_available: Some(true), is_degraded: Some(false), is_whole: false });
        } else if pattern!(
            r"^\s*(error: |Error from server|Unable to connect to the server|The connection to the server|curl: |Login failed)"
        )
        .is_match(&text)
        {
            voice.party = Party::Client;
        } else if pattern!(r"Error authenticating|AuthenticationError|Login with provider").is_match(&text) {
            voice.party = Party::OAuthServer;
        }
        for (rest, voice) in tables::read(&text, &voice, evidence) {
            let is_described_event = !subject.is_empty() && rest.trim_start().starts_with("Warning ");
            rules::apply(
                &if is_described_event { format!("pod/{subject} {rest}") } else { rest.to_owned() },
                &voice,
                evidence,
            );
        }
    }
}

/// `oc get events` has the age first, and `describe` has it third.
fn age_of_event(entry: &str) -> Option<When> {
    let found =
        pattern!(r"^\s*(?:([0-9][0-9smhd]*) +(?:Normal|Warning) |(?:Normal|Warning) +[A-Za-z]+ +([0-9][0-9smhd]*) )")
            .captures(entry)?;
    When::of_age(found.get(1).or(found.get(2))?.as_str())
}

fn party_of_command(command: &str) -> Party {
    let operator =
        pattern!(r"\b(?:co|clusteroperators?)[ /]([a-z][a-z-]+)").captures(command).and_then(|found| found.get(1));
    let namespace =
        pattern!(r"(?:-n|--namespace)[ =]?(openshift-[a-z-]+)").captures(command).and_then(|found| found.get(1));
    let party = operator
        .map(|name| Party::of_operator(name.as_str()))
        .or(namespace.map(|name| Party::of_namespace(name.as_str())));
    party.filter(|party| *party != Party::Bystander).unwrap_or(Party::Unknown)
}
