//! The hash formats of Apache's `htpasswd` and `openssl passwd`.

use super::md5_crypt::md5_crypt;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::Secret;
use sha_crypt::Params;
use std::ops::RangeInclusive;
use subtle::ConstantTimeEq;

const BCRYPT_COSTS: RangeInclusive<u32> = 4..=17;
const MAX_BCRYPT_BYTES: usize = 72;
const SHA_CRYPT_ROUNDS: RangeInclusive<u32> = 1_000..=1_000_000;
/// Above this cost (about a second), one account's hash is not allowed to slow every refusal.
const MAX_DECOY_BCRYPT_COST: u32 = 14;
const CRYPT_ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The order in which each format spells out its digest's bytes.
const MD5_ORDER: [usize; 16] = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 4, 10, 5, 11];
const SHA256_ORDER: [usize; 32] = [
    0, 10, 20, 21, 1, 11, 12, 22, 2, 3, 13, 23, 24, 4, 14, 15, 25, 5, 6, 16, 26, 27, 7, 17, 18, 28, 8, 9, 19, 29, 31,
    30,
];
const SHA512_ORDER: [usize; 64] = [
    0, 21, 42, 22, 43, 1, 44, 2, 23, 3, 24, 45, 25, 46, 4, 47, 5, 26, 6, 27, 48, 28, 49, 7, 50, 8, 29, 9, 30, 51, 31,
    52, 10, 53, 11, 32, 12, 33, 54, 34, 55, 13, 56, 14, 35, 15, 36, 57, 37, 58, 16, 59, 17, 38, 18, 39, 60, 40, 61, 19,
    62, 20, 41, 63,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HashFault {
    #[error("its password is plain text, DES crypt or an unknown format; hash it with `htpasswd -B`")]
    Unsupported,
    #[error("its hash is cut short, too long or damaged")]
    Malformed,
    #[error("its hash's cost is out of range (bcrypt: 4 to 17; SHA-crypt: 1,000 to 1,000,000 rounds)")]
    Cost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scheme {
    Sha1,
    Md5,
    Apr1,
    Sha256 { rounds: u32 },
    Sha512 { rounds: u32 },
    Bcrypt { cost: u32 },
}

/// Hashes of one class take the same time, to within a factor of two for SHA-crypt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CostClass(Scheme);

#[derive(Clone, Debug)]
pub struct PasswordHash {
    scheme: Scheme,
    text: Secret,
}

impl PasswordHash {
    pub fn parse(text: &str) -> Result<Self, HashFault> {
        Ok(Self { scheme: scheme(text)?, text: text.into() })
    }

    pub fn is_bcrypt(&self) -> bool {
        matches!(self.scheme, Scheme::Bcrypt { .. })
    }

    pub(super) fn text(&self) -> &str {
        self.text.expose()
    }

    pub(super) fn cost_class(&self) -> CostClass {
        CostClass(match self.scheme {
            Scheme::Sha256 { rounds } => Scheme::Sha256 { rounds: rounds.next_power_of_two() },
            Scheme::Sha512 { rounds } => Scheme::Sha512 { rounds: rounds.next_power_of_two() },
            exact => exact,
        })
    }

    pub(super) fn suits_as_decoy(&self) -> bool {
        !matches!(self.scheme, Scheme::Bcrypt { cost } if cost > MAX_DECOY_BCRYPT_COST)
    }

    pub(super) fn verify(&self, password: &[u8]) -> bool {
        let mut fields = self.text().rsplit('$');
        let (stored, salt) = (fields.next().unwrap_or_default(), fields.next().unwrap_or_default().as_bytes());
        let computed = match self.scheme {
            Scheme::Bcrypt { .. } => return bcrypt::verify(password, self.text()).unwrap_or(false),
            Scheme::Sha1 => Some(format!("{{SHA}}{}", STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, password)))),
            Scheme::Md5 => Some(spell(&md5_crypt(password, b"$1$", salt), &MD5_ORDER)),
            Scheme::Apr1 => Some(spell(&md5_crypt(password, b"$apr1$", salt), &MD5_ORDER)),
            Scheme::Sha256 { rounds } => Params::new(rounds)
                .ok()
                .map(|rounds| spell(&sha_crypt::sha256_crypt(password, salt, rounds), &SHA256_ORDER)),
            Scheme::Sha512 { rounds } => Params::new(rounds)
                .ok()
                .map(|rounds| spell(&sha_crypt::sha512_crypt(password, salt, rounds), &SHA512_ORDER)),
        };
        computed.is_some_and(|computed| computed.as_bytes().ct_eq(stored.as_bytes()).into())
    }
}

