//! A bundle holds all the configuration that a replica needs. The operator validates it, and stores it in a Secret.

use crate::Secret;
use crate::chat_webhook::ChatWebhook;
use crate::defaults::is_default;
use crate::installation::PortcullisSpec;
use crate::provider::{Egress, Provider};
use crate::workload_identity::WorkloadRule;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, Read};

/// The ConfigMap, in the replicas' namespace, that names the current bundle.
pub const POINTER: &str = "portcullis-bundle";
/// The pointer's key for a bundle of format 2.
pub const POINTER_KEY: &str = "current";
/// The pointer's key for a bundle of format 1, which is the only key that release 0.1.0 reads or writes.
pub const FORMAT_1_POINTER_KEY: &str = "name";
pub const POINTER_KEYS: [&str; 2] = [POINTER_KEY, FORMAT_1_POINTER_KEY];
/// The key under which a bundle's Secret holds it.
pub const DATA_KEY: &str = "bundle.json.gz";
/// The label on a bundle's Secret.
pub const LABEL: &str = "portcullis.dev/bundle";
/// The two formats have the same fields. Replicas of release 0.1.0 read only the first, and know nothing of factors or
/// suspensions. So the operator publishes the second once they have all gone, and none of them can then start again.
pub const FIRST_FORMAT: u32 = 1;
pub const FORMAT: u32 = 2;
/// The answer to whatever a replica of release 0.1.0 would not enforce.
pub const HELD_BACK: &str =
    "this is held back until every replica has been upgraded; `portcullis wait` says which one is not";
/// The most that a Secret can hold.
pub const MAX_PACKED_BYTES: usize = 1024 * 1024;
const MAX_UNPACKED_BYTES: u64 = 32 * 1024 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bundle {
    pub format: u32,
    /// The spec of `Portcullis/cluster`, with the discovered addresses, API servers and audiences filled in.
    pub installation: PortcullisSpec,
    /// Every expected API server has been shown to enforce scopes. Until then scoped tokens are refused.
    pub scopes_enforced: bool,
    /// The certificate of the authority that issued `serving_certificate`.
    pub authority: String,
    pub serving_certificate: String,
    pub serving_key: Secret,
    /// The key that seals codes, sessions and canary tokens.
    pub sealing_key: Secret,
    /// The keys that `sealing_key` has replaced, newest first. They open nothing but TOTP secrets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous_sealing_keys: Vec<Secret>,
    pub token_max_age_seconds: i32,
    /// 0 means that tokens do not time out.
    pub inactivity_timeout_seconds: i32,
    pub providers: Vec<Provider>,
    pub kubeadmin: Option<Kubeadmin>,
    /// The spec of `Portcullis/cluster` as the admin wrote it. It is used while that object is invalid or missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub configured: Option<PortcullisSpec>,
    /// The spec of `OAuth/cluster` as the admin wrote it. It is used while that object is missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oauth: Option<serde_json::Value>,
    /// The login settings of `Portcullis/cluster` as the admin wrote them. This is set in place of `oauth` whenever they
    /// are the ones that count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub login_settings: Option<serde_json::Value>,
    /// The cluster lacks OpenShift's kinds for status, so only `Portcullis/cluster` has the conditions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks_status_kinds: bool,
    /// The certificate of the issuer and the gateway. Without it, they present `serving_certificate`, as the `api`
    /// listener does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub public_certificate: Option<PublicCertificate>,
    /// The CA of the client certificate with which kube-apiserver calls the webhooks. It is trusted for nothing else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub webhook_authority: String,
    /// The cluster has another kind of login: no token is issued or accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stood_down: bool,
    /// Another login, which is HyperShift's, has the token webhook and the APIServices. So the gateway answers for our
    /// API groups itself, and user names are shared with that login.
    #[serde(default, skip_serializing_if = "is_default")]
    pub beside_another_login: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub verbose: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub egress: Egress,
    #[serde(default, skip_serializing_if = "is_default")]
    pub templates: Templates,
    /// The contents of the Secret that `spec.access.webhook` names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chat_webhook: Option<ChatWebhook>,
    /// The valid rules of `spec.workloadIdentities`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workload_rules: Vec<WorkloadRule>,
    /// The keys that sign ID tokens, oldest first. All of their public keys are published.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signing_keys: Vec<SigningKey>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tls_profile: TlsProfile,
    /// The address of OpenShift's console, to which a logout may return.
    #[serde(default, skip_serializing_if = "is_default")]
    pub console_url: String,
    /// Replicas end all watches whenever this changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takeover: Takeover,
}

/// What the cluster's TLS profile leaves of the versions and ciphers that the listeners have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TlsProfile {
    /// The ciphers for TLS 1.2, by their names in OpenSSL. `None` allows all, and an empty list turns TLS 1.2 off.
    pub tls12_ciphers: Option<Vec<String>>,
}

