//! A provider's endpoints and signing keys, fetched when needed and then kept.

use super::OFFLINE_SCOPE;
use super::id_token::Key;
use crate::remote::audience::require_limited_issuer;
use crate::remote::http_client::{Remote, https_url, origin, quoted, under};
use crate::remote::oauth::TokenEndpoint;
use serde::Deserialize;
use serde_json::Value;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use url::Url;

/// Stands for the token's `tid` in the issuer of Entra ID's multi-tenant endpoints.
pub(super) const ANY_TENANT: &str = "{tenantid}";
/// So a key that the provider has withdrawn stops counting.
const MAX_AGE: Duration = Duration::from_secs(300);
const MAX_KEYS: usize = 100;
/// The version 1 endpoints of Entra ID call themselves by another host.
const ENTRA_V1_ISSUERS: [(&str, &str); 5] = [
    ("https://login.microsoftonline.com", "https://sts.windows.net"),
    ("https://login.microsoftonline.us", "https://sts.windows.net"),
    ("https://login.windows.net", "https://sts.windows.net"),
    ("https://login.chinacloudapi.cn", "https://sts.chinacloudapi.cn"),
    ("https://login.partner.microsoftonline.cn", "https://sts.chinacloudapi.cn"),
];

#[derive(Deserialize)]
struct Document {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    scopes_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
    authorization_response_iss_parameter_supported: Option<bool>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

pub(super) struct Metadata {
    pub issuer: String,
    pub authorization: Url,
    pub token: TokenEndpoint,
    pub userinfo: Option<Url>,
    pub offers_offline_access: bool,
    keys: Url,
    names_itself_in_callbacks: bool,
}

impl Metadata {
    fn new(document: Document) -> Result<Self, String> {
        let has = |list: &Option<Vec<String>>, item: &str| list.iter().flatten().any(|entry| entry == item);
        let methods = &document.token_endpoint_auth_methods_supported;
        let userinfo = document.userinfo_endpoint.filter(|url| !url.is_empty());
        Ok(Self {
            authorization: https_url("authorization_endpoint", &document.authorization_endpoint)?,
            token: TokenEndpoint {
                url: https_url("token_endpoint", &document.token_endpoint)?,
                needs_basic: has(methods, "client_secret_basic") && !has(methods, "client_secret_post"),
            },
            userinfo: userinfo.map(|url| https_url("userinfo_endpoint", &url)).transpose()?,
            offers_offline_access: has(&document.scopes_supported, OFFLINE_SCOPE),
            keys: https_url("jwks_uri", &document.jwks_uri)?,
            names_itself_in_callbacks: document.authorization_response_iss_parameter_supported == Some(true),
            issuer: document.issuer,
        })
    }

    /// RFC 9207: a code from another provider must not be sent to this one.
    pub fn check_callback(&self, issuer: Option<&str>) -> Result<(), String> {
        let is_ours = |issuer: &str| match self.issuer.split_once(ANY_TENANT) {
            Some((before, after)) => issuer.starts_with(before) && issuer.ends_with(after),
            None => issuer == self.issuer,
        };
        match issuer {
            Some(issuer) if !is_ours(issuer) => Err("the browser came back from another issuer".into()),
            None if self.names_itself_in_callbacks => Err("the browser came back without the iss parameter".into()),
            _ => Ok(()),
        }
    }
}

/// The path may differ: Entra ID is often addressed by a tenant's name, and answers with its ID.
fn may_call_itself(address: &Url, issuer: &str) -> bool {
    let Ok(issuer) = Url::parse(issuer) else { return false };
    issuer.origin() == address.origin() || ENTRA_V1_ISSUERS.contains(&(&origin(address), &origin(&issuer)))
}

struct Cached<T>(Mutex<Option<(Instant, Arc<T>)>>);

impl<T> Cached<T> {
    fn get(&self) -> Option<Arc<T>> {
        let held = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        held.filter(|(since, _)| since.elapsed() < MAX_AGE).map(|(_, value)| value)
    }

    fn set(&self, value: T) -> Arc<T> {
        let value = Arc::new(value);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), value.clone()));
        value
    }
}

pub(super) struct Discovery {
    address: Url,
    token_issuer: String,
    /// Something else limits who logs in, or the admin has chosen to admit anyone.
    may_be_open: bool,
    metadata: Cached<Metadata>,
    keys: Cached<Vec<Key>>,
}

impl Discovery {
    pub fn new(address: Url, token_issuer: String, may_be_open: bool) -> Self {
        Self { address, token_issuer, may_be_open, metadata: Cached(Mutex::default()), keys: Cached(Mutex::default()) }
    }

    pub fn host(&self) -> &str {
        self.address.host_str().unwrap_or_default()
    }

    pub async fn metadata(&self, remote: &Remote) -> Result<Arc<Metadata>, String> {
        match self.metadata.get() {
            Some(metadata) => Ok(metadata),
            None => self.fetch_metadata(remote).await,
        }
    }

    pub async fn fetch_metadata(&self, remote: &Remote) -> Result<Arc<Metadata>, String> {
        let url = under(&self.address, ".well-known/openid-configuration");
        let mut answer = remote.get(&url).await?;
        // Django, for one, redirects to the same path with a final slash.
        let slashed = under(&url, "");
        if answer.redirect_from(&url).as_ref() == Some(&slashed) {
            answer = remote.get(&slashed).await?;
        }
        let metadata = Metadata::new(answer.json()?).map_err(|fault| answer.fault(&fault))?;
        if !self.may_be_open {
            let issuer = quoted(&metadata.issuer);
            require_limited_issuer(&metadata.issuer)
                .map_err(|fault| answer.fault(&format!("its issuer is {issuer}, so {fault}")))?;
        }
        let is_expected = match self.token_issuer.as_str() {
            "" => may_call_itself(&self.address, &metadata.issuer),
            named => metadata.issuer == named,
        };
        if !is_expected {
            let issuer = quoted(&metadata.issuer);
            return Err(answer.fault(&format!("its issuer is {issuer}; if that is right, set the option tokenIssuer")));
        }
        Ok(self.metadata.set(metadata))
    }

    pub async fn keys(&self, remote: &Remote, metadata: &Metadata) -> Result<Arc<Vec<Key>>, String> {
        match self.keys.get() {
            Some(keys) => Ok(keys),
            None => self.fetch_keys(remote, metadata).await,
        }
    }

    pub async fn fetch_keys(&self, remote: &Remote, metadata: &Metadata) -> Result<Arc<Vec<Key>>, String> {
        let answer = remote.get(&metadata.keys).await?;
        let keys: Vec<Key> = answer.json::<KeySet>()?.keys.iter().filter_map(Key::from_jwk).collect();
        if !(1..=MAX_KEYS).contains(&keys.len()) {
            return Err(answer.fault(&format!("it must publish 1 to {MAX_KEYS} RSA, EC or Ed25519 signing keys")));
        }
        Ok(self.keys.set(keys))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(may_call_itself(&Url::parse(address).unwrap(), issuer), is_allowed, "{address} as {issuer}");
        }
    }
}
