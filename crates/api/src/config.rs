//! Configuration and status resources: OpenShift's, and ours for what OpenShift has no field for.

use crate::is_default;
use crate::meta::Condition;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// How people log in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OAuthSpec {
    /// Tried in this order.
    pub identity_providers: Vec<IdentityProvider>,
    pub token_config: TokenConfig,
    /// Custom pages. This release reports them as unsupported.
    pub templates: BTreeMap<String, NameReference>,
}

/// A source of accounts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct IdentityProvider {
    /// Starts the name of each Identity from this provider. Must not contain `/`, `%` or `:`.
    pub name: String,
    /// How an account finds its User: `claim` (the default), `lookup` or `add`.
    pub mapping_method: String,
    /// This release supports `HTPasswd`.
    pub r#type: String,
    pub htpasswd: Option<HtpasswdSettings>,
}

/// Accounts from a password file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HtpasswdSettings {
    /// A Secret in `openshift-config` that holds the file under the key `htpasswd`.
    pub file_data: NameReference,
}

/// An object in `openshift-config`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NameReference {
    pub name: String,
}

/// How long tokens last, unless their client says otherwise.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TokenConfig {
    /// A token's lifetime. Absent or 0 means 86400.
    pub access_token_max_age_seconds: i32,
    /// How long a token may go unused, such as `10m` or `1h30m`; at least 5m. Absent means no limit.
    pub access_token_inactivity_timeout: Option<String>,
    /// Has no effect, as in OpenShift.
    pub access_token_inactivity_timeout_seconds: i32,
}

/// Where Portcullis runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PortcullisSpec {
    /// The public https URL of the OAuth server.
    pub issuer: String,
    /// The public https URL of the gateway: the address for `oc login`.
    pub gateway: String,
    /// The port of Service `openshift-authentication/portcullis-api`, which leads to the replicas' `api` listeners.
    pub api_service_port: u16,
    /// Every kube-apiserver through which login must work.
    pub api_servers: Vec<Endpoint>,
    /// kube-apiserver's `--api-audiences`. Absent means `https://kubernetes.default.svc`.
    pub api_audiences: Vec<String>,
    /// Every replica's `api` listener.
    pub replicas: Vec<Endpoint>,
}

/// One process, and where it listens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Endpoint {
    /// What status calls it.
    pub name: String,
    /// An https URL.
    pub url: String,
}

/// What the operator has established.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PortcullisStatus {
    /// The API servers through which login must be proven.
    #[serde(rename = "expectedAPIServers")]
    pub expected_api_servers: Vec<String>,
    /// The API servers that enforced token scopes when last reached.
    pub scopes_enforced_by: Vec<Endpoint>,
    /// When login was first proven through every expected API server.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub proven_at: Option<Timestamp>,
}

/// An operator's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ClusterOperatorStatus {
    pub conditions: Vec<Condition>,
    /// Versions that are fully rolled out.
    pub versions: Vec<OperandVersion>,
}

/// The version of one component.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OperandVersion {
    pub name: String,
    pub version: String,
}

/// Reads one top-level field of a custom resource. An absent field is its default.
pub fn section<T: Default + serde::de::DeserializeOwned>(object: &Value, field: &str) -> serde_json::Result<T> {
    object.get(field).map_or_else(|| Ok(T::default()), T::deserialize)
}