/// A new bcrypt hash at cost 10. Fails if bcrypt would not read the whole password.
pub fn bcrypt_hash(password: &Secret) -> Result<Secret, bcrypt::BcryptError> {
    // The crate's own check counts a final NUL, and so refuses a password that just fits.
    match password.expose().len() {
        ..=MAX_BCRYPT_BYTES => bcrypt::hash(password.expose(), 10).map(Secret::from),
        length => Err(bcrypt::BcryptError::Truncation(length)),
    }
}

fn scheme(text: &str) -> Result<Scheme, HashFault> {
    let well_formed = |holds: bool, scheme: Scheme| holds.then_some(scheme).ok_or(HashFault::Malformed);
    if let Some(encoded) = text.strip_prefix("{SHA}") {
        return well_formed(STANDARD.decode(encoded).is_ok_and(|bytes| bytes.len() == 20), Scheme::Sha1);
    }
    let fields: Vec<&str> = text.splitn(6, '$').collect();
    match fields.as_slice() {
        ["", "2a" | "2b" | "2y", cost, rest] => {
            let scheme = Scheme::Bcrypt { cost: number_within(cost, &BCRYPT_COSTS)? };
            well_formed(is_spelled(rest, 53) && text.parse::<bcrypt::HashParts>().is_ok(), scheme)
        }
        ["", id @ ("1" | "apr1"), salt, stored] => {
            well_formed(salt.len() <= 8 && is_spelled(stored, 22), if *id == "1" { Scheme::Md5 } else { Scheme::Apr1 })
        }
        ["", id @ ("5" | "6"), setting @ .., salt, stored] => {
            let rounds = match setting {
                [] => Params::RECOMMENDED_ROUNDS,
                [rounds] => number_within(rounds.strip_prefix("rounds=").unwrap_or_default(), &SHA_CRYPT_ROUNDS)?,
                _ => return Err(HashFault::Malformed),
            };
            let (scheme, length) =
                if *id == "5" { (Scheme::Sha256 { rounds }, 43) } else { (Scheme::Sha512 { rounds }, 86) };
            well_formed(salt.len() <= 16 && is_spelled(stored, length), scheme)
        }
        ["", "2a" | "2b" | "2y" | "1" | "apr1" | "5" | "6", ..] => Err(HashFault::Malformed),
        _ => Err(HashFault::Unsupported),
    }
}

fn number_within(text: &str, range: &RangeInclusive<u32>) -> Result<u32, HashFault> {
    let number = text.parse().map_err(|_| HashFault::Malformed)?;
    range.contains(&number).then_some(number).ok_or(HashFault::Cost)
}

fn is_spelled(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| CRYPT_ALPHABET.contains(&byte))
}

/// crypt(3)'s base 64: bytes are taken three at a time, and each group is written low bits first.
fn spell(digest: &[u8], order: &[usize]) -> String {
    let mut text = String::new();
    for group in order.chunks(3) {
        let bits = group.iter().filter_map(|&at| digest.get(at)).fold(0, |bits, &byte| bits << 8 | usize::from(byte));
        let digits = (0..=group.len()).filter_map(|place| CRYPT_ALPHABET.get(bits >> (6 * place) & 63));
        text.extend(digits.copied().map(char::from));
    }
    text
}