/// How far the takeover from OpenShift's built-in server has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Takeover {
    /// The built-in server has the API groups.
    Pending,
    /// We have the API groups, but an API server that has not restarted may still hold watches on the built-in server.
    Switched,
    /// This is also the state of a cluster that never had a built-in server.
    #[default]
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SigningKey {
    /// When this key starts to be used for signing, in seconds since the epoch.
    pub signs_from: i64,
    pub pem: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublicCertificate {
    pub chain: String,
    pub key: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kubeadmin {
    pub password_hash: Secret,
    /// This is the user UID in kubeadmin's tokens. It changes with any edit of kubeadmin's Secret.
    pub fingerprint: String,
}

/// Returns the name of the current bundle, given the pointer's data.
pub fn current_name(mut pointer_data: BTreeMap<String, String>) -> Option<String> {
    POINTER_KEYS.into_iter().find_map(|key| pointer_data.remove(key))
}

impl Bundle {
    /// The spec as the admin wrote it. Rules are read from this, because `installation` can wait for a certificate.
    pub fn newest_spec(&self) -> &PortcullisSpec {
        self.configured.as_ref().unwrap_or(&self.installation)
    }

    /// Whether a replica of release 0.1.0 may still be running.
    pub fn has_old_replicas(&self) -> bool {
        self.format == FIRST_FORMAT
    }

    /// Whether the login settings in force are from `OAuth/cluster`. A bundle of release 0.1.0 has no copy of either object.
    pub fn is_from_oauth(&self) -> bool {
        self.oauth.is_some() || (self.login_settings.is_none() && !self.providers.is_empty())
    }

    /// Returns the last good copy of the whole spec of `Portcullis/cluster`.
    pub fn installation_copy(&self) -> Option<serde_json::Value> {
        let mut spec = serde_json::json!(self.configured.as_ref()?);
        if let Some(settings) = &self.login_settings {
            crate::login_settings::replace(&mut spec, settings);
        }
        Some(spec)
    }

    /// Returns the bundle as gzipped JSON. Equal bundles give equal bytes. Fails if the JSON is larger than 32 MiB.
    pub fn pack(&self) -> io::Result<Vec<u8>> {
        self.pack_at_most(MAX_UNPACKED_BYTES)
    }

    fn pack_at_most(&self, max_json_bytes: u64) -> io::Result<Vec<u8>> {
        let json = serde_json::to_vec(self)?;
        if json.len() as u64 > max_json_bytes {
            return Err(io::Error::other("it is too large to be read back"));
        }
        let mut packed = Vec::new();
        GzEncoder::new(json.as_slice(), Compression::default()).read_to_end(&mut packed)?;
        Ok(packed)
    }

    pub fn unpack(packed: &[u8]) -> io::Result<Self> {
        let mut json = Vec::new();
        GzDecoder::new(packed).take(MAX_UNPACKED_BYTES).read_to_end(&mut json)?;
        // The parser's own message is dropped, because it could quote a secret.
        let bundle: Self = serde_json::from_slice(&json).map_err(|_| io::Error::other("it is not a valid bundle"))?;
        match bundle.format {
            FIRST_FORMAT | FORMAT => Ok(bundle),
            other => Err(io::Error::other(format!("it has format {other}, and this release reads up to {FORMAT}"))),
        }
    }
}

/// The text of each custom page. It is empty where the built-in page is used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Templates {
    pub login: String,
    pub provider_selection: String,
    pub error: String,
}

impl Templates {
    /// The login page, the provider selection page and the error page, in that order.
    pub fn each_mut(&mut self) -> [&mut String; 3] {
        [&mut self.login, &mut self.provider_selection, &mut self.error]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_of_the_first_release_opens_whole() {
        let json = include_str!("../fixtures/bundle-format-1.json");
        let mut packed = Vec::new();
        GzEncoder::new(json.as_bytes(), Compression::default()).read_to_end(&mut packed).unwrap();
        let expected: serde_json::Value = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::json!(Bundle::unpack(&packed).unwrap()), expected);
    }

    #[test]
    fn a_bundle_survives_packing_and_a_later_format_is_refused() {
        let bundle = Bundle { format: FORMAT, sealing_key: "key".into(), ..Bundle::default() };
        assert_eq!(Bundle::unpack(&bundle.pack().unwrap()).unwrap(), bundle);
        let later = Bundle { format: FORMAT + 1, ..bundle };
        assert!(Bundle::unpack(&later.pack().unwrap()).unwrap_err().to_string().contains("format 3"));
        assert!(Bundle::unpack(b"not gzip").is_err());
    }

    #[test]
    fn a_bundle_may_have_32_mib_before_compression() {
        assert_eq!(MAX_UNPACKED_BYTES, 32 << 20);
        // The real size is too slow to pack, so a smaller limit stands in for it.
        let bundle = Bundle::default();
        let bytes = serde_json::to_vec(&bundle).unwrap().len() as u64;
        assert!(bundle.pack_at_most(bytes).is_ok());
        assert!(bundle.pack_at_most(bytes - 1).is_err());
    }
}
