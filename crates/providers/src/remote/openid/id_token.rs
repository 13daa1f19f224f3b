//! ID tokens: the signature, and then the checks of OpenID Connect Core, section 3.1.3.7.

use super::claims::Claims;
use crate::remote::http_client::quoted;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, crypto};
use serde_json::Value;

const CLOCK_SKEW_SECONDS: f64 = 120.0;
const MAX_SUBJECT_BYTES: usize = 512;

pub(super) struct Key {
    id: String,
    /// Empty if the provider does not say.
    algorithm: String,
    key: DecodingKey,
}

impl Key {
    /// `None` for one that is not a public signing key of a known kind. A set may hold such keys beside good ones.
    pub fn from_jwk(jwk: &Value) -> Option<Self> {
        let text = |field: &str| jwk.get(field).and_then(Value::as_str).unwrap_or_default();
        let bytes = |field| URL_SAFE_NO_PAD.decode(text(field).trim_end_matches('=')).ok();
        // Some providers keep the zero with which Java starts a positive number.
        let number = |field| Some(bytes(field)?.into_iter().skip_while(|byte| *byte == 0).collect::<Vec<u8>>());
        let key = match (text("use"), text("kty"), text("crv")) {
            ("" | "sig", "RSA", _) => DecodingKey::from_rsa_raw_components(&number("n")?, &number("e")?),
            ("" | "sig", "EC", "P-256" | "P-384") => DecodingKey::from_ec_components(text("x"), text("y")).ok()?,
            ("" | "sig", "OKP", "Ed25519") => DecodingKey::from_ed_components(text("x")).ok()?,
            _ => return None,
        };
        Some(Self { id: text("kid").to_owned(), algorithm: text("alg").to_owned(), key })
    }
}

/// The token's claims, or `None` if none of these keys signed it. Keys that the token itself offers are never used.
pub(super) fn read(token: &str, keys: &[Key]) -> Result<Option<Claims>, String> {
    let malformed = || "the ID token is not a signed JWT".to_owned();
    let decode = |part: &str| serde_json::from_slice::<Claims>(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
    let (message, signature) = token.rsplit_once('.').ok_or_else(malformed)?;
    let (header, payload) = message.split_once('.').ok_or_else(malformed)?;
    let (header, claims) = decode(header).zip(decode(payload)).ok_or_else(malformed)?;
    if header.get("crit").is_some() {
        return Err("the ID token needs an extension that is not supported".into());
    }
    let (name, id) = (header.text("alg"), header.text("kid"));
    let algorithm = name.parse::<Algorithm>().ok().filter(|algorithm| algorithm.family() != AlgorithmFamily::Hmac);
    let algorithm = algorithm.ok_or_else(|| {
        format!("the ID token's algorithm is {}; have the provider sign with a public key, as RS256 does", quoted(name))
    })?;
    let has_signed = |key: &Key| {
        (id.is_empty() || key.id.is_empty() || key.id == id)
            && (key.algorithm.is_empty() || key.algorithm == name)
            && key.key.family() == algorithm.family()
            && crypto::verify(signature, message.as_bytes(), &key.key, algorithm).unwrap_or(false)
    };
    Ok(keys.iter().any(has_signed).then_some(claims))
}

pub(super) struct Expected<'a> {
    pub issuer: &'a str,
    pub client: &'a str,
    /// `None` for a grant without a browser.
    pub nonce: Option<&'a str>,
}

/// The error continues "the ID token".
pub(super) fn check(claims: &Claims, expected: &Expected<'_>, now: Timestamp) -> Result<(), String> {
    let audiences = match claims.get("aud") {
        Some(Value::Array(audiences)) => audiences.as_slice(),
        one => one.map(std::slice::from_ref).unwrap_or_default(),
    };
    let names_party = claims.get("azp").is_some() || audiences.len() > 1;
    let seconds_until = |time: &Value| Some(time.as_f64()? - now.as_duration().as_secs_f64());
    if claims.text("iss") != expected.issuer {
        Err(format!("has the issuer {}, not {}", quoted(claims.text("iss")), quoted(expected.issuer)))
    } else if !audiences.iter().any(|audience| audience == expected.client) {
        Err("has an audience other than our clientID".into())
    } else if names_party && claims.text("azp") != expected.client {
        Err("does not name our clientID as its authorized party (azp)".into())
    } else if claims.get("exp").and_then(seconds_until).is_none_or(|left| left < -CLOCK_SKEW_SECONDS) {
        Err("has expired, or has no expiry; compare the clocks".into())
    } else if claims.get("nbf").is_some_and(|start| seconds_until(start).is_none_or(|wait| wait > CLOCK_SKEW_SECONDS)) {
        Err("is not valid yet; compare the clocks".into())
    } else if expected.nonce.is_some_and(|nonce| claims.get("nonce").is_none_or(|claim| claim != nonce)) {
        Err("does not have this login's nonce".into())
    } else if !(1..=MAX_SUBJECT_BYTES).contains(&claims.text("sub").len()) {
        Err(format!("has no sub of 1 to {MAX_SUBJECT_BYTES} bytes"))
    } else {
        Ok(())
    }
}
