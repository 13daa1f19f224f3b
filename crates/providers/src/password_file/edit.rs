//! Changes one account in a password file, and leaves every other byte as it was saved.

use super::file::{LineFault, MAX_NAME_BYTES, PasswordFile, entry_in};
use encoding_rs::{UTF_8, UTF_16LE};
use portcullis_api::Secret;

const BYTE_ORDER_MARK: &str = "\u{feff}";
const DAMAGED: &str = "it starts as UTF-16 and does not go on so; save it as UTF-8";

impl PasswordFile {
    /// Checks that a line with this name would be read back as the same name. The error is the rule that it breaks.
    pub fn check_name(name: &str) -> Result<(), &'static str> {
        if name.is_empty() {
            Err("must not be empty")
        } else if name.len() > MAX_NAME_BYTES {
            Err("must be at most 255 bytes")
        } else if name.contains(':') {
            Err("must not contain ':'")
        } else if name.starts_with('#') {
            Err("must not start with '#'")
        } else if name.contains(char::is_control) {
            Err("must not contain control characters")
        } else if name.contains(['\u{feff}', char::REPLACEMENT_CHARACTER]) {
            Err("must not contain U+FEFF or U+FFFD")
        } else if name.trim() != name {
            Err("must not start or end with white space")
        } else {
            Ok(())
        }
    }

    /// Replaces the hash in the last line for `name`, which is the one that counts. If there is none, adds a line.
    pub fn with_hash(saved: &[u8], name: &str, hash: &Secret) -> Result<Vec<u8>, &'static str> {
        Self::check_name(name)?;
        edit_file(saved, |lines| match lines.iter_mut().rfind(|line| line.starts_with_name(name)) {
            Some(line) if !line.holds_two_entries() => line.set_hash(hash),
            _ => append(lines, format!("{name}:{}", hash.expose())),
        })
    }

    /// Removes every line for `name`. If only the last one were removed, an earlier one would count again.
    pub fn without(saved: &[u8], name: &str) -> Result<Vec<u8>, &'static str> {
        edit_file(saved, |lines| lines.retain(|line| !line.starts_with_name(name) || line.holds_two_entries()))
    }
}

/// One line of the file. It is kept as bytes, because a comment may be in some other encoding than UTF-8.
struct Line {
    content: Vec<u8>,
    /// LF, CRLF or CR. It is empty if the file ends without a line break.
    ending: Vec<u8>,
}

impl Line {
    fn starts_with_name(&self, name: &str) -> bool {
        let content = String::from_utf8_lossy(&self.content);
        let fields = entry_in(&content).and_then(|entry| entry.split_once(':'));
        fields.is_some_and(|(first, _)| first.trim() == name)
    }

    /// Such a line is never edited or removed, because its second entry may be someone else's.
    fn holds_two_entries(&self) -> bool {
        let content = String::from_utf8_lossy(&self.content);
        entry_in(&content).is_some_and(|entry| PasswordFile::default().add(entry) == Err(LineFault::Joined))
    }

    fn set_hash(&mut self, hash: &Secret) {
        let mut fields: Vec<&[u8]> = self.content.split(|&byte| byte == b':').collect();
        if let Some(field) = fields.get_mut(1) {
            *field = hash.expose().as_bytes();
        }
        self.content = fields.join(&b':');
    }
}

/// Adds a line, with the same line ending as the file's first line.
fn append(lines: &mut Vec<Line>, content: String) {
    let ending = match lines.first() {
        Some(first) if !first.ending.is_empty() => first.ending.clone(),
        _ => b"\n".to_vec(),
    };
    if let Some(last) = lines.last_mut()
        && last.ending.is_empty()
    {
        last.ending.clone_from(&ending);
    }
    lines.push(Line { content: content.into_bytes(), ending });
}

/// Applies `change` to the file's lines, and returns the file in the encoding that it had.
fn edit_file(saved: &[u8], change: impl FnOnce(&mut Vec<Line>)) -> Result<Vec<u8>, &'static str> {
    let (text, encoding, had_errors) = UTF_8.decode(saved);
    if encoding == UTF_8 {
        // Decoding replaces bytes that are not UTF-8, so the saved bytes are edited instead of the text.
        return Ok(edit_lines(saved, change));
    }
    if had_errors {
        return Err(DAMAGED);
    }
    let edited = edit_lines(format!("{BYTE_ORDER_MARK}{text}").as_bytes(), change);
    // encoding_rs decodes UTF-16, but has no encoder for it.
    let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
    Ok(String::from_utf8_lossy(&edited).encode_utf16().flat_map(to_bytes).collect())
}

