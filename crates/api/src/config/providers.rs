//! The settings of each type of identity provider. The fields are OpenShift's, and the Secrets and ConfigMaps that they
//! name are in `openshift-config`.

use super::reference::NameReference;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Accounts in a directory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LdapConfig {
    /// `ldap[s]://HOST[:PORT]/BASE?ATTRIBUTE?SCOPE?FILTER`. The defaults are `uid`, `sub` and `(objectClass=*)`.
    pub url: String,
    /// The account that searches for users. Absent means an anonymous search.
    #[serde(rename = "bindDN")]
    pub bind_dn: String,
    /// A Secret with the key `bindPassword`.
    pub bind_password: NameReference,
    /// With `ldap://`, send passwords in the clear instead of using StartTLS.
    pub insecure: bool,
    /// A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
    pub ca: NameReference,
    pub attributes: LdapAttributes,
}

/// The attributes that describe an account. In each list, the first attribute with a value is used. `dn` stands for the
/// entry's DN.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LdapAttributes {
    /// Where the account's ID is read from. The Identity is named after it. Required.
    pub id: Vec<String>,
    pub preferred_username: Vec<String>,
    pub name: Vec<String>,
    pub email: Vec<String>,
}

/// An OpenID Connect provider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OpenIdConfig {
    /// An https URL, under which `/.well-known/openid-configuration` is served.
    pub issuer: String,
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// A Secret with the key `clientSecret`.
    pub client_secret: NameReference,
    /// A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
    pub ca: NameReference,
    /// Scopes to ask for in addition to `openid`.
    pub extra_scopes: Vec<String>,
    pub extra_authorize_parameters: BTreeMap<String, String>,
    pub claims: OpenIdClaims,
}

/// The claims that describe an account. In each list, the first claim with a value is used. The ID is always `sub`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OpenIdClaims {
    pub preferred_username: Vec<String>,
    pub name: Vec<String>,
    pub email: Vec<String>,
    pub groups: Vec<String>,
}

/// GitHub, or GitHub Enterprise Server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GitHubConfig {
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// A Secret with the key `clientSecret`.
    pub client_secret: NameReference,
    /// Only members of one of these may log in.
    pub organizations: Vec<String>,
    /// Only members of one of these may log in. Each is `ORGANIZATION/SLUG`.
    pub teams: Vec<String>,
    /// The host of a GitHub Enterprise Server. Absent means github.com.
    pub hostname: String,
    /// A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
    pub ca: NameReference,
}

/// A GitLab server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GitLabConfig {
    /// An https URL.
    pub url: String,
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// A Secret with the key `clientSecret`.
    pub client_secret: NameReference,
    /// A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
    pub ca: NameReference,
}

/// Google accounts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GoogleConfig {
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// A Secret with the key `clientSecret`.
    pub client_secret: NameReference,
    /// Only accounts of this Google Workspace domain may log in.
    pub hosted_domain: String,
}

/// A server that checks passwords.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RemoteConfig {
    /// An https URL.
    pub url: String,
    /// A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
    pub ca: NameReference,
    /// A Secret with the key `tls.crt`.
    pub tls_client_cert: NameReference,
    /// A Secret with the key `tls.key`.
    pub tls_client_key: NameReference,
}

/// OpenStack's identity service, version 3.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct KeystoneConfig {
    #[serde(flatten)]
    pub remote: RemoteConfig,
    pub domain_name: String,
}

/// A proxy that authenticates people, and names them in headers. In each list, the first header with a value is used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RequestHeaderConfig {
    /// Where browsers are sent. In its query, `${url}`, `${query}` and `${server-relative-url}` are filled in.
    #[serde(rename = "loginURL")]
    pub login_url: String,
    /// Like `loginURL`, for clients that expect a WWW-Authenticate challenge.
    #[serde(rename = "challengeURL")]
    pub challenge_url: String,
    /// A ConfigMap whose key `ca.crt` holds the CA of the proxy's client certificate. Required.
    pub ca: NameReference,
    /// The proxy's certificate must have one of these common names. Absent means any.
    pub client_common_names: Vec<String>,
    /// Where the account's ID is read from. The Identity is named after it. Required.
    pub headers: Vec<String>,
    pub preferred_username_headers: Vec<String>,
    pub name_headers: Vec<String>,
    pub email_headers: Vec<String>,
}
