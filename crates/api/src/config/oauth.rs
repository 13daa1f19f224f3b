//! `OAuth/cluster`, which lists the identity providers and sets how long tokens last.

use super::providers::{
    GitHubConfig, GitLabConfig, GoogleConfig, KeystoneConfig, LdapConfig, OpenIdConfig, RemoteConfig,
    RequestHeaderConfig,
};
use super::reference::NameReference;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The name of the provider that `--htpasswd` makes, and of its Secret.
pub const HTPASSWD_PROVIDER: &str = "htpasswd";
/// When manifests are printed instead of applied, this Secret in the operator's namespace holds the file from
/// `--htpasswd`.
pub const FIRST_ACCOUNTS_SECRET: &str = "portcullis-first-accounts";

/// Returns an entry for `identityProviders` that reads its password file from the Secret of the same name.
pub fn htpasswd_provider(name: &str) -> Value {
    json!({"name": name, "type": "HTPasswd", "mappingMethod": "claim", "htpasswd": {"fileData": {"name": name}}})
}

/// How people log in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OAuthSpec {
    /// The identity providers. They are tried in this order.
    pub identity_providers: Vec<IdentityProvider>,
    pub token_config: TokenConfig,
    /// Custom pages. The keys are `login`, `providerSelection` and `error`, and each names a Secret in
    /// `openshift-config`.
    pub templates: BTreeMap<String, NameReference>,
}

/// A source of accounts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct IdentityProvider {
    /// The name of each Identity from this provider starts with this. It must not contain `/`, `%` or `:`.
    pub name: String,
    /// How an account finds its User: `claim` (the default), `lookup`, `add` or `generate`.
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
