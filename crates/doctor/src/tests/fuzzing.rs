//! Randomly damaged pastes and archives never cause a panic, or a report that is unsafe to show.

use super::dumps::{OPERATORS, gzip, tar};
use super::*;
use crate::read_path;
use portcullis_fuzz::fuzz;
use std::io::Write;

const WORDS: &str = "<script>|: |- |---\n|    |\n}\n|message: >-\n|kind: Pod\n|kind: Node\n|kind: OAuth\n|kind: Event\n|items:\n|\
                     \\u|\\n|9999-12-31T23:59:59Z|0000-01-01T00:00:00+23:59|99999999999999999999d |292277026596y |E1231 23:59:60.0 ";

/// Asserts that the report is safe to show. Returns a summary of it, by which the fuzzer notices new behaviour.
fn check_report(was_read: bool, evidence: Evidence) -> (bool, String, usize, usize) {
    let found = evidence.diagnose();
    assert!(!found.to_text().contains(|character: char| character.is_control() && character != '\n'));
    assert!(!found.to_html().unwrap().contains("<script") && serde_json::to_string(&found).is_ok());
    assert_eq!(found.causes.is_empty(), !matches!(found.verdict, crate::Verdict::Unhealthy));
    (was_read, conclusion(&found), found.warnings.len(), found.cleared.len())
}

#[test]
fn fuzzed_pastes_give_a_report_that_is_safe_to_show() {
    let mut seeds: Vec<Vec<u8>> = super::pastes::forms().into_iter().map(String::into_bytes).collect();
    if let Some(cases) = std::env::var_os("PORTCULLIS_CASES") {
        let pastes = std::fs::read_dir(std::path::Path::new(&cases).join("pastes")).unwrap();
        seeds.extend(pastes.map(|paste| std::fs::read(paste.unwrap().path()).unwrap()));
    }
    fuzz(500, &seeds, WORDS, |paste| {
        let mut evidence = Evidence::default();
        check_report(read_stream("paste", paste, &mut evidence, &drop).is_ok(), evidence)
    });
}

#[test]
fn fuzzed_archives_give_a_report_that_is_safe_to_show() {
    let member = cluster_operator("authentication", DOWN, NO_DNS).into_bytes();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file(OPERATORS, zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&member).unwrap();
    let plain = tar(&[(OPERATORS, member)]);
    let mut xz = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(&plain).unwrap();
    let seeds = [gzip(&plain), xz.finish().unwrap(), zip.finish().unwrap().into_inner(), plain];
    let file = tempfile::NamedTempFile::new().unwrap();
    fuzz(500, &seeds, WORDS, |archive| {
        std::fs::write(&file, archive).unwrap();
        let mut evidence = Evidence::default();
        check_report(read_path(file.path(), &mut evidence, &drop).is_ok(), evidence)
    });
}
