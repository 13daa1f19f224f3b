//! Seals values that a client holds for us and sends back later. A sealed value is encrypted and authenticated,
//! expires, and opens only for the purpose that it was sealed for. A login can thus be pending without a write to the
//! cluster.

use crate::error::Error;
use crate::token::random_bytes;
use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::{hkdf, hmac};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

/// A canary is a token with which the operator tests login. It is this prefix, followed by a sealed value.
pub const CANARY_PREFIX: &str = "portcullis-canary~";

#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// An authorization code.
    Code,
    /// The cookie of a browser that has logged in.
    Session,
    Canary,
    /// The `state` of a login at an upstream identity provider.
    UpstreamLogin,
    /// A refresh token.
    Refresh,
    /// What a provider needs in order to check an account again.
    Account,
    /// The codes of the device authorization grant.
    Device,
    /// The cookies of the web console.
    Console,
    /// The account that a browser has logged in to before.
    KnownBrowser,
    /// A login that waits for its second factor.
    SecondStep,
    /// A factor that has been offered, and waits for its confirmation.
    Enrolment,
    /// The challenge of a login with a passkey.
    PasskeyChallenge,
    /// A TOTP secret in a record.
    TotpSecret,
    /// The address at which a browser tries a provider.
    ProviderTrial,
    /// The ticket that a hub gives a person for one member cluster, and the handle of that session.
    Ticket,
    /// What a member derives for its hub: its credential, and the `state` of a browser's login there.
    Link,
}

impl Purpose {
    /// The label is authenticated along with each value. Changing it would invalidate the values that clients hold.
    fn label(self) -> &'static str {
        match self {
            Self::Code => "code/1",
            Self::Session => "session/1",
            Self::Canary => "canary/1",
            Self::UpstreamLogin => "errand/1",
            Self::Refresh => "refresh/1",
            Self::Account => "account/1",
            Self::Device => "device/1",
            Self::Console => "console/1",
            Self::KnownBrowser => "known-browser/1",
            Self::SecondStep => "second-step/1",
            Self::Enrolment => "enrolment/1",
            Self::PasskeyChallenge => "passkey-challenge/1",
            Self::TotpSecret => "totp-secret/1",
            Self::ProviderTrial => "provider-trial/1",
            Self::Ticket => "ticket/1",
            Self::Link => "link/1",
        }
    }
}

/// Seals with AES-GCM-SIV. That stays safe with random nonces, however long the replicas share one key.
pub struct Sealer {
    cipher: LessSafeKey,
    derivation_key: hmac::Key,
}

impl Sealer {
    /// `key` comes from [`crate::token::random_text`].
    pub fn new(key: &str) -> Result<Self, Error> {
        let bytes = Zeroizing::new(URL_SAFE_NO_PAD.decode(key).map_err(|_| Error::MalformedSealingKey)?);
        let key = UnboundKey::new(&AES_256_GCM_SIV, &bytes).map_err(|_| Error::MalformedSealingKey)?;
        let pseudorandom_key = hkdf::Salt::new(hkdf::HKDF_SHA256, b"derive/1").extract(&bytes);
        let derivation_key = pseudorandom_key.expand(&[], hmac::HMAC_SHA256).map_err(|_| Error::MalformedSealingKey)?;
        Ok(Self { cipher: LessSafeKey::new(key), derivation_key: derivation_key.into() })
    }

    /// Returns an HMAC of `parts`, as 43 base64url characters. Every replica gets the same result, and nobody without
    /// the key can compute it.
    pub fn derive(&self, purpose: Purpose, parts: &[&str]) -> String {
        let mut context = hmac::Context::with_key(&self.derivation_key);
        for part in [&purpose.label()].into_iter().chain(parts) {
            // With its length in front, a part cannot run into the next one.
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part.as_bytes());
        }
        URL_SAFE_NO_PAD.encode(context.sign())
    }

    /// `expires_at` is in seconds since the epoch. The result is base64url.
    pub fn seal<T: Serialize>(&self, purpose: Purpose, value: &T, expires_at: i64) -> Result<String, Error> {
        let nonce = random_bytes::<NONCE_LEN>()?;
        let mut sealed = serde_json::to_vec(&(expires_at, value)).map_err(|_| Error::Seal)?;
        self.cipher
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(purpose.label()), &mut sealed)
            .map_err(|_| Error::Seal)?;
        sealed.extend(nonce);
        Ok(URL_SAFE_NO_PAD.encode(sealed))
    }

    /// Returns `None` if the text was altered, has expired, or was sealed under another key or for another purpose.
    pub fn open<T: DeserializeOwned>(&self, purpose: Purpose, text: &str, now: Timestamp) -> Option<T> {
        let mut bytes = Zeroizing::new(URL_SAFE_NO_PAD.decode(text).ok()?);
        let (sealed, nonce) = bytes.split_last_chunk_mut::<NONCE_LEN>()?;
        let plaintext =
            self.cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(purpose.label()), sealed).ok()?;
        let (expires_at, value): (i64, T) = serde_json::from_slice(plaintext).ok()?;
        (now.as_second() < expires_at).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealer() -> Sealer {
        Sealer::new(&crate::token::random_text().unwrap()).unwrap()
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_value_opens_only_in_time_for_its_purpose_and_under_its_key() {
        let ours = sealer();
        let text = ours.seal(Purpose::Code, &"alice", 100).unwrap();
        assert_eq!(ours.open::<String>(Purpose::Code, &text, at(99)).unwrap(), "alice");
        assert_eq!(ours.open::<String>(Purpose::Code, &text, at(100)), None);
        assert_eq!(ours.open::<String>(Purpose::Session, &text, at(99)), None);
        assert_eq!(sealer().open::<String>(Purpose::Code, &text, at(99)), None);
    }

    #[test]
    fn a_derived_value_depends_on_the_key_the_purpose_and_each_part() {
        let ours = sealer();
        let derived = ours.derive(Purpose::Device, &["a", "bc"]);
        assert_eq!(derived, ours.derive(Purpose::Device, &["a", "bc"]));
        assert_ne!(derived, ours.derive(Purpose::Device, &["ab", "c"]));
        assert_ne!(derived, ours.derive(Purpose::Refresh, &["a", "bc"]));
        assert_ne!(derived, sealer().derive(Purpose::Device, &["a", "bc"]));
    }

    #[test]
    fn no_changed_or_shortened_text_opens() {
        let ours = sealer();
        let text = ours.seal(Purpose::Code, &"alice", 100).unwrap();
        for position in 0..text.len() {
            let (head, tail) = text.split_at(position);
            let changed = format!("{head}{}{}", if tail.starts_with('A') { 'B' } else { 'A' }, tail.split_at(1).1);
            assert_eq!(ours.open::<String>(Purpose::Code, &changed, at(0)), None);
            assert_eq!(ours.open::<String>(Purpose::Code, head, at(0)), None);
        }
    }
}
