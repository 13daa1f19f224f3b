//! Verifies an ID token: first its signature, and then its claims (OpenID Connect Core, section 3.1.3.7).

use super::claims::Claims;
use crate::remote::message::quoted;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, crypto};
use serde_json::Value;

const CLOCK_SKEW_SECONDS: f64 = 120.0;
const MAX_SUBJECT_BYTES: usize = 512;
const MALFORMED: &str = "the ID token is not a signed JWT";

/// One of the provider's public signing keys.
pub(super) struct Key {
    /// The key's `kid`. It is empty if the provider gives none.
    id: String,
    /// The key's `alg`. It is empty if the provider gives none.
    algorithm: String,
    key: DecodingKey,
}

impl Key {
    /// Returns `None` unless the JWK is a public signing key of a supported type. A key set may hold other keys too.
    pub fn from_jwk(jwk: &Value) -> Option<Self> {
        let text = |field: &str| jwk.get(field).and_then(Value::as_str).unwrap_or_default();
        if !matches!(text("use"), "" | "sig") {
            return None;
        }
        let key = match (text("kty"), text("crv")) {
            ("RSA", _) => {
                DecodingKey::from_rsa_raw_components(&decode_integer(text("n"))?, &decode_integer(text("e"))?)
            }
            ("EC", "P-256" | "P-384") => DecodingKey::from_ec_components(text("x"), text("y")).ok()?,
            ("OKP", "Ed25519") => DecodingKey::from_ed_components(text("x")).ok()?,
            _ => return None,
        };
        Some(Self { id: text("kid").to_owned(), algorithm: text("alg").to_owned(), key })
    }
}

/// Decodes an RSA parameter. Some providers pad the base64, or keep the zero byte with which Java starts a positive
/// number, although RFC 7518 forbids both.
fn decode_integer(encoded: &str) -> Option<Vec<u8>> {
    let bytes = URL_SAFE_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
    Some(bytes.into_iter().skip_while(|byte| *byte == 0).collect())
}

/// Returns the token's claims, or `None` if none of `keys` signed it. A key in the token's own header is never used.
pub(super) fn verify_signature(token: &str, keys: &[Key]) -> Result<Option<Claims>, String> {
    let (signed_part, signature) = token.rsplit_once('.').ok_or(MALFORMED)?;
    let (header, payload) = signed_part.split_once('.').ok_or(MALFORMED)?;
    let header = decode_json(header).ok_or(MALFORMED)?;
    let claims = decode_json(payload).ok_or(MALFORMED)?;
    if header.get("crit").is_some() {
        return Err("the ID token needs an extension that is not supported".into());
    }
    let algorithm_name = header.text("alg");
    let algorithm = match algorithm_name.parse::<Algorithm>() {
        Ok(algorithm) if algorithm.family() != AlgorithmFamily::Hmac => algorithm,
        _ => {
            let name = quoted(algorithm_name);
            return Err(format!(
                "the ID token's algorithm is {name}; have the provider sign with a public key, as RS256 does"
            ));
        }
    };
    let key_id = header.text("kid");
    let has_signed = |key: &Key| {
        (key_id.is_empty() || key.id.is_empty() || key.id == key_id)
            && (key.algorithm.is_empty() || key.algorithm == algorithm_name)
            && key.key.family() == algorithm.family()
            && crypto::verify(signature, signed_part.as_bytes(), &key.key, algorithm).unwrap_or(false)
    };
    Ok(keys.iter().any(has_signed).then_some(claims))
}

fn decode_json(part: &str) -> Option<Claims> {
    let json = URL_SAFE_NO_PAD.decode(part).ok()?;
    serde_json::from_slice(&json).ok()
}

pub(super) struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    /// `None` for the password grant and for a refresh, which send no nonce.
    pub nonce: Option<&'a str>,
}

/// An error is the rest of a sentence that starts with "the ID token".
pub(super) fn check_claims(claims: &Claims, expected: &Expected<'_>, now: Timestamp) -> Result<(), String> {
    if claims.text("iss") != expected.issuer {
        return Err(format!("has the issuer {}, not {}", quoted(claims.text("iss")), quoted(expected.issuer)));
    }

    let audiences = match claims.get("aud") {
        Some(Value::Array(audiences)) => audiences.as_slice(),
        Some(audience) => std::slice::from_ref(audience),
        None => &[],
    };
    if !audiences.iter().any(|audience| audience == expected.client_id) {
        return Err("has an audience other than our clientID".into());
    }
    let needs_authorized_party = claims.get("azp").is_some() || audiences.len() > 1;
    if needs_authorized_party && claims.text("azp") != expected.client_id {
        return Err("does not name our clientID as its authorized party (azp)".into());
    }

    let now = now.as_duration().as_secs_f64();
    let expires_at = claims.get("exp").and_then(Value::as_f64);
    if expires_at.is_none_or(|expires_at| now - expires_at > CLOCK_SKEW_SECONDS) {
        return Err("has expired, or has no expiry; compare the clocks".into());
    }
    if let Some(not_before) = claims.get("nbf")
        && not_before.as_f64().is_none_or(|not_before| not_before - now > CLOCK_SKEW_SECONDS)
    {
        return Err("is not valid yet; compare the clocks".into());
    }

    if let Some(nonce) = expected.nonce
        && claims.get("nonce").and_then(Value::as_str) != Some(nonce)
    {
        return Err("does not have this login's nonce".into());
    }
    if !(1..=MAX_SUBJECT_BYTES).contains(&claims.text("sub").len()) {
        return Err(format!("has no sub of 1 to {MAX_SUBJECT_BYTES} bytes"));
    }
    Ok(())
}
