//! A person's authenticator app and passkey. oathtool and Chromium play these parts end to end.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use portcullis_pki::token::random_bytes;
use serde_json::{Value, json};

const USER_PRESENT: u8 = 0x01;
const USER_VERIFIED: u8 = 0x04;
const HAS_CREDENTIAL: u8 = 0x40;

/// `secret` is in base32.
pub fn totp_code(secret: &str, now: i64) -> String {
    let totp = totp_rs::Builder::new().with_secret(totp_rs::Secret::try_from_base32(secret).unwrap()).build().unwrap();
    totp.generate(now.try_into().unwrap()).to_string()
}

/// Like a synced passkey, its counter stays at zero. The layouts are those of WebAuthn, sections 6.1 and 6.5.
pub struct SoftwarePasskey {
    key: EcdsaKeyPair,
    id: [u8; 16],
    pub user_handle: Value,
    /// The page that the browser believes it is on.
    pub origin: String,
    pub verifies_user: bool,
}

impl SoftwarePasskey {
    /// Returns the passkey, and the browser's response to `options`.
    pub fn create(options: &str, origin: &str) -> (Self, String) {
        let options: Value = serde_json::from_str(options).unwrap();
        let passkey = Self {
            key: EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap(),
            id: random_bytes().unwrap(),
            user_handle: options["user"]["id"].clone(),
            origin: origin.to_owned(),
            verifies_user: true,
        };
        let (x, y) = passkey.key.public_key().as_ref()[1..].split_at(32);
        // In CBOR, this is {kty: EC2, alg: ES256, crv: P-256, x: …, y: …}.
        let cose_key = [b"\xa5\x01\x02\x03\x26\x20\x01\x21\x58\x20", x, b"\x22\x58\x20", y].concat();
        let header = passkey.authenticator_data(&options["rp"]["id"], HAS_CREDENTIAL);
        let data = [&header[..], &[0; 16], &[0, 16], &passkey.id, &cose_key].concat();
        // In CBOR, this is {fmt: "none", attStmt: {}, authData: …}.
        let attestation =
            [&b"\xa3\x63fmt\x64none\x67attStmt\xa0\x68authData\x58"[..], &[data.len() as u8], &data].concat();
        let response = json!({
            "clientDataJSON": encode(passkey.client_data("webauthn.create", &options)),
            "attestationObject": encode(attestation),
        });
        let credential = passkey.credential(response);
        (passkey, credential)
    }

    /// The browser's response to `options`.
    pub fn get(&self, options: &str) -> String {
        let options: Value = serde_json::from_str(options).unwrap();
        let client_data = self.client_data("webauthn.get", &options);
        let data = self.authenticator_data(&options["rpId"], 0);
        let signed = [&data, digest(&SHA256, client_data.as_bytes()).as_ref()].concat();
        self.credential(json!({
            "clientDataJSON": encode(client_data),
            "authenticatorData": encode(data),
            "signature": encode(self.key.sign(&SystemRandom::new(), &signed).unwrap()),
            "userHandle": self.user_handle,
        }))
    }

    fn authenticator_data(&self, relying_party: &Value, flags: u8) -> Vec<u8> {
        let flags = flags | USER_PRESENT | if self.verifies_user { USER_VERIFIED } else { 0 };
        [digest(&SHA256, relying_party.as_str().unwrap().as_bytes()).as_ref(), &[flags], &[0; 4]].concat()
    }

    fn client_data(&self, ceremony: &str, options: &Value) -> String {
        json!({"type": ceremony, "challenge": options["challenge"], "origin": self.origin}).to_string()
    }

    fn credential(&self, response: Value) -> String {
        json!({"id": encode(self.id), "rawId": encode(self.id), "type": "public-key", "response": response}).to_string()
    }
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
