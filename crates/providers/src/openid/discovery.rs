//! A provider's endpoints and signing keys, fetched when needed and then kept.

use super::OFFLINE_SCOPE;
use super::id_token::Key;
use crate::oauth::TokenEndpoint;
use crate::remote::{Remote, https_url, quoted, under};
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
    metadata: Cached<Metadata>,
    keys: Cached<Vec<Key>>,
}

impl Discovery {
    pub fn new(address: Url, token_issuer: String) -> Self {
        Self { address, token_issuer, metadata: Cached(Mutex::default()), keys: Cached(Mutex::default()) }
    }

    pub async fn metadata(&self, remote: &Remote) -> Result<Arc<Metadata>, String> {
        match self.metadata.get() {
            Some(metadata) => Ok(metadata),
            None => self.fetch_metadata(remote).await,
        }
    }

    pub async fn fetch_metadata(&self, remote: &Remote) -> Result<Arc<Metadata>, String> {
        let answer = remote.get(&under(&self.address, ".well-known/openid-configuration")).await?;
        let metadata = Metadata::new(answer.json()?).map_err(|fault| answer.fault(&fault))?;
        // The path may differ: Entra ID is often addressed by a tenant's name, and answers with its ID.
        let is_expected = match self.token_issuer.as_str() {
            "" => Url::parse(&metadata.issuer).is_ok_and(|issuer| issuer.origin() == self.address.origin()),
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
