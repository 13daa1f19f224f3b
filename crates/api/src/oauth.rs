//! The `oauth.openshift.io` group.

use crate::Secret;
use crate::defaults::is_default;
use crate::link::HubSession;
use crate::login_method::Method;
use crate::meta::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The shortest inactivity timeout that may be configured, in seconds.
pub const MIN_INACTIVITY_TIMEOUT: i32 = 300;

/// An application that may ask for tokens. Deleting it ends its tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OAuthClient {
    pub metadata: ObjectMeta,
    /// The client's password at the token endpoint. A client without any is public.
    #[serde(skip_serializing_if = "is_default")]
    pub secret: Secret,
    /// Further accepted secrets, for rotation.
    #[serde(skip_serializing_if = "is_default")]
    pub additional_secrets: Vec<Secret>,
    /// Ask for a password with a WWW-Authenticate challenge instead of a login page.
    #[serde(skip_serializing_if = "is_default")]
    pub respond_with_challenges: bool,
    /// Where codes and tokens may be sent: these addresses and the paths below them.
    #[serde(rename = "redirectURIs", skip_serializing_if = "is_default")]
    pub redirect_uris: Vec<String>,
    /// `auto` grants what the client asks for; `prompt` asks the user first.
    #[serde(skip_serializing_if = "is_default")]
    pub grant_method: String,
    /// If any are given, each requested scope must be allowed by one of them.
    #[serde(skip_serializing_if = "is_default")]
    pub scope_restrictions: Vec<ScopeRestriction>,
    /// Overrides the cluster's token lifetime. 0 means no expiry.
    #[serde(skip_serializing_if = "is_default")]
    pub access_token_max_age_seconds: Option<i32>,
    /// Overrides the cluster's inactivity timeout. 0 means none; otherwise at least 300.
    #[serde(skip_serializing_if = "is_default")]
    pub access_token_inactivity_timeout_seconds: Option<i32>,
}

impl OAuthClient {
    /// Whether `offered` authenticates this client. An empty secret does so only for a public client.
    pub fn accepts_secret(&self, offered: &Secret) -> bool {
        let mut secrets =
            [&self.secret].into_iter().chain(&self.additional_secrets).filter(|secret| !secret.is_empty());
        if offered.is_empty() { secrets.next().is_none() } else { secrets.any(|secret| secret == offered) }
    }

    pub fn is_public(&self) -> bool {
        self.accepts_secret(&Secret::default())
    }

    /// Returns how many seconds this client's tokens may go unused. 0 means that they do not time out.
    pub fn inactivity_timeout(&self, cluster_default: i32) -> i32 {
        self.access_token_inactivity_timeout_seconds.unwrap_or(cluster_default)
    }
}

/// Scopes that a client may ask for. Exactly one field is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ScopeRestriction {
    /// Allowed scopes, spelled out.
    #[serde(skip_serializing_if = "is_default")]
    pub literals: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_role: Option<ClusterRoleRestriction>,
}

/// Allowed `role:` scopes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterRoleRestriction {
    /// Cluster role names, or `*`.
    pub role_names: Vec<String>,
    /// Namespaces, or `*`.
    pub namespaces: Vec<String>,
    /// Whether scopes ending in `:!` are allowed.
    pub allow_escalation: bool,
}

