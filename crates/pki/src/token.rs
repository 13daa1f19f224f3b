//! Random values, and the hashes that stand for them in storage.

use crate::Error;
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

const PREFIX: &str = "sha256~";
pub const RANDOM_LENGTH: usize = 43;

/// 256 random bits as 43 base64url characters, never starting with `-`, which shells would take for a flag.
pub fn random_text() -> Result<String, Error> {
    loop {
        let mut bytes = [0; 32];
        aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::Random)?;
        let text = URL_SAFE_NO_PAD.encode(bytes);
        if !text.starts_with('-') {
            return Ok(text);
        }
    }
}

pub fn new_token() -> Result<String, Error> {
    Ok(format!("{PREFIX}{}", random_text()?))
}

/// The name of the object that stands for a token or code; `None` if it is not in our form.
pub fn object_name(token: &str) -> Option<String> {
    token.strip_prefix(PREFIX).map(|secret| format!("{PREFIX}{}", sha256_base64url(secret.as_bytes())))
}

/// A session's access token starts with its object's name, so that any replica can find that at once.
pub fn session_token(session: &str, secret: &str) -> String {
    format!("{session}.{secret}")
}

/// The name of the session's object, if this is one of a session's access tokens.
pub fn session_of(token: &str) -> Option<&str> {
    let (session, secret) = token.split_once('.')?;
    (session.strip_prefix(PREFIX)?.len() == RANDOM_LENGTH && secret.len() == RANDOM_LENGTH).then_some(session)
}

pub fn sha256_base64url(data: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, data))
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
