//! Splits text into lines, and removes what terminals, mail and chat add to them.

use crate::pattern::pattern;
use std::borrow::Cow;
use std::io::{self, BufRead, Read};

/// A longer line is read in pieces of this size.
const MAX_LINE_BYTES: u64 = 2 * 1024 * 1024;

/// What web pages and word processors write, and the text that it stands for.
const REPLACEMENTS: [(&str, &str); 10] = [
    ("&quot;", "\""),
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&#39;", "'"),
    ("“", "\""),
    ("”", "\""),
    ("‘", "'"),
    ("’", "'"),
    ("\u{a0}", " "),
    ("\t", "  "),
];

/// Calls `visit` with the number and the text of each line.
pub(super) fn for_each(
    reader: &mut dyn BufRead,
    first_number: usize,
    mut visit: impl FnMut(usize, &str),
) -> io::Result<()> {
    let mut bytes = Vec::new();
    let mut number = first_number;
    while reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
        // A carriage return by itself ends a line on old Macs, and in output that a terminal redrew.
        for line in String::from_utf8_lossy(&bytes).trim_end().split('\r') {
            visit(number, &clean(line));
        }
        if bytes.ends_with(b"\n") {
            number += 1;
        }
        bytes.clear();
    }
    Ok(())
}

fn clean(line: &str) -> Cow<'_, str> {
    let line = line.trim_end();
    if !may_need_cleaning(line) {
        return Cow::Borrowed(line);
    }
    // Copying often spells a colour's escape character out, or drops it. Joined files have byte order marks inside.
    let colours = pattern!(r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|\u{fffd}|␛)\[[0-9;?]*[A-Za-z]|\[[0-9;]{1,8}m|\u{feff}");
    let mail_quoting = pattern!(r"^\s*(?:> ?)+");
    let mut line = mail_quoting.replace(&colours.replace_all(line, ""), "").into_owned();
    for (written, meant) in REPLACEMENTS {
        if line.contains(written) {
            line = line.replace(written, meant);
        }
    }
    Cow::Owned(line)
}

/// A quick test that spares nearly every line of a large log the work of cleaning.
fn may_need_cleaning(line: &str) -> bool {
    !line.is_ascii()
        || memchr::memchr3(b'\x1b', b'\t', b'&', line.as_bytes()).is_some()
        || line.trim_start().starts_with('>')
        || line.contains("[0m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_replacement_is_made_in_a_line_that_needs_no_other() {
        for (written, meant) in REPLACEMENTS {
            assert_eq!(clean(&format!("a{written}b")), format!("a{meant}b"));
        }
    }

    #[test]
    fn a_long_line_is_read_in_pieces_of_2_mib_that_share_its_number() {
        let pieces_of = |bytes: usize| {
            let mut pieces = Vec::new();
            for_each(&mut "a".repeat(bytes).as_bytes(), 1, |number, line| pieces.push((number, line.len()))).unwrap();
            pieces
        };
        assert_eq!(pieces_of(2 << 20), [(1, 2 << 20)]);
        assert_eq!(pieces_of((2 << 20) + 1), [(1, 2 << 20), (1, 1)]);
    }
}
