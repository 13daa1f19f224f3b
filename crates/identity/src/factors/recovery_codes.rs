//! Codes that each stand in once for a lost factor. Each has 80 random bits, so guesses at them need no limit, and a
//! plain hash is enough.

use crate::error::Error;
use portcullis_api::Secret;
use portcullis_pki::token::{random_bytes, sha256_base64url};

const COUNT: usize = 10;
/// These 32 leave out `i`, `l`, `o` and `1`, which are easy to misread.
const ALPHABET: &[u8; 32] = b"abcdefghjkmnpqrstuvwxyz023456789";
const GROUPS: usize = 4;
const GROUP_LENGTH: usize = 4;
/// The length of a code with its hyphens.
pub(crate) const LENGTH: usize = GROUPS * (GROUP_LENGTH + 1) - 1;

pub(crate) struct RecoveryCodes {
    pub codes: Vec<String>,
    pub hashes: Vec<Secret>,
}

pub(crate) fn generate() -> Result<RecoveryCodes, Error> {
    let group = |_| -> Result<String, Error> {
        let positions = random_bytes::<GROUP_LENGTH>()?.map(|byte| usize::from(byte) % ALPHABET.len());
        Ok(positions.iter().filter_map(|&position| ALPHABET.get(position)).map(|&byte| char::from(byte)).collect())
    };
    let code = |_| Ok((0..GROUPS).map(group).collect::<Result<Vec<_>, Error>>()?.join("-"));
    let codes: Vec<String> = (0..COUNT).map(code).collect::<Result<_, Error>>()?;
    Ok(RecoveryCodes { hashes: codes.iter().map(|code| hash(code)).collect(), codes })
}

/// Case, spaces and hyphens do not matter.
pub(super) fn hash(typed: &str) -> Secret {
    let characters: String = typed.chars().filter(char::is_ascii_alphanumeric).collect();
    sha256_base64url(characters.to_ascii_lowercase().as_bytes()).into()
}

/// Whether the text is laid out as a code is shown.
pub(crate) fn is_code(text: &str) -> bool {
    let is_group = |group: &str| {
        group.len() == GROUP_LENGTH && group.bytes().all(|byte| ALPHABET.contains(&byte.to_ascii_lowercase()))
    };
    text.len() == LENGTH && text.split('-').all(is_group)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_codes_match_only_with_the_right_letters_and_digits() {
        let stored = hash("abcd-efgh-2345-wxyz");
        portcullis_fuzz::fuzz_text(3000, &["abcd-efgh-2345-wxyz", "ABCD EFGH 2345 WXYZ"], "a|l|–|\u{212a}", |typed| {
            let significant = typed.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase());
            let is_match = hash(typed) == stored;
            assert_eq!(is_match, significant.eq(*b"abcdefgh2345wxyz"));
            assert!(!is_code(typed) || typed.split('-').map(str::len).eq([GROUP_LENGTH; GROUPS]));
            (is_match, is_code(typed))
        });
    }
}
