//! Random values, and the hashes that stand for them in storage.

use crate::Error;
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

const PREFIX: &str = "sha256~";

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
