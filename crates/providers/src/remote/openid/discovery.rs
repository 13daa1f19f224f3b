//! Fetches and caches a provider's endpoints and signing keys (OpenID Connect Discovery).

use super::id_token::Key;
use crate::remote::audience::{is_entra_host, require_limited_issuer};
use crate::remote::http_client::HttpClient;
use crate::remote::message::quoted;
use crate::remote::oauth_client::TokenEndpoint;
use crate::remote::urls::{append_path, origin, parse_https_url};
use http::{HeaderMap, HeaderValue, Method, header};
use moka::sync::Cache;
use serde::Deserialize;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use url::Url;

pub(super) const OFFLINE_SCOPE: &str = "offline_access";
/// The multi-tenant endpoints of Entra ID have this in their issuer, where a token has the value of its `tid` claim.
pub(super) const TENANT_PLACEHOLDER: &str = "{tenantid}";
/// After this long, a key that the provider has withdrawn is no longer accepted.
pub(super) const CACHE_LIFETIME: Duration = Duration::from_secs(300);
const MAX_KEYS: usize = 100;
/// The version 1 endpoints of Entra ID report an issuer on another host. Each pair is the host that is asked, and the
/// host in the issuer.
const ENTRA_V1_ISSUERS: [(&str, &str); 5] = [
    ("https://login.microsoftonline.com", "https://sts.windows.net"),
    ("https://login.microsoftonline.us", "https://sts.windows.net"),
    ("https://login.windows.net", "https://sts.windows.net"),
    ("https://login.chinacloudapi.cn", "https://sts.chinacloudapi.cn"),
    ("https://login.partner.microsoftonline.cn", "https://sts.chinacloudapi.cn"),
];

/// A missing field is empty, so that the error can name it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    id_token_signing_alg_values_supported: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
    authorization_response_iss_parameter_supported: Option<bool>,
}

#[derive(Deserialize)]
struct KeySet {
    #[serde(default)]
    keys: Vec<Value>,
}

/// What the discovery document says, after it has been checked.
pub(super) struct Metadata {
    pub issuer: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: TokenEndpoint,
    pub userinfo_endpoint: Option<Url>,
    pub offers_offline_access: bool,
    jwks_uri: Url,
    /// Such a provider may have no public key at all.
    may_sign_with_client_secret: bool,
    sends_iss_parameter: bool,
}

impl Metadata {
    fn new(document: Document) -> Result<Self, String> {
        let lists = |list: &Option<Vec<String>>, item: &str| list.iter().flatten().any(|entry| entry == item);
        let auth_methods = &document.token_endpoint_auth_methods_supported;
        Ok(Self {
            authorization_endpoint: parse_https_url("authorization_endpoint", &document.authorization_endpoint)?,
            token_endpoint: TokenEndpoint {
                url: parse_https_url("token_endpoint", &document.token_endpoint)?,
                needs_basic_auth: lists(auth_methods, "client_secret_basic")
                    && !lists(auth_methods, "client_secret_post"),
            },
            userinfo_endpoint: match &document.userinfo_endpoint {
                Some(url) if !url.is_empty() => Some(parse_https_url("userinfo_endpoint", url)?),
                _ => None,
            },
            offers_offline_access: lists(&document.scopes_supported, OFFLINE_SCOPE),
            jwks_uri: parse_https_url("jwks_uri", &document.jwks_uri)?,
            may_sign_with_client_secret: lists(&document.id_token_signing_alg_values_supported, "HS256"),
            sends_iss_parameter: document.authorization_response_iss_parameter_supported == Some(true),
            issuer: document.issuer,
        })
    }

    /// Entra ID publishes an application's own signing key only if it is asked with `appid`. Its path is recognised on
    /// any host, because that host may be a proxy.
    fn application_keys_url(&self, client_id: &str) -> Option<Url> {
        let mut url = self.jwks_uri.clone();
        let is_entra = is_entra_host(&url) || url.path().ends_with("/discovery/v2.0/keys");
        url.query_pairs_mut().append_pair("appid", client_id);
        is_entra.then_some(url)
    }

