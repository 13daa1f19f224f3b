//! Changes one account in a password file, and leaves every other byte as it was saved.

use super::{LineFault, MAX_NAME_BYTES, PasswordFile, entry};
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use portcullis_api::Secret;

const DAMAGED: &str = "it starts as UTF-16 and does not go on so; save it as UTF-8";

impl PasswordFile {
    /// The rule that `name` breaks, if a line with it would be read as another name or as none.
    pub fn check_name(name: &str) -> Result<(), &'static str> {
        let rules = [
            (name.is_empty(), "must not be empty"),
            (name.len() > MAX_NAME_BYTES, "must be at most 255 bytes"),
            (name.contains(':'), "must not contain ':'"),
            (name.starts_with('#'), "must not start with '#'"),
            (name.contains(char::is_control), "must not contain control characters"),
            (name.contains(['\u{feff}', char::REPLACEMENT_CHARACTER]), "must not contain U+FEFF or U+FFFD"),
            (name.trim() != name, "must not start or end with white space"),
        ];
        rules.into_iter().find(|&(is_broken, _)| is_broken).map_or(Ok(()), |(_, rule)| Err(rule))
    }

    /// Replaces the hash in the line that counts for `name`, or adds a line.
    pub fn with_hash(saved: &[u8], name: &str, hash: &Secret) -> Result<Vec<u8>, &'static str> {
        Self::check_name(name)?;
        rewrite(saved, |lines| {
            let last = lines.iter_mut().rfind(|line| owner(line).is_some_and(|(owner, _)| owner == name));
            if let Some(line) = last.filter(|line| is_entry_of(line, name)) {
                let (text, ending) = split_ending(line);
                let mut fields: Vec<&[u8]> = text.split(|&byte| byte == b':').collect();
                fields.iter_mut().skip(1).take(1).for_each(|field| *field = hash.expose().as_bytes());
                *line = [&fields.join(&b':'), ending].concat();
                return;
            }
            let mut endings = lines.iter().map(|line| split_ending(line).1);
            let usual = endings.find(|ending| !ending.is_empty()).unwrap_or(b"\n").to_vec();
            if let Some(unfinished) = lines.last_mut().filter(|line| split_ending(line).1.is_empty()) {
                unfinished.extend(&usual);
            }
            lines.push([name.as_bytes(), b":", hash.expose().as_bytes(), &usual].concat());
        })
    }

    /// Drops every line for `name`, since an earlier one would otherwise come back into force.
    pub fn without(saved: &[u8], name: &str) -> Result<Vec<u8>, &'static str> {
        rewrite(saved, |lines| lines.retain(|line| !is_entry_of(line, name)))
    }
}

/// The name that a line starts with, and whether someone else's entry has been run into it.
fn owner(line: &[u8]) -> Option<(String, bool)> {
    let line = String::from_utf8_lossy(line);
    let entry = entry(&line)?;
    let is_joined = PasswordFile::default().add(entry) == Err(LineFault::Joined);
    Some((entry.split_once(':')?.0.trim().to_owned(), is_joined))
}

fn is_entry_of(line: &[u8], name: &str) -> bool {
    owner(line).is_some_and(|(owner, is_joined)| owner == name && !is_joined)
}

fn split_ending(line: &[u8]) -> (&[u8], &[u8]) {
    line.split_at(line.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(line.len()))
}

/// `change` gets the lines with their endings. They are bytes, since a comment need not be UTF-8.
fn rewrite(saved: &[u8], change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Result<Vec<u8>, &'static str> {
    let (encoding, mark_length) = Encoding::for_bom(saved).unwrap_or((UTF_8, 0));
    let (mark, body) = saved.split_at(mark_length);
    let edit = |text: &[u8]| {
        let is_same_line = |one: &u8, next: &u8| !b"\r\n".contains(one) || [*one, *next] == *b"\r\n";
        let mut lines = text.chunk_by(is_same_line).map(<[u8]>::to_vec).collect();
        change(&mut lines);
        lines.concat()
    };
    if encoding == UTF_8 {
        return Ok([mark, &edit(body)].concat());
    }
    let text = encoding.decode_without_bom_handling_and_without_replacement(body).ok_or(DAMAGED)?;
    let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
    let edited = edit(text.as_bytes());
    Ok(mark.iter().copied().chain(String::from_utf8_lossy(&edited).encode_utf16().flat_map(bytes)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const OLD: &str = "{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=";
    const NEW: &str = "{SHA}qUqP5cyxm6YcTAhz05Hph5gvu9M=";

    fn spelled(text: &str) -> String {
        text.replace("OLD", OLD).replace("NEW", NEW)
    }

    #[test]
    fn only_the_account_changes_in_every_encoding_and_line_ending() {
        let cases = [
            // The file, with zoë's new hash, and without her.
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
                        [before, set, removed].map(|text| encode(spelled(text).replace('\n', ending)));
                    assert_eq!(PasswordFile::with_hash(&saved, "zoë", &NEW.into()), Ok(set), "{before:?} {ending:?}");
                    assert_eq!(PasswordFile::without(&saved, "zoë"), Ok(removed), "{before:?} {ending:?}");
                }
            }
        }
    }

    #[test]
    fn bytes_that_are_not_utf8_stay_and_damaged_utf16_is_refused() {
        let expected = [b"# caf\xe9\n", spelled("a:NEW\n").as_bytes()].concat();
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
            let saved = spelled(&text).into_bytes();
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
