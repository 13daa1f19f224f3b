//! Verifies an ID token: first its signature, and then its claims (OpenID Connect Core, section 3.1.3.7).

use super::claims::Claims;
use crate::remote::message::quoted;
use aws_lc_rs::signature::{ECDSA_P521_SHA512_FIXED, UnparsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, crypto};
use portcullis_api::Secret;
use serde_json::Value;

const CLOCK_SKEW_SECONDS: f64 = 120.0;
const MAX_SUBJECT_BYTES: usize = 512;
const MALFORMED: &str = "the ID token is not a signed JWT; have the provider sign it, and not encrypt it";
/// The jsonwebtoken crate lacks this algorithm, which is ECDSA on the curve P-521.
const ES512: &str = "ES512";
const P521_COORDINATE_BYTES: usize = 66;

/// One of the provider's public signing keys.
pub(super) struct Key {
    /// The key's `kid`. It is empty if the provider gives none.
    id: String,
    /// The key's `alg`. It is empty if the provider gives none.
    algorithm: String,
    material: Material,
}

enum Material {
    /// A point in the uncompressed form of SEC 1.
    P521(Vec<u8>),
    Other(DecodingKey),
}

impl Key {
    /// Returns `None` unless the JWK is a public signing key of a supported type. A key set may hold other keys too.
    pub fn from_jwk(jwk: &Value) -> Option<Self> {
        let text = |field: &str| jwk.get(field).and_then(Value::as_str).unwrap_or_default();
        if !matches!(text("use"), "" | "sig") {
            return None;
        }
        // Some providers pad their base64, although RFC 7515 forbids that.
        let [x, y] = ["x", "y"].map(|field| text(field).trim_end_matches('='));
        let material = match (text("kty"), text("crv")) {
            ("RSA", _) => Material::Other(DecodingKey::from_rsa_raw_components(
                &decode_integer(text("n"))?,
                &decode_integer(text("e"))?,
            )),
            ("EC", "P-256" | "P-384") => Material::Other(DecodingKey::from_ec_components(x, y).ok()?),
            ("EC", "P-521") => Material::P521([vec![4], p521_coordinate(x)?, p521_coordinate(y)?].concat()),
            ("OKP", "Ed25519") => Material::Other(DecodingKey::from_ed_components(x).ok()?),
            _ => return None,
        };
        Some(Self { id: text("kid").to_owned(), algorithm: text("alg").to_owned(), material })
    }

    fn has_signed(&self, header: &Claims, message: &[u8], signature: &str) -> bool {
        let (id, algorithm) = (header.text("kid"), header.text("alg"));
        let may_have_signed = (id.is_empty() || self.id.is_empty() || self.id == id)
            && (self.algorithm.is_empty() || self.algorithm == algorithm);
        if !may_have_signed {
            return false;
        }
        match &self.material {
            Material::P521(point) => {
                let key = UnparsedPublicKey::new(&ECDSA_P521_SHA512_FIXED, point);
                algorithm == ES512 && decode(signature).is_some_and(|signature| key.verify(message, &signature).is_ok())
            }
            Material::Other(key) => {
                algorithm.parse().is_ok_and(|algorithm| verifies(key, algorithm, message, signature))
            }
        }
    }
}

fn verifies(key: &DecodingKey, algorithm: Algorithm, message: &[u8], signature: &str) -> bool {
    key.family() == algorithm.family() && crypto::verify(signature, message, key, algorithm).unwrap_or(false)
}

fn decode(encoded: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(encoded.trim_end_matches('=')).ok()
}

/// Some providers keep the zero byte with which Java starts a positive number, although RFC 7518 forbids that.
fn decode_integer(encoded: &str) -> Option<Vec<u8>> {
    Some(decode(encoded)?.into_iter().skip_while(|byte| *byte == 0).collect())
}

/// Half of these start with a zero byte, which some providers leave out.
fn p521_coordinate(encoded: &str) -> Option<Vec<u8>> {
    let digits = decode_integer(encoded)?;
    Some([vec![0; P521_COORDINATE_BYTES.checked_sub(digits.len())?], digits].concat())
}