    /// Checks a callback's `iss` parameter (RFC 9207), so that a code from another provider is not sent to this one.
    pub fn check_callback_issuer(&self, issuer: Option<&str>) -> Result<(), String> {
        let is_ours = |issuer: &str| match self.issuer.split_once(TENANT_PLACEHOLDER) {
            Some((before, after)) => issuer.starts_with(before) && issuer.ends_with(after),
            None => issuer == self.issuer,
        };
        match issuer {
            Some(issuer) if !is_ours(issuer) => Err("the browser came back from another issuer".into()),
            None if self.sends_iss_parameter => Err("the browser came back without the iss parameter".into()),
            _ => Ok(()),
        }
    }
}

/// Whether the provider at the configured URL may report this issuer. The path may differ, because Entra ID is often
/// addressed by a tenant's name and reports the tenant's ID.
fn is_acceptable_issuer(configured: &Url, reported: &str) -> bool {
    let Ok(reported) = Url::parse(reported) else { return false };
    reported.origin() == configured.origin() || ENTRA_V1_ISSUERS.contains(&(&origin(configured), &origin(&reported)))
}

pub(super) struct Discovery {
    issuer_url: Url,
    client_id: String,
    /// The option `tokenIssuer`, or empty.
    token_issuer: String,
    /// Whether the issuer may be one at which anyone can make an account.
    may_be_public: bool,
    // Each cache holds at most one value.
    metadata: Cache<(), Arc<Metadata>>,
    keys: Cache<(), Arc<Vec<Key>>>,
}

impl Discovery {
    pub fn new(issuer_url: Url, client_id: String, token_issuer: String, may_be_public: bool) -> Self {
        Self {
            issuer_url,
            client_id,
            token_issuer,
            may_be_public,
            metadata: Cache::builder().time_to_live(CACHE_LIFETIME).build(),
            keys: Cache::builder().time_to_live(CACHE_LIFETIME).build(),
        }
    }

    pub fn host(&self) -> &str {
        self.issuer_url.host_str().unwrap_or_default()
    }

    /// Returns the issuer that ID tokens must name.
    pub fn token_issuer<'a>(&'a self, metadata: &'a Metadata) -> &'a str {
        if self.token_issuer.is_empty() { &metadata.issuer } else { &self.token_issuer }
    }

    /// Returns the cached metadata, or fetches it if there is none.
    pub async fn metadata(&self, http: &HttpClient) -> Result<Arc<Metadata>, String> {
        match self.metadata.get(&()) {
            Some(metadata) => Ok(metadata),
            None => self.fetch_metadata(http).await,
        }
    }

    pub async fn fetch_metadata(&self, http: &HttpClient) -> Result<Arc<Metadata>, String> {
        let url = append_path(&self.issuer_url, ".well-known/openid-configuration");
        let mut response = http.get(&url).await?;
        // Some providers, such as Django, redirect to the same path with a final slash. No other redirect is followed.
        let with_slash = append_path(&url, "");
        if response.redirect_target(&url).as_ref() == Some(&with_slash) {
            response = http.get(&with_slash).await?;
        }
        let metadata = Metadata::new(response.json()?).map_err(|fault| response.error(&fault))?;
        self.check_reported_issuer(&metadata.issuer).map_err(|fault| response.error(&fault))?;
        let metadata = Arc::new(metadata);
        self.metadata.insert((), metadata.clone());
        Ok(metadata)
    }

    fn check_reported_issuer(&self, reported: &str) -> Result<(), String> {
        let issuer = quoted(reported);
        if !self.may_be_public {
            require_limited_issuer(reported).map_err(|fault| format!("its issuer is {issuer}, so {fault}"))?;
        }
        let is_named_by_option = !self.token_issuer.is_empty() && reported == self.token_issuer;
        if !is_named_by_option && !is_acceptable_issuer(&self.issuer_url, reported) {
            return Err(format!("its issuer is {issuer}; if that is right, set the option tokenIssuer"));
        }
        Ok(())
    }

