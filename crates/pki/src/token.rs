//! Generates tokens and other random values, and computes the hashes under which they are stored.

use crate::error::Error;
use aws_lc_rs::digest::{SHA256, SHA512, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

const PREFIX: &str = "sha256~";
/// The length of what [`random_text`] returns.
pub const RANDOM_LENGTH: usize = 43;

/// Returns 256 random bits in base64url. The text never starts with `-`, which a command would take for a flag.
pub fn random_text() -> Result<String, Error> {
    loop {
        let bytes = random_bytes::<32>()?;
        let text = URL_SAFE_NO_PAD.encode(bytes);
        if !text.starts_with('-') {
            return Ok(text);
        }
    }
}

pub fn random_bytes<const LENGTH: usize>() -> Result<[u8; LENGTH], Error> {
    let mut bytes = [0; LENGTH];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::Random)?;
    Ok(bytes)
}

/// Eight characters that are easy to type. They name something, and are no secret.
pub fn short_id() -> Result<String, Error> {
    Ok(hex::encode(random_bytes::<4>()?))
}

pub fn new_token() -> Result<String, Error> {
    Ok(format!("{PREFIX}{}", random_text()?))
}

/// Returns the name under which a token or code is stored, or `None` if it lacks our prefix.
pub fn object_name(token: &str) -> Option<String> {
    let secret = token.strip_prefix(PREFIX)?;
    Some(format!("{PREFIX}{}", sha256_base64url(secret.as_bytes())))
}

/// Builds an access token of a session. It starts with the name of the session's object, so that any replica can look
/// that object up directly.
pub fn session_token(session: &str, secret: &str) -> String {
    format!("{session}.{secret}")
}

/// Returns the name of the session's object, if the token has the form that [`session_token`] builds.
pub fn session_of(token: &str) -> Option<&str> {
    let (session, secret) = token.split_once('.')?;
    let session_hash = session.strip_prefix(PREFIX)?;
    if session_hash.len() == RANDOM_LENGTH && secret.len() == RANDOM_LENGTH { Some(session) } else { None }
}

pub fn sha256_base64url(data: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, data))
}

pub fn sha512_base64url(data: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA512, data))
}

pub fn sha256_hex(data: &[u8]) -> String {
    hex::encode(digest(&SHA256, data))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_object_name_hashes_the_text_after_the_prefix() {
        // SHA-256("abc"), the example in FIPS 180.
        assert_eq!(object_name("sha256~abc").unwrap(), "sha256~ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0");
        assert_eq!(object_name("abc"), None);
    }

    #[test]
    fn tokens_have_openshifts_shape() {
        for _ in 0..500 {
            let token = new_token().unwrap();
            assert!(token.len() == 50 && !token.starts_with("sha256~-"));
        }
    }
}