fn edit_lines(file: &[u8], change: impl FnOnce(&mut Vec<Line>)) -> Vec<u8> {
    // A byte order mark stays at the start of the file, even if the first line is removed.
    let mark = if file.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
    let (mark, body) = file.split_at(mark.len());
    let mut lines = split_lines(body);
    change(&mut lines);

    let mut edited = mark.to_vec();
    for line in lines {
        edited.extend(line.content);
        edited.extend(line.ending);
    }
    edited
}

fn split_lines(mut rest: &[u8]) -> Vec<Line> {
    let mut lines = Vec::new();
    while !rest.is_empty() {
        let content_length = rest.iter().position(|byte| matches!(byte, b'\r' | b'\n')).unwrap_or(rest.len());
        let (content, after_content) = rest.split_at(content_length);
        let ending_length = match after_content {
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            _ => 1,
        };
        let (ending, after_ending) = after_content.split_at(ending_length);
        lines.push(Line { content: content.to_vec(), ending: ending.to_vec() });
        rest = after_ending;
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const OLD: &str = "{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=";
    const NEW: &str = "{SHA}qUqP5cyxm6YcTAhz05Hph5gvu9M=";

    fn with_real_hashes(text: &str) -> String {
        text.replace("OLD", OLD).replace("NEW", NEW)
    }

    #[test]
    fn only_the_account_changes_in_every_encoding_and_line_ending() {
        let cases = [
            // Each case has the file before, after zoë's hash is set, and after she is removed.
            ("", "zoë:NEW\n", ""),
            ("# staff\nbob:OLD", "# staff\nbob:OLD\nzoë:NEW\n", "# staff\nbob:OLD"),
            ("zoë:OLD\n\nbroken\n", "zoë:NEW\n\nbroken\n", "\nbroken\n"),
            ("#zoë:OLD\nZoë:OLD\n", "#zoë:OLD\nZoë:OLD\nzoë:NEW\n", "#zoë:OLD\nZoë:OLD\n"),
            ("zoë:OLD\nbob:OLD\n zoë :OLD:Zoë Å:x", "zoë:OLD\nbob:OLD\n zoë :NEW:Zoë Å:x", "bob:OLD\n"),
            ("zoë:OLD\nzoë:!locked\n", "zoë:OLD\nzoë:NEW\n", ""),
            ("zoë:OLD\nzoë:OLDbob:OLD\n", "zoë:OLD\nzoë:OLDbob:OLD\nzoë:NEW\n", "zoë:OLDbob:OLD\n"),
        ];
        let encodings: [fn(String) -> Vec<u8>; 4] = [
            String::into_bytes,
            |text| format!("\u{feff}{text}").into_bytes(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for (before, set, removed) in cases {
            for ending in ["\n", "\r\n", "\r"].into_iter().filter(|&ending| ending == "\n" || !before.is_empty()) {
                for encode in encodings {
                    let [saved, set, removed] =
                        [before, set, removed].map(|text| encode(with_real_hashes(text).replace('\n', ending)));
                    assert_eq!(PasswordFile::with_hash(&saved, "zoë", &NEW.into()), Ok(set), "{before:?} {ending:?}");
                    assert_eq!(PasswordFile::without(&saved, "zoë"), Ok(removed), "{before:?} {ending:?}");
                }
            }
        }
    }

    #[test]
    fn bytes_that_are_not_utf8_stay_and_damaged_utf16_is_refused() {
        let expected = [b"# caf\xe9\n", with_real_hashes("a:NEW\n").as_bytes()].concat();
        assert_eq!(PasswordFile::with_hash(b"# caf\xe9", "a", &NEW.into()), Ok(expected));
        assert_eq!(PasswordFile::with_hash(b"\xff\xfe#\0\n", "a", &NEW.into()), Err(DAMAGED));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_edit_takes_effect_and_touches_no_other_account(
            text in r"((a|b|#a|\u{feff}a| a)(:OLD|:OLD|:x|)(\n|\n|\r\n|\r|)){0,8}",
            name in r"a|[ab#: \u{feff}\u{a0}\n]{0,3}",
        ) {
            let saved = with_real_hashes(&text).into_bytes();
            let others = |saved: &[u8]| {
                let mut file = PasswordFile::parse(saved);
                file.hashes.remove(&name);
                file.cleaned()
            };
            let removed = PasswordFile::without(&saved, &name).unwrap();
            prop_assert!(!PasswordFile::parse(&removed).has(&name) && others(&removed) == others(&saved));
            match PasswordFile::with_hash(&saved, &name, &NEW.into()) {
                Ok(set) => {
                    prop_assert!(PasswordFile::parse(&set).has_hash(&name, &NEW.into()));
                    prop_assert!(others(&set) == others(&saved));
                }
                Err(rule) => prop_assert_eq!(PasswordFile::check_name(&name), Err(rule)),
            }
        }
    }
}
