//! The keys that sign ID tokens. They are RSA keys, because RS256 is the only algorithm that all clients support.

use crate::error::Error;
use crate::token::sha256_base64url;
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

pub const ALGORITHM: &str = "RS256";

pub struct Signer {
    key: KeyPair,
    /// The `kid` in tokens and in the key set.
    id: String,
}

impl Signer {
    /// Returns a new private key, in PEM.
    pub fn generate() -> Result<String, Error> {
        let der = KeyPair::generate(KeySize::Rsa2048).and_then(|key| key.as_der()).map_err(|_| Error::Random)?;
        Ok(pem::encode(&pem::Pem::new("PRIVATE KEY", der.as_ref())))
    }

    pub fn load(pem: &str) -> Result<Self, Error> {
        let der = pem::parse(pem).map_err(|_| Error::MalformedKey)?;
        let key = KeyPair::from_pkcs8(der.contents()).map_err(|_| Error::MalformedKey)?;
        Ok(Self { id: sha256_base64url(key.public_key().as_ref()), key })
    }

    /// Returns the public key as a JSON Web Key (RFC 7517).
    pub fn public_key(&self) -> Value {
        let public = self.key.public_key();
        let n = URL_SAFE_NO_PAD.encode(public.modulus().big_endian_without_leading_zero());
        let e = URL_SAFE_NO_PAD.encode(public.exponent().big_endian_without_leading_zero());
        json!({"kty": "RSA", "use": "sig", "alg": ALGORITHM, "kid": self.id, "n": n, "e": e})
    }

    /// Returns a signed JSON Web Token (RFC 7519) with these claims.
    pub fn sign(&self, claims: &Value) -> Result<String, Error> {
        let header = json!({"alg": ALGORITHM, "typ": "JWT", "kid": self.id});
        let signing_input = [&header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public_modulus_len()];
        self.key
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signing_input.as_bytes(), &mut signature)
            .map_err(|_| Error::Sign)?;
        Ok(format!("{signing_input}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// Reads the claims of a JSON Web Token without checking its signature.
pub fn unverified_claims(token: &str) -> Option<Value> {
    let payload = token.split('.').nth(1)?;
    let json = URL_SAFE_NO_PAD.decode(payload).ok()?;
    serde_json::from_slice(&json).ok()
}
