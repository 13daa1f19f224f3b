//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use super::dumps::gzip;
use super::*;
use portcullis_fuzz::assert_limit;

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
