//! Reads one text. Lines of YAML, JSON or `describe` output are parsed into objects, and all others are read as plain
//! text. A paste can mix both.

use super::documents::{DocumentParser, MAX_DEPTH};
use super::lines;
use super::plain_text::PlainTextReader;
use crate::evidence::Evidence;
use crate::pattern::start_of;
use crate::read::error::Unreadable;
use crate::read::objects;
use crate::reporter::Reporter;
use crate::source::Source;
use serde_json::Value;
use std::io::{BufReader, Read};

// Parsed JSON takes many times the memory of its text, so a line of it is parsed only within these limits.
const MAX_JSON_BYTES: usize = 2_000_000;
const MAX_JSON_MAPS_AND_LISTS: usize = 40_000;
/// This is the limit that `serde_json` enforces.
const MAX_JSON_DEPTH: usize = 127;
/// This much of a line that is too long is still parsed, which is enough to find that it is nested too deeply.
const JSON_SAMPLE_BYTES: usize = 1000;

/// What is known about a text before it is read.
pub(in crate::read) struct TextFile<'a> {
    name: &'a str,
    /// The writer of the log, if the text is known to be a log. A log is not searched for objects.
    log_of: Option<Reporter>,
    /// The kind of the objects, if the text is known to hold objects.
    kind: Option<&'static str>,
    first_line: usize,
}

impl<'a> TextFile<'a> {
    pub fn paste(name: &'a str) -> Self {
        Self { name, log_of: None, kind: None, first_line: 1 }
    }

    pub fn objects(name: &'a str, kind: &'static str) -> Self {
        Self { kind: Some(kind), ..Self::paste(name) }
    }

    pub fn log(name: &'a str, reporter: Reporter, first_line: usize) -> Self {
        Self { log_of: Some(reporter), first_line, ..Self::paste(name) }
    }
}

/// If `stream` fails, the lines before the failure still count.
pub(in crate::read) fn read(
    stream: &mut dyn Read,
    file: &TextFile<'_>,
    evidence: &mut Evidence,
) -> Result<(), Unreadable> {
    let is_pasted = file.log_of.is_none() && file.kind.is_none();
    let source = Source { is_pasted, ..Source::new(file.name, file.log_of.unwrap_or(Reporter::Unknown)) };
    let mut reader = TextReader {
        file,
        documents: DocumentParser::default(),
        plain_text: PlainTextReader::new(source.clone()),
        source,
        evidence,
        is_blank: true,
        has_objects: false,
        has_json_too_deep: false,
    };
    let outcome =
        lines::for_each(&mut BufReader::new(stream), file.first_line, |number, line| reader.read_line(number, line));
    let content = reader.finish();
    outcome?;
    content
}

struct TextReader<'a> {
    file: &'a TextFile<'a>,
    source: Source,
    documents: DocumentParser,
    plain_text: PlainTextReader,
    evidence: &'a mut Evidence,
    is_blank: bool,
    has_objects: bool,
    has_json_too_deep: bool,
}

impl TextReader<'_> {
    fn read_line(&mut self, number: usize, line: &str) {
        self.is_blank &= line.is_empty();
        if self.source.is_pasted {
            self.evidence.platform.observe(line);
        }
        if self.file.log_of.is_none()
            && (self.read_document_line(number, line)
                || self.read_node_condition(number, line)
                || self.read_json_line(number, line))
        {
            return;
        }
        self.plain_text.read_line(number, line, self.documents.top_level_field("name"), self.evidence);
    }

    /// Returns true if the line is part of an indented document.
    fn read_document_line(&mut self, number: usize, line: &str) -> bool {
        let is_part_of_document = self.documents.parse_line(number, line);
        self.has_objects |= is_part_of_document;
        self.read_finished_objects(number);
        is_part_of_document
    }

    /// Returns true if the line is a row of conditions in `oc describe node`, and needs no further reading.
    fn read_node_condition(&mut self, number: usize, line: &str) -> bool {
        let roles = self.documents.top_level_field("roles");
        let name = self.documents.top_level_field("name");
        !roles.is_empty()
            && objects::read_described_node_row(name, roles, line, &self.source.at_line(number), self.evidence)
    }

    /// Returns true if the line is a whole object or list in JSON, or is nested too deeply to tell.
    fn read_json_line(&mut self, number: usize, line: &str) -> bool {
        let is_log_entry = line.contains("\"msg\":");
        if !line.trim_start().starts_with(['{', '[']) || is_log_entry {
            return false;
        }
        let mut json = line;
        let maps_and_lists = memchr::memchr2_iter(b'{', b'[', line.as_bytes()).count();
        if line.len() >= MAX_JSON_BYTES || maps_and_lists > MAX_JSON_MAPS_AND_LISTS {
            json = start_of(line, JSON_SAMPLE_BYTES);
            if line.contains("\":") {
                self.evidence.note(&format!(
                    "{} has a line of JSON that is too long to parse, and was read as plain text; indent it with jq",
                    self.file.name
                ));
            }
        }
        match serde_json::from_str::<Value>(json) {
            Ok(object) if objects::is_object_or_list(&object) => {
                self.has_objects = true;
                self.read_object(&object, number);
                true
            }
            // serde_json has no error code for this.
            Err(error) if error.to_string().starts_with("recursion limit") => {
                self.has_json_too_deep = true;
                true
            }
            _ => false,
        }
    }

    fn read_finished_objects(&mut self, line: usize) {
        for object in self.documents.take_finished() {
            self.read_object(&object, line);
        }
    }

    fn read_object(&mut self, object: &Value, line: usize) {
        self.plain_text.finish(self.evidence);
        let source = self.source.at_line(line).reported_by(self.plain_text.take_owner_of_object());
        objects::read(object, self.file.kind.unwrap_or_default(), &source, self.evidence);
    }

    fn finish(mut self) -> Result<(), Unreadable> {
        self.documents.end_document();
        self.read_finished_objects(0);
        self.plain_text.finish(self.evidence);
        if self.is_blank {
            Err(Unreadable::Empty)
        } else if self.has_json_too_deep {
            Err(Unreadable::TooDeep(MAX_JSON_DEPTH))
        } else if self.documents.was_too_deep {
            Err(Unreadable::TooDeep(MAX_DEPTH))
        } else if self.file.kind.is_some() && !self.has_objects {
            Err(Unreadable::NoObjects)
        } else {
            Ok(())
        }
    }
}
