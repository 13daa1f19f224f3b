//! Text of any kind: sends what is YAML, JSON or `describe` output to one reader, and every other line to another.

use super::outline::{MAX_DEPTH, Outline};
use super::prose::Prose;
use super::{Unreadable, lines, members, objects};
use crate::evidence::{Evidence, Party, Voice};
use serde_json::Value;
use std::io::{BufReader, Read};
use std::sync::Arc;

/// Parsed, JSON takes many times its size.
const MAX_JSON_BYTES: usize = 2_000_000;
const MAX_JSON_PARTS: usize = 40_000;

pub(super) struct Source {
    pub file: Arc<str>,
    pub party: Party,
    /// The kind of its objects, if its path tells.
    pub kind: &'static str,
    pub first_line: usize,
}

/// UTF-16 needs its byte order mark, as Windows writes it.
pub(super) fn is_text(head: &[u8]) -> bool {
    let controls =
        head.iter().filter(|byte| byte.is_ascii_control() && !b"\t\n\r\x1b\x08\x07\x0c".contains(byte)).count();
    head.starts_with(&[0xff, 0xfe])
        || head.starts_with(&[0xfe, 0xff])
        || (!head.contains(&0) && controls * 20 <= head.len())
}

pub(super) fn read(stream: &mut dyn Read, source: Source, evidence: &mut Evidence) -> Result<(), Unreadable> {
    let mut decoded = BufReader::new(encoding_rs_io::DecodeReaderBytes::new(stream));
    let voice = Voice::new(source.file.clone(), source.party);
    let (mut outline, mut prose) = (Outline::default(), Prose::new(voice.clone()));
    let (mut is_blank, mut is_too_deep, mut has_objects) = (true, false, false);
    let is_log = source.party != Party::Unknown;
    let take = |object: &Value, line: usize, prose: &Prose, evidence: &mut Evidence| {
        let voice = Voice { line, party: prose.party(), ..voice.clone() };
        objects::read(object, source.kind, &voice, evidence);
    };
    let outcome = lines::for_each(&mut decoded, source.first_line, |number, line| {
        is_blank &= line.is_empty();
        let is_structure = !is_log && outline.feed(number, line);
        outline.finished().for_each(|object| take(&object, number, &prose, evidence));
        has_objects |= is_structure;
        if is_structure
            || members::described_node(
                outline.described("roles"),
                line,
                &Voice { line: number, ..voice.clone() },
                evidence,
            )
        {
            return;
        }
        let looks_like_json = !is_log && line.trim_start().starts_with(['{', '[']) && !line.contains("\"msg\":");
        let is_too_long = looks_like_json
            && (line.len() >= MAX_JSON_BYTES
                || line.bytes().filter(|byte| b"{[".contains(byte)).count() > MAX_JSON_PARTS);
        if is_too_long && line.contains("\":") {
            evidence.note(&format!(
                "{} has a line of JSON that is too long to parse, and was read as plain text; indent it with jq",
                source.file
            ));
        }
        let start = if is_too_long { line.get(..line.floor_char_boundary(1000)).unwrap_or_default() } else { line };
        match looks_like_json.then(|| serde_json::from_str::<Value>(start)) {
            Some(Ok(object)) if objects::is_structured(&object) => {
                has_objects = true;
                take(&object, number, &prose, evidence);
            }
            Some(Err(error)) if error.to_string().starts_with("recursion limit") => is_too_deep = true,
            _ => prose.feed(number, line, outline.described("name"), evidence),
        }
    });
    outline.close();
    outline.finished().for_each(|object| take(&object, 0, &prose, evidence));
    prose.close(evidence);
    outcome?;
    match () {
        () if is_blank => Err(Unreadable::Empty),
        () if is_too_deep || outline.was_too_deep => Err(Unreadable::TooDeep(MAX_DEPTH)),
        () if !has_objects && !source.kind.is_empty() => Err(Unreadable::NoObjects),
        () => Ok(()),
    }
}
