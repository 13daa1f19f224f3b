//! A rotation's memory: one Secret, written before anything else is, and deleted last.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use portcullis_api::hosted::{ROOT_CA, SIGNER_CA};
use portcullis_api::well_known::{CA_SECRET, OWNER, OWNER_LABEL, ROTATION_SECRET};
use portcullis_operator::object::{is_ours, secret_text, secret_value};
use portcullis_pki::certificate::KeyedCertificate;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const RECORD_KEY: &str = "rotation.json";
const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ca {
    /// Signs the guest's servers.
    Root,
    /// Signs the guest's clients.
    Signer,
    Portcullis,
}

impl Ca {
    pub(super) fn secret(self) -> &'static str {
        match self {
            Self::Root => ROOT_CA,
            Self::Signer => SIGNER_CA,
            Self::Portcullis => CA_SECRET,
        }
    }

    /// Of its certificate and of its key.
    pub(super) fn entries(self) -> [&'static str; 2] {
        if self == Self::Portcullis { ["tls.crt", "tls.key"] } else { ["ca.crt", "ca.key"] }
    }

    pub(super) fn pair_in(self, secret: &Value) -> KeyedCertificate {
        let [certificate, key] = self.entries().map(|entry| secret_text(secret, entry).unwrap_or_default());
        KeyedCertificate { certificate, key }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Trust,
    Reissue,
    Drop,
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Trust => "trust",
            Self::Reissue => "reissue",
            Self::Drop => "drop",
        }
    }

    pub(super) fn next(self) -> Option<Self> {
        [Self::Reissue, Self::Drop].into_iter().find(|later| *later > self)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    format: u32,
    pub step: Step,
    /// Since when every object has been as this step wants it.
    pub published_at: Option<Timestamp>,
    pub successions: Vec<Succession>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Succession {
    pub ca: Ca,
    #[serde(with = "Pair")]
    pub old: KeyedCertificate,
    #[serde(with = "Pair")]
    pub new: KeyedCertificate,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "KeyedCertificate")]
struct Pair {
    certificate: String,
    key: String,
}

impl Record {
    pub fn new(successions: Vec<Succession>) -> Self {
        Self { format: FORMAT, step: Step::Trust, published_at: None, successions }
    }

    pub fn in_secret(secret: &Value) -> Result<Self, String> {
        let record = secret_value(secret, RECORD_KEY).and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        record
            .filter(|it| it.format == FORMAT && !it.successions.is_empty() && is_ours(secret))
            .ok_or_else(|| format!("Secret {ROTATION_SECRET} is damaged, not ours, or from a later release"))
    }

    /// In place of `stored`, if that is still there.
    pub fn secret(&self, stored: Option<&Value>) -> Value {
        let mut secret = stored.cloned().unwrap_or_default();
        let metadata = json!({"name": ROTATION_SECRET, "labels": {OWNER_LABEL: OWNER}, "annotations": {"portcullis.dev/step": self.step}});
        json_patch::merge(
            &mut secret,
            &json!({"metadata": metadata, "data": {RECORD_KEY: STANDARD.encode(json!(self).to_string())}}),
        );
        secret
    }

    pub fn has(&self, ca: Ca) -> bool {
        self.successions.iter().any(|succession| succession.ca == ca)
    }
}
