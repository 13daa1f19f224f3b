//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use super::dumps::gzip;
use super::remedies::claimed_by;
use super::*;
use crate::read_path;
use portcullis_fuzz::assert_limit;
use std::io::Write;

fn is_read(input: impl AsRef<[u8]>) -> bool {
    read_stream("paste", input.as_ref(), &mut Evidence::default(), &drop).is_ok()
}

fn is_parsed(json: &str) -> bool {
    let mut evidence = Evidence::default();
    read_stream("paste", json.as_bytes(), &mut evidence, &drop).unwrap();
    !evidence.notes.iter().any(|note| note.contains("too long to parse"))
}

#[test]
fn layers_of_compression() {
    assert_limit(5, |layers| is_read((0..layers).fold(b"text".to_vec(), |inner, _| gzip(&inner))));
}

#[test]
fn levels_of_folders() {
    // The folder that is named is the first level.
    assert_limit(32, |levels| {
        let root = tempfile::tempdir().unwrap();
        let deepest = root.path().join("a/".repeat(levels - 1));
        std::fs::create_dir_all(&deepest).unwrap();
        std::fs::write(deepest.join("note.txt"), "text").unwrap();
        read_path(root.path(), &mut Evidence::default(), &drop).is_ok()
    });
}

#[test]
fn a_folder_that_is_too_deep_is_not_skipped_in_silence() {
    let root = tempfile::tempdir().unwrap();
    let has_note = || {
        let mut evidence = Evidence::default();
        read_path(root.path(), &mut evidence, &drop).unwrap();
        evidence.notes.iter().any(|note| note.starts_with("Folders more than 32 levels deep were not read"))
    };
    let other_file = root.path().join("a.txt");
    std::fs::write(&other_file, "text").unwrap();
    std::fs::create_dir_all(root.path().join("b/".repeat(31))).unwrap();
    assert!(!has_note());
    std::fs::create_dir_all(root.path().join("b/".repeat(32))).unwrap();
    assert!(has_note());

    // The note stays although a later file shows that the folder is a dump.
    let dump = root.path().join("cluster-scoped-resources");
    let operators = dump.join("config.openshift.io/clusteroperators");
    std::fs::create_dir_all(&operators).unwrap();
    std::fs::write(operators.join("authentication.yaml"), cluster_operator("authentication", HEALTHY, "")).unwrap();
    assert!(has_note());

    std::fs::remove_dir_all(dump).unwrap();
    std::fs::remove_file(other_file).unwrap();
    let error = read_path(root.path(), &mut Evidence::default(), &drop).unwrap_err();
    assert_eq!(error.to_string(), "it is nested more than 32 levels deep");
}

/// An encoder with a large dictionary is slow, so the size is changed afterwards, in the block's header.
fn xz_with_dictionary(size_code: u8) -> Vec<u8> {
    const STREAM_HEADER_BYTES: usize = 12;
    const LZMA2_FILTER: [u8; 2] = [0x21, 1];
    let mut writer = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    writer.write_all(b"text").unwrap();
    let mut xz = writer.finish().unwrap();

    let header_bytes = usize::from(xz[STREAM_HEADER_BYTES]) * 4;
    let (header, rest) = xz[STREAM_HEADER_BYTES..].split_at_mut(header_bytes);
    let filter = header.windows(2).position(|bytes| bytes == LZMA2_FILTER).unwrap();
    header[filter + 2] = size_code;
    let mut checksum = flate2::Crc::new();
    checksum.update(header);
    rest[..4].copy_from_slice(&checksum.sum().to_le_bytes());
    xz
}

#[test]
fn an_xz_dictionary() {
    // The code 28 means 64 MiB, and the next means 96 MiB.
    assert_limit(28, |size_code| is_read(xz_with_dictionary(size_code.try_into().unwrap())));
}

#[test]
fn nesting_in_a_document() {
    assert_limit(128, |levels| is_read(String::from_iter((0..levels).map(|depth| " ".repeat(depth) + "status:\n"))));
}

#[test]
fn json_on_one_line() {
    let object = |value: &str| format!(r#"{{"apiVersion":"v1","kind":"Other","metadata":{{"name":"a"}},"a":{value}}}"#);
    assert_limit(127, |levels| is_read(object(&("[".repeat(levels - 1) + &"]".repeat(levels - 1)))));
    assert_limit(40_000, |count| is_parsed(&object(&format!("[{}1]", "[],".repeat(count - 3)))));
    assert_limit(1_999_999, |bytes| is_parsed(&object(&(" ".repeat(bytes - object("1").len()) + "1"))));
}

#[test]
fn a_value_in_a_command() {
    assert_limit(300, |bytes| {
        // The dots keep the name from looking like a secret.
        let identity: String = "a.".chars().cycle().take(bytes - 1).chain(['z']).collect();
        let step = steps(&report(claimed_by(&identity))).remove(0);
        let is_shown = step.contains(&identity);
        assert_ne!(is_shown, step.starts_with("oc delete identity OLD_IDENTITY "), "{step}");
        is_shown
    });
}