    /// Returns the cached signing keys, or fetches them if there are none.
    pub async fn keys(&self, http: &HttpClient, metadata: &Metadata) -> Result<Arc<Vec<Key>>, String> {
        match self.keys.get(&()) {
            Some(keys) => Ok(keys),
            None => self.fetch_keys(http, metadata).await,
        }
    }

    pub async fn fetch_keys(&self, http: &HttpClient, metadata: &Metadata) -> Result<Arc<Vec<Key>>, String> {
        let mut keys = fetch_key_set(http, &metadata.jwks_uri).await?;
        if keys.is_empty() && !metadata.may_sign_with_client_secret {
            return Err("its jwks_uri publishes no RSA, EC or Ed25519 signing key; give it one".into());
        }
        if let Some(url) = metadata.application_keys_url(&self.client_id) {
            // Most applications have no key of their own, and their logins must not depend on this request.
            match fetch_key_set(http, &url).await {
                Ok(application_keys) => keys.extend(application_keys),
                Err(fault) => tracing::warn!("the application's own signing keys are not known: {fault}"),
            }
        }
        let keys = Arc::new(keys);
        self.keys.insert((), keys.clone());
        Ok(keys)
    }
}

pub(super) async fn fetch_key_set(http: &HttpClient, url: &Url) -> Result<Vec<Key>, String> {
    // kube-apiserver serves its keys only as this type.
    let accept = HeaderValue::from_static("application/json, application/jwk-set+json");
    let headers = HeaderMap::from_iter([(header::ACCEPT, accept)]);
    let response = http.send(Method::GET, url, |request| request.headers(headers)).await?;
    let key_set: KeySet = response.json()?;
    let keys: Vec<Key> = key_set.keys.iter().filter_map(Key::from_jwk).collect();
    if keys.len() > MAX_KEYS {
        return Err(response.error(&format!("it must publish at most {MAX_KEYS} signing keys")));
    }
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entra_id_is_asked_for_the_applications_own_keys() {
        for (jwks_uri, is_asked) in [
            ("https://login.microsoftonline.com/1/discovery/v2.0/keys", true),
            ("https://login.microsoftonline.com/common/discovery/keys", true),
            ("https://gitlab.example/oauth/discovery/keys", false),
        ] {
            let endpoint = || "https://id.example".to_owned();
            let document = Document {
                authorization_endpoint: endpoint(),
                token_endpoint: endpoint(),
                jwks_uri: jwks_uri.into(),
                ..Document::default()
            };
            let url = Metadata::new(document).unwrap().application_keys_url("app").map(String::from);
            assert_eq!(url, is_asked.then(|| format!("{jwks_uri}?appid=app")));
        }
    }

    #[test]
    fn only_entra_id_may_call_itself_by_another_host() {
        for (address, issuer, is_allowed) in [
            ("https://login.microsoftonline.com/example.com/v2.0", "https://login.microsoftonline.com/1/v2.0", true),
            ("https://login.microsoftonline.com/example.com", "https://sts.windows.net/1/", true),
            ("https://login.microsoftonline.com/common", "https://sts.windows.net/{tenantid}/", true),
            ("https://login.microsoftonline.com/1", "https://sts.windows.net.example/1/", false),
            ("https://login.microsoftonline.com/1", "http://sts.windows.net/1/", false),
            ("https://id.example", "https://sts.windows.net/1/", false),
            ("https://id.example", "https://id.example:8443", false),
        ] {
            assert_eq!(
                is_acceptable_issuer(&Url::parse(address).unwrap(), issuer),
                is_allowed,
                "{address} as {issuer}"
            );
        }
    }
}
