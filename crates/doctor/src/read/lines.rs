//! Lines of text, without what terminals, mail and chat add to them.

use crate::pattern;
use std::borrow::Cow;
use std::io::{self, BufRead, Read};

/// A longer line is read in pieces.
const MAX_LINE_BYTES: u64 = 2 * 1024 * 1024;

/// Calls `visit` with each line and its number, counted from `first`.
pub(super) fn for_each(reader: &mut dyn BufRead, first: usize, mut visit: impl FnMut(usize, &str)) -> io::Result<()> {
    let (mut bytes, mut number) = (Vec::new(), first);
    loop {
        bytes.clear();
        if reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(());
        }
        // A carriage return alone ends a line on old Macs, and in what a terminal redrew.
        String::from_utf8_lossy(&bytes).trim_end().split('\r').for_each(|line| visit(number, &clean(line)));
        number += usize::from(bytes.ends_with(b"\n"));
    }
}

fn clean(line: &str) -> Cow<'_, str> {
    let line = line.trim_end();
    let is_plain = line.is_ascii() && memchr::memchr2(0x1b, b'\t', line.as_bytes()).is_none();
    if is_plain && !line.trim_start().starts_with('>') && !line.contains("[0m") && !line.contains("&quot;") {
        return Cow::Borrowed(line);
    }
    let colours = pattern!(r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|\u{fffd}|␛)\[[0-9;?]*[A-Za-z]|\[[0-9;]{1,8}m|\u{feff}");
    let line = colours.replace_all(line, "");
    let line = pattern!(r"^\s*(?:> ?)+").replace(&line, "");
    let line = [("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&#39;", "'")]
        .iter()
        .fold(line.into_owned(), |line, (entity, plain)| line.replace(entity, plain));
    Cow::Owned(line.replace(['“', '”'], "\"").replace(['‘', '’'], "'").replace('\u{a0}', " ").replace('\t', "  "))
}

/// Undoes the escapes of JSON and Go, however many times they were applied.
pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    pattern!(r#"\\+(?:n|t|"|'|u00[0-9a-fA-F]{2})"#).replace_all(text, |found: &regex::Captures<'_>| {
        match found.get_match().as_str().trim_start_matches('\\') {
            "n" => '\n',
            "t" => ' ',
            "\"" => '"',
            "'" => '\'',
            code => u8::from_str_radix(code.trim_start_matches('u'), 16).map_or(' ', char::from),
        }
        .to_string()
    })
}