/// A login session. Its name is a hash of the token, and does not work as one. Deleting it revokes the token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OAuthAccessToken {
    pub metadata: ObjectMeta,
    /// The OAuthClient that the token was issued to.
    pub client_name: String,
    /// Seconds from creation until expiry. 0 means never.
    #[serde(skip_serializing_if = "is_default")]
    pub expires_in: i64,
    /// What the token may be used for, within its user's rights.
    pub scopes: Vec<String>,
    /// Where the token or its code was sent.
    #[serde(rename = "redirectURI", skip_serializing_if = "is_default")]
    pub redirect_uri: String,
    /// The User's name.
    pub user_name: String,
    /// The User's UID.
    #[serde(rename = "userUID")]
    pub user_uid: String,
    /// A hash of the code that was exchanged for this token.
    #[serde(skip_serializing_if = "is_default")]
    pub authorize_token: String,
    /// Seconds from creation until the token times out unless it is used. Use moves this forward. 0 means never.
    #[serde(skip_serializing_if = "is_default")]
    pub inactivity_timeout_seconds: i32,
    /// The Identity that logged in. The token lasts no longer than that account, its password and its provider.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: String,
    /// How the person proved who they are, in the values of RFC 8176. Set by the server.
    #[serde(skip_serializing_if = "is_default")]
    pub amr: Vec<String>,
    /// When they did so, in seconds since the epoch. Set by the server.
    #[serde(skip_serializing_if = "is_default")]
    pub auth_time: i64,
    /// For a child token, the name of the token that it was made from, and ends with. Set by the server.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Box<str>,
    /// The name that its owner gave a child token, or the member that a login at a hub was for. Set by the server.
    #[serde(skip_serializing_if = "is_default")]
    pub purpose: Box<str>,
    /// This is stored, but the API never shows it.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub source: TokenSource,
    /// Set by the server for a session with a refresh token. This one object then stands for all of its tokens.
    #[serde(skip_serializing_if = "is_default")]
    pub renewal: Option<Box<Renewal>>,
    /// The API never shows this. It keeps a client that is made again under the same name from inheriting old tokens.
    #[serde(skip)]
    pub client_uid: String,
}

/// What a token came from. It is empty in a token that no login made, such as an imported one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TokenSource {
    /// A fingerprint that changes with the account's password, where the provider shows one.
    #[serde(skip_serializing_if = "is_default")]
    pub password: Box<str>,
    /// What the identity provider needs in order to check the account again, sealed. A session that renews has this in
    /// its [`Renewal`] instead.
    #[serde(skip_serializing_if = "is_default")]
    pub account: Box<str>,
    /// The steps of the login, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub methods: Vec<Method>,
    /// The person's [`crate::user_state::UserState::revocations`] at the login.
    #[serde(skip_serializing_if = "is_default")]
    pub revocations: u32,
    /// This is set if the token's holder is no User of this cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub outsider: Option<Box<Outsider>>,
    /// For a child token, its parent's UID. At a member, a later record can have the parent's name.
    #[serde(rename = "parentUID", skip_serializing_if = "is_default")]
    pub parent_uid: Box<str>,
}

/// Who vouches for a holder that has no User.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outsider {
    /// The name of a rule in `spec.workloadIdentities`. The token's user UID is a fingerprint of that rule.
    Workload(String),
    Hub(HubLogin),
}

/// A session at the hub, as it was when a member's token was made from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HubLogin {
    /// The UID of the member's [`crate::clusters::HubLink`].
    #[serde(rename = "linkUID")]
    pub link_uid: String,
    pub handle: String,
    pub session: HubSession,
    /// When the hub said so, in seconds since the epoch.
    pub confirmed_at: i64,
    /// The token's holder has the hub's own session, and comes back with a new ticket to renew this one.
    #[serde(skip_serializing_if = "is_default")]
    pub renews_at_hub: bool,
}

/// The state of a session that renews.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Renewal {
    /// How many times it has been renewed.
    pub generation: i64,
    /// When it was last renewed, in seconds since the epoch.
    pub renewed_at: i64,
    /// Its latest access token, and the one before.
    pub access_tokens: Vec<SessionToken>,
    /// What the identity provider needs in order to check the account again. It is encrypted.
    #[serde(skip_serializing_if = "is_default")]
    pub account: String,
}

impl Renewal {
    /// Whether all of its access tokens have expired.
    pub fn has_lapsed(&self, now: i64) -> bool {
        self.access_tokens.iter().all(|token| now >= token.expires_at)
    }
}

/// One access token of a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SessionToken {
    /// A hash of the token. The session can be read and deleted under this name too.
    pub name: String,
    /// When the token expires, in seconds since the epoch.
    pub expires_at: i64,
}

