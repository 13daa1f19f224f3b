//! The record of a rotation that is under way. It is one Secret, which is written first and deleted last.
//!
//! A later release must be able to finish the rotation, so the serialized form of these types must not change.

use crate::secrets::{secret_fields, string_map};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use portcullis_api::hosted::{ROOT_CA, SIGNER_CA};
use portcullis_api::well_known::{CA_SECRET, OWNER, OWNER_LABEL, ROTATION_SECRET};
use portcullis_operator::object::{is_ours, secret_text, secret_value};
use portcullis_pki::certificate::KeyedCertificate;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const RECORD_KEY: &str = "rotation.json";
const STEP_ANNOTATION: &str = "portcullis.dev/step";
const FORMAT: u32 = 1;

/// An authority that can be rotated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ca {
    /// Signs the certificates of the guest's servers.
    Root,
    /// Signs the certificates of the guest's clients.
    Signer,
    /// Signs the certificates of Portcullis's own servers and of their webhook clients.
    Portcullis,
}

impl Ca {
    pub(super) fn secret_name(self) -> &'static str {
        match self {
            Self::Root => ROOT_CA,
            Self::Signer => SIGNER_CA,
            Self::Portcullis => CA_SECRET,
        }
    }

    /// The entry of its Secret that holds its certificate.
    pub(super) fn certificate_entry(self) -> &'static str {
        if self == Self::Portcullis { "tls.crt" } else { "ca.crt" }
    }

    /// The entry of its Secret that holds its private key.
    pub(super) fn key_entry(self) -> &'static str {
        if self == Self::Portcullis { "tls.key" } else { "ca.key" }
    }

    pub(super) fn key_pair_in(self, secret: &Value) -> KeyedCertificate {
        KeyedCertificate {
            certificate: secret_text(secret, self.certificate_entry()).unwrap_or_default(),
            key: secret_text(secret, self.key_entry()).unwrap_or_default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Puts the new authority beside the old one, wherever that is trusted.
    Trust,
    /// Makes the new authority the one that signs, and replaces each certificate that the old one signed.
    Reissue,
    /// Removes the old authority everywhere.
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
        match self {
            Self::Trust => Some(Self::Reissue),
            Self::Reissue => Some(Self::Drop),
            Self::Drop => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    format: u32,
    pub step: Step,
    /// The time since which every object has been as this step wants it. It is `None` while some object is not.
    pub published_at: Option<Timestamp>,
    #[serde(rename = "successions")]
    pub replacements: Vec<Replacement>,
}

/// An authority that is being rotated, and the one that takes its place.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Replacement {
    pub ca: Ca,
    #[serde(with = "StoredKeyPair")]
    pub old: KeyedCertificate,
    #[serde(with = "StoredKeyPair")]
    pub new: KeyedCertificate,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "KeyedCertificate")]
struct StoredKeyPair {
    certificate: String,
    key: String,
}

impl Record {
    pub fn new(replacements: Vec<Replacement>) -> Self {
        Self { format: FORMAT, step: Step::Trust, published_at: None, replacements }
    }

    pub fn from_secret(secret: &Value) -> Result<Self, String> {
        let parsed = secret_value(secret, RECORD_KEY).and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        match parsed {
            Some(record) if record.format == FORMAT && !record.replacements.is_empty() && is_ours(secret) => Ok(record),
            _ => Err(format!("Secret {ROTATION_SECRET} is damaged, not ours, or from a later release")),
        }
    }

    /// Returns the Secret to write. It has the resource version of `stored`, so the write fails if that has changed.
    pub fn to_secret(&self, stored: Option<&Value>) -> Value {
        let metadata = ObjectMeta {
            name: Some(ROTATION_SECRET.to_owned()),
            labels: Some(string_map([(OWNER_LABEL, OWNER)])),
            annotations: Some(string_map([(STEP_ANNOTATION, self.step.name())])),
            ..ObjectMeta::default()
        };
        let mut secret = stored.cloned().unwrap_or_default();
        json_patch::merge(&mut secret, &secret_fields(metadata, [(RECORD_KEY, &json!(self).to_string())]));
        secret
    }

    pub fn start_step(&mut self, step: Step) {
        self.step = step;
        self.published_at = None;
    }

    pub fn authorities(&self) -> Vec<Ca> {
        self.replacements.iter().map(|replacement| replacement.ca).collect()
    }

    pub fn rotates(&self, ca: Ca) -> bool {
        self.replacements.iter().any(|replacement| replacement.ca == ca)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    #[test]
    fn a_record_of_format_1_is_read_and_written_back_unchanged() {
        let record = json!({
            "format": 1,
            "step": "reissue",
            "publishedAt": "2031-05-06T10:00:00Z",
            "successions": [{"ca": "signer", "old": {"certificate": "a", "key": "b"}, "new": {"certificate": "c", "key": "d"}}],
        });
        let stored = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": "portcullis-rotation",
                "labels": {OWNER_LABEL: OWNER},
                "annotations": {"portcullis.dev/step": "reissue"},
            },
            "data": {"rotation.json": STANDARD.encode(record.to_string())},
        });
        assert_eq!(Record::from_secret(&stored).unwrap().to_secret(None), stored);
    }
}
