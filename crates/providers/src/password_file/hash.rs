//! The hash formats of Apache's `htpasswd` and `openssl passwd`.

use super::md5_crypt::md5_crypt;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use base64ct::{Base64ShaCrypt, Encoding};
use portcullis_api::Secret;
use sha_crypt::Params;
use std::ops::RangeInclusive;
use subtle::ConstantTimeEq;

const BCRYPT_COSTS: RangeInclusive<u32> = 4..=17;
const NEW_BCRYPT_COST: u32 = 10;
const MAX_BCRYPT_BYTES: usize = 72;
const SHA_CRYPT_ROUNDS: RangeInclusive<u32> = 1_000..=1_000_000;
/// Every refusal computes the decoy hashes. A hash above this cost takes over a second, and would slow them all down.
const MAX_DECOY_BCRYPT_COST: u32 = 14;

// The order in which each format encodes the bytes of its digest. The sha-crypt crate can apply these itself, but it
// then rejects salts such as `my_salt!`, which `openssl passwd` writes.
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

/// Hashes of the same class take the same time to compute. For SHA-crypt, that is true to within a factor of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CostClass(Scheme);

#[derive(Clone, Debug)]
pub struct PasswordHash {
    scheme: Scheme,
    text: Secret,
}

impl PasswordHash {
    pub fn parse(text: &str) -> Result<Self, HashFault> {
        Ok(Self { scheme: parse_scheme(text)?, text: text.into() })
    }

    pub fn is_bcrypt(&self) -> bool {
        matches!(self.scheme, Scheme::Bcrypt { .. })
    }

    pub(super) fn text(&self) -> &Secret {
        &self.text
    }

    pub(crate) fn cost_class(&self) -> CostClass {
        CostClass(match self.scheme {
            Scheme::Sha256 { rounds } => Scheme::Sha256 { rounds: rounds.next_power_of_two() },
            Scheme::Sha512 { rounds } => Scheme::Sha512 { rounds: rounds.next_power_of_two() },
            other => other,
        })
    }

    pub(crate) fn is_cheap_enough_for_decoy(&self) -> bool {
        !matches!(self.scheme, Scheme::Bcrypt { cost } if cost > MAX_DECOY_BCRYPT_COST)
    }

    pub(crate) fn verify(&self, password: &[u8]) -> bool {
        let text = self.text.expose();
        // The crypt formats end in `$SALT$CHECKSUM`. A SHA-1 hash has no `$`, so all of it is the checksum.
        let mut fields = text.rsplit('$');
        let checksum = fields.next().unwrap_or_default();
        let salt = fields.next().unwrap_or_default().as_bytes();
        let computed = match self.scheme {
            Scheme::Bcrypt { .. } => return bcrypt::verify(password, text).unwrap_or(false),
            Scheme::Sha1 => format!("{{SHA}}{}", STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, password))),
            Scheme::Md5 => encode_checksum(&md5_crypt(password, b"$1$", salt), &MD5_ORDER),
            Scheme::Apr1 => encode_checksum(&md5_crypt(password, b"$apr1$", salt), &MD5_ORDER),
            Scheme::Sha256 { rounds } => {
                let Ok(params) = Params::new(rounds) else { return false };
                encode_checksum(&sha_crypt::sha256_crypt(password, salt, params), &SHA256_ORDER)
            }
            Scheme::Sha512 { rounds } => {
                let Ok(params) = Params::new(rounds) else { return false };
                encode_checksum(&sha_crypt::sha512_crypt(password, salt, params), &SHA512_ORDER)
            }
        };
        computed.as_bytes().ct_eq(checksum.as_bytes()).into()
    }
}

/// Hashes a new password with bcrypt. Fails if the password is so long that bcrypt would ignore its end.
pub fn bcrypt_hash(password: &Secret) -> Result<Secret, bcrypt::BcryptError> {
    // The bcrypt crate's own length check counts a final NUL, and so refuses a password that just fits.
    let length = password.expose().len();
    if length > MAX_BCRYPT_BYTES {
        return Err(bcrypt::BcryptError::Truncation(length));
    }
    bcrypt::hash(password.expose(), NEW_BCRYPT_COST).map(Secret::from)
}

/// Recognizes the format of a hash, and checks that the hash is well formed.
fn parse_scheme(text: &str) -> Result<Scheme, HashFault> {
    if let Some(encoded) = text.strip_prefix("{SHA}") {
        let is_well_formed = STANDARD.decode(encoded).is_ok_and(|bytes| bytes.len() == 20);
        return if is_well_formed { Ok(Scheme::Sha1) } else { Err(HashFault::Malformed) };
    }
    let fields: Vec<&str> = text.splitn(6, '$').collect();
    let (scheme, is_well_formed) = match fields.as_slice() {
        ["", "2a" | "2b" | "2y", cost, salt_and_checksum] => {
            let cost = parse_cost(cost, &BCRYPT_COSTS)?;
            let is_well_formed = is_crypt_base64(salt_and_checksum, 53) && text.parse::<bcrypt::HashParts>().is_ok();
            (Scheme::Bcrypt { cost }, is_well_formed)
        }
        ["", "1", salt, checksum] => (Scheme::Md5, salt.len() <= 8 && is_crypt_base64(checksum, 22)),
        ["", "apr1", salt, checksum] => (Scheme::Apr1, salt.len() <= 8 && is_crypt_base64(checksum, 22)),
        ["", "5", options @ .., salt, checksum] => {
            (Scheme::Sha256 { rounds: parse_rounds(options)? }, salt.len() <= 16 && is_crypt_base64(checksum, 43))
        }
        ["", "6", options @ .., salt, checksum] => {
            (Scheme::Sha512 { rounds: parse_rounds(options)? }, salt.len() <= 16 && is_crypt_base64(checksum, 86))
        }
        ["", "2a" | "2b" | "2y" | "1" | "apr1" | "5" | "6", ..] => return Err(HashFault::Malformed),
        _ => return Err(HashFault::Unsupported),
    };
    if is_well_formed { Ok(scheme) } else { Err(HashFault::Malformed) }
}

/// Reads the optional `rounds=N` field of SHA-crypt.
fn parse_rounds(options: &[&str]) -> Result<u32, HashFault> {
    match options {
        [] => Ok(Params::RECOMMENDED_ROUNDS),
        [option] => parse_cost(option.strip_prefix("rounds=").ok_or(HashFault::Malformed)?, &SHA_CRYPT_ROUNDS),
        _ => Err(HashFault::Malformed),
    }
}

fn parse_cost(text: &str, allowed: &RangeInclusive<u32>) -> Result<u32, HashFault> {
    let cost = text.parse().map_err(|_| HashFault::Malformed)?;
    if allowed.contains(&cost) { Ok(cost) } else { Err(HashFault::Cost) }
}

fn is_crypt_base64(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'/'))
}

/// Encodes a digest as crypt(3) does. `order` lists each group of three bytes with the most significant first, as the
/// specifications do, but the encoder takes the least significant first.
fn encode_checksum(digest: &[u8], order: &[usize]) -> String {
    let indexes = order.chunks(3).flat_map(|group| group.iter().rev());
    let bytes: Vec<u8> = indexes.filter_map(|&index| digest.get(index).copied()).collect();
    Base64ShaCrypt::encode_string(&bytes)
}