/// Returns the token's claims, or `None` if none of `keys` signed it. A key in the token's own header is never used.
///
/// The key of an HMAC is always the client secret (OpenID Connect Core, section 10.1), and never a published one.
pub(super) fn verify_signature(token: &str, keys: &[Key], client_secret: &Secret) -> Result<Option<Claims>, String> {
    let (signed_part, signature) = token.trim_end_matches('=').rsplit_once('.').ok_or(MALFORMED)?;
    let (header, payload) = signed_part.split_once('.').ok_or(MALFORMED)?;
    let header = decode_json(header).ok_or(MALFORMED)?;
    let claims = decode_json(payload).ok_or(MALFORMED)?;
    if header.get("crit").is_some() {
        return Err("the ID token needs an extension that is not supported".into());
    }
    let message = signed_part.as_bytes();
    let name = header.text("alg");
    let advice = "have the provider sign with a public key, as RS256 does";
    match name.parse::<Algorithm>() {
        Ok(algorithm) if algorithm.family() == AlgorithmFamily::Hmac => {
            let key = DecodingKey::from_secret(client_secret.expose().as_bytes());
            if !key.is_ok_and(|key| verifies(&key, algorithm, message, signature)) {
                return Err(format!(
                    "the ID token's algorithm is {name}, but its key is not our clientSecret; {advice}"
                ));
            }
            Ok(Some(claims))
        }
        Err(_) if name != ES512 => Err(format!("the ID token's algorithm is {}; {advice}", quoted(name))),
        _ => Ok(keys.iter().any(|key| key.has_signed(&header, message, signature)).then_some(claims)),
    }
}

/// Whether one of `keys` has signed the token. An HMAC never counts, because none of them is of that family.
pub(super) fn is_signed_by(token: &str, keys: &[Key]) -> bool {
    let Some((signed_part, signature)) = token.rsplit_once('.') else { return false };
    let header = signed_part.split_once('.').and_then(|(header, _)| decode_json(header));
    header.is_some_and(|header| {
        header.get("crit").is_none()
            && keys.iter().any(|key| key.has_signed(&header, signed_part.as_bytes(), signature))
    })
}

fn decode_json(part: &str) -> Option<Claims> {
    serde_json::from_slice(&decode(part)?).ok()
}

/// Some providers put a time in quotes.
fn seconds(claim: &Value) -> Option<f64> {
    claim.as_f64().or_else(|| claim.as_str()?.parse::<u32>().ok().map(f64::from))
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
        let [found, expected] = [claims.text("iss"), expected.issuer].map(quoted);
        return Err(format!("has the issuer {found}, not {expected}; if that is right, set the option tokenIssuer"));
    }

    let audiences = match claims.get("aud") {
        Some(Value::Array(audiences)) => audiences.as_slice(),
        Some(audience) => std::slice::from_ref(audience),
        None => &[],
    };
    if !audiences.iter().any(|audience| audience == expected.client_id) {
        return Err("has an audience other than our clientID; have the provider add the clientID to aud".into());
    }
    if claims.get("azp").is_some_and(|party| !party.is_null() && party != expected.client_id) {
        return Err("names another client as its authorized party; have the provider put our clientID in azp".into());
    }

    let now = now.as_duration().as_secs_f64();
    let expires_at = claims.get("exp").and_then(seconds);
    if expires_at.is_none_or(|expires_at| now - expires_at > CLOCK_SKEW_SECONDS) {
        return Err("has expired, or has no expiry; compare the clocks".into());
    }
    if let Some(not_before) = claims.get("nbf").filter(|time| !time.is_null())
        && seconds(not_before).is_none_or(|not_before| not_before - now > CLOCK_SKEW_SECONDS)
    {
        return Err("is not valid yet; compare the clocks".into());
    }

    if let Some(nonce) = expected.nonce
        && claims.get("nonce").and_then(Value::as_str) != Some(nonce)
    {
        return Err("does not have this login's nonce; have the provider copy the nonce parameter into it".into());
    }
    if !(1..=MAX_SUBJECT_BYTES).contains(&claims.text("sub").len()) {
        return Err(format!("has no sub of 1 to {MAX_SUBJECT_BYTES} bytes"));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