impl OAuthAccessToken {
    pub fn is_child(&self) -> bool {
        !self.parent.is_empty()
    }

    pub fn outsider(&self) -> Option<&Outsider> {
        self.source.outsider.as_deref()
    }

    pub fn hub_login(&self) -> Option<&HubLogin> {
        match self.outsider()? {
            Outsider::Hub(login) => Some(login),
            Outsider::Workload(_) => None,
        }
    }

    /// Returns the expiry in seconds since the epoch, or `None` if there is none.
    pub fn expires_at(&self) -> Option<i64> {
        deadline(self.metadata.created_second(), self.expires_in)
    }

    /// Returns when the token times out unless it is used, in seconds since the epoch, or `None` if it never does.
    pub fn times_out_at(&self) -> Option<i64> {
        deadline(self.metadata.created_second(), self.inactivity_timeout_seconds.into())
    }
}

/// An authorization code made through the API. Codes from a login are sealed values and are not listed here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OAuthAuthorizeToken {
    pub metadata: ObjectMeta,
    /// The OAuthClient that may exchange the code.
    pub client_name: String,
    /// Seconds from creation until expiry.
    pub expires_in: i64,
    /// The scopes of the token that the code is exchanged for.
    pub scopes: Vec<String>,
    /// The address that the exchange must name.
    #[serde(rename = "redirectURI", skip_serializing_if = "is_default")]
    pub redirect_uri: String,
    /// The client's `state` parameter.
    #[serde(skip_serializing_if = "is_default")]
    pub state: String,
    /// The User's name.
    pub user_name: String,
    /// The User's UID.
    #[serde(rename = "userUID")]
    pub user_uid: String,
    /// The PKCE challenge.
    #[serde(skip_serializing_if = "is_default")]
    pub code_challenge: String,
    /// `plain` or `S256`.
    #[serde(skip_serializing_if = "is_default")]
    pub code_challenge_method: String,
}

impl OAuthAuthorizeToken {
    /// Returns the expiry in seconds since the epoch, or `None` if there is none.
    pub fn expires_at(&self) -> Option<i64> {
        deadline(self.metadata.created_second(), self.expires_in)
    }
}

/// A user's consent to a client, named `<user>:<client>`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OAuthClientAuthorization {
    pub metadata: ObjectMeta,
    /// The OAuthClient's name.
    pub client_name: String,
    /// The User's name.
    pub user_name: String,
    /// The User's UID.
    #[serde(rename = "userUID")]
    pub user_uid: String,
    /// The approved scopes.
    pub scopes: Vec<String>,
    /// The API never shows this. It keeps a client that is made again under the same name from inheriting old consent.
    #[serde(skip)]
    pub client_uid: String,
}

impl OAuthClientAuthorization {
    pub fn name_for(user: &str, client: &str) -> String {
        format!("{user}:{client}")
    }
}

/// Returns the time that is `seconds` after `created`. Returns `None` for 0 seconds, which means "never".
pub fn deadline(created: i64, seconds: i64) -> Option<i64> {
    (seconds != 0).then(|| created.saturating_add(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(secret: &str, additional: &[&str]) -> OAuthClient {
        let additional_secrets = additional.iter().map(|&text| text.into()).collect();
        OAuthClient { secret: secret.into(), additional_secrets, ..OAuthClient::default() }
    }

    #[test]
    fn an_empty_secret_authenticates_only_a_public_client() {
        assert!(client("", &[]).accepts_secret(&"".into()));
        assert!(!client("", &[]).accepts_secret(&"guess".into()));
        assert!(!client("one", &[""]).accepts_secret(&"".into()));
        assert!(!client("", &["two"]).accepts_secret(&"".into()));
    }

    #[test]
    fn any_registered_secret_authenticates() {
        let rotating = client("one", &["two"]);
        assert!(rotating.accepts_secret(&"one".into()) && rotating.accepts_secret(&"two".into()));
        assert!(!rotating.accepts_secret(&"on".into()));
    }
}
