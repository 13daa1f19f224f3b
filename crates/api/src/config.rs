//! OpenShift's configuration resources.

mod providers;

pub use providers::*;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The provider that `--htpasswd` makes, and its Secret.
pub const HTPASSWD_PROVIDER: &str = "htpasswd";
/// The Secret, in the operator's namespace, in which printed manifests carry the file of `--htpasswd`.
pub const FIRST_ACCOUNTS_SECRET: &str = "portcullis-first-accounts";

/// An entry of `identityProviders` that reads the Secret of the same name.
pub fn htpasswd_provider(name: &str) -> Value {
    json!({"name": name, "type": "HTPasswd", "mappingMethod": "claim", "htpasswd": {"fileData": {"name": name}}})
}

/// How people log in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OAuthSpec {
    /// Tried in this order.
    pub identity_providers: Vec<IdentityProvider>,
    pub token_config: TokenConfig,
    /// Custom pages: under `login`, `providerSelection` and `error`, each a Secret in `openshift-config`.
    pub templates: BTreeMap<String, NameReference>,
}

/// A source of accounts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct IdentityProvider {
    /// Starts the name of each Identity from this provider. Must not contain `/`, `%` or `:`.
    pub name: String,
    /// How an account finds its User: `claim` (the default), `lookup` or `add`.
    pub mapping_method: String,
    /// `HTPasswd`, `LDAP`, `OpenID`, `GitHub`, `GitLab`, `Google`, `Keystone`, `BasicAuth` or `RequestHeader`.
    pub r#type: String,
    pub htpasswd: Option<HtpasswdSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ldap: Option<LdapConfig>,
    #[serde(rename = "openID", skip_serializing_if = "Option::is_none")]
    pub open_id: Option<OpenIdConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub github: Option<GitHubConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gitlab: Option<GitLabConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub google: Option<GoogleConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keystone: Option<KeystoneConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basic_auth: Option<RemoteConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_header: Option<RequestHeaderConfig>,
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

/// Which kind of login the cluster has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct AuthenticationSpec {
    /// Absent means `IntegratedOAuth`. With `None` or `OIDC`, Portcullis stands down and keeps its data.
    #[schemars(extend("enum" = ["", "IntegratedOAuth", "None", "OIDC"]))]
    pub r#type: String,
    /// On OpenShift, a discovery document to serve in place of ours.
    pub oauth_metadata: NameReference,
    /// On OpenShift, the audience of the API servers.
    pub service_account_issuer: String,
}

/// How the operator behaves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct OperatorSpec {
    /// `Managed` (the default), or `Unmanaged` to make the operator change nothing.
    pub management_state: String,
    /// `Debug`, `Trace` or `TraceAll` makes the replicas log at their most talkative level.
    #[schemars(extend("enum" = ["", "Normal", "Debug", "Trace", "TraceAll"]))]
    pub log_level: String,
    /// The same for the operator.
    #[schemars(extend("enum" = ["", "Normal", "Debug", "Trace", "TraceAll"]))]
    pub operator_log_level: String,
    /// Has no effect, except that it makes Upgradeable False.
    #[schemars(with = "AnyObject")]
    pub unsupported_config_overrides: Option<BTreeMap<String, Value>>,
}

#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub(crate) struct AnyObject {}

/// Reads one top-level field of a custom resource. An absent field is its default.
pub fn section<T: Default + serde::de::DeserializeOwned>(object: &Value, field: &str) -> serde_json::Result<T> {
    object.get(field).map_or_else(|| Ok(T::default()), T::deserialize)
}
