//! Fetches and caches the keys with which the issuers in `spec.workloadIdentities` sign.

use super::discovery::{CACHE_LIFETIME, fetch_key_set};
use super::id_token::{Key, is_signed_by};
use crate::contract::{Pending, WorkloadVerifier};
use crate::remote::http_client::HttpClient;
use crate::remote::message::quoted;
use crate::remote::urls::{append_path, parse_https_url};
use moka::sync::Cache;
use portcullis_api::provider::{Egress, External};
use portcullis_api::workload_identity::{WorkloadIdentity, WorkloadRule};
use portcullis_pki::token::sha256_base64url;
use serde::Deserialize;
use serde_json::json;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;
use tokio::time::Instant;

/// Anyone can send a token that no key fits, and must not be able to make us flood its issuer.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(5);

/// Rules that reach their issuer in the same way share its keys.
pub struct WorkloadKeys(LazyLock<Cache<String, Arc<IssuerKeys>>>);

struct IssuerKeys {
    http: HttpClient,
    /// The keys, and when they were fetched.
    keys: Mutex<Option<(Instant, Arc<Vec<Key>>)>>,
    /// When the last fetch ended, and how. It is locked during a fetch.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Result<(), String>)>>,
}

/// An issuer of workloads' tokens has none of the endpoints for a login.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    issuer: String,
    jwks_uri: String,
}

impl Default for WorkloadKeys {
    fn default() -> Self {
        Self(LazyLock::new(|| Cache::builder().time_to_idle(CACHE_LIFETIME).build()))
    }
}

impl WorkloadVerifier for WorkloadKeys {
    fn is_signed<'a>(&'a self, token: &'a str, rule: &'a WorkloadRule, egress: &'a Egress) -> Pending<'a, bool> {
        let route = json!([rule.spec.issuer, rule.spec.jwks_url, rule.ca, egress]).to_string();
        let issuer = self.0.get_with(sha256_base64url(route.as_bytes()), || {
            let http = HttpClient::new(&External { ca: rule.ca.clone(), ..External::default() }, egress);
            Arc::new(IssuerKeys { http, keys: Mutex::default(), last_fetch: Default::default() })
        });
        Box::pin(async move {
            if issuer.has_signed(token) {
                return Ok(true);
            }
            // The issuer may have a new key.
            issuer.refresh(&rule.spec).await?;
            Ok(issuer.has_signed(token))
        })
    }
}

impl IssuerKeys {
    fn has_signed(&self, token: &str) -> bool {
        let cached = self.keys.lock().unwrap_or_else(PoisonError::into_inner).clone();
        cached.is_some_and(|(fetched, keys)| fetched.elapsed() < CACHE_LIFETIME && is_signed_by(token, &keys))
    }

    async fn refresh(&self, rule: &WorkloadIdentity) -> Result<(), String> {
        let mut last_fetch = self.last_fetch.lock().await;
        if let Some((ended, outcome)) = &*last_fetch
            && ended.elapsed() < MIN_FETCH_INTERVAL
        {
            return outcome.clone();
        }
        let outcome = self.fetch(rule).await.map(|keys| {
            *self.keys.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), Arc::new(keys)));
        });
        *last_fetch = Some((Instant::now(), outcome.clone()));
        outcome
    }

    async fn fetch(&self, rule: &WorkloadIdentity) -> Result<Vec<Key>, String> {
        if !rule.jwks_url.is_empty() {
            return fetch_key_set(&self.http, &parse_https_url("jwksURL", &rule.jwks_url)?).await;
        }
        let url = append_path(&parse_https_url("issuer", &rule.issuer)?, ".well-known/openid-configuration");
        let response = self.http.get(&url).await?;
        let document: Document = response.json()?;
        if document.issuer != rule.issuer {
            return Err(
                response.error(&format!("its issuer is {}, so the rule must say that", quoted(&document.issuer)))
            );
        }
        let keys_url = parse_https_url("jwks_uri", &document.jwks_uri).map_err(|fault| response.error(&fault))?;
        fetch_key_set(&self.http, &keys_url).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use aws_lc_rs::rand::SystemRandom;
    use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
    use tokio::time::advance;

    fn issuer_with(keys: Vec<Key>) -> IssuerKeys {
        IssuerKeys {
            http: HttpClient::new(&External::default(), &Egress::default()),
            keys: Mutex::new(Some((Instant::now(), Arc::new(keys)))),
            last_fetch: Default::default(),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn keys_are_kept_for_5_minutes() {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        let jwk = json!({"kty": "EC", "crv": "P-256", "x": BASE64.encode(x), "y": BASE64.encode(y)});
        let message = [r#"{"alg":"ES256"}"#, r#"{"sub":"job"}"#].map(|part| BASE64.encode(part)).join(".");
        let signature = pair.sign(&SystemRandom::new(), message.as_bytes()).unwrap();
        let token = format!("{message}.{}", BASE64.encode(signature));

        let issuer = issuer_with(vec![Key::from_jwk(&jwk).unwrap()]);
        advance(Duration::from_millis(299_999)).await;
        assert!(issuer.has_signed(&token));
        advance(Duration::from_millis(1)).await;
        assert!(!issuer.has_signed(&token));
    }

    #[tokio::test(start_paused = true)]
    async fn keys_are_asked_for_at_most_every_5_seconds() {
        // Neither rule has a URL, so each fetch fails before any request, with a fault that tells the two apart.
        let first = WorkloadIdentity { jwks_url: "no URL".to_owned(), ..WorkloadIdentity::default() };
        let second = WorkloadIdentity::default();
        let issuer = issuer_with(Vec::new());
        assert!(issuer.refresh(&first).await.unwrap_err().starts_with("jwksURL"));
        advance(Duration::from_millis(4_999)).await;
        assert!(issuer.refresh(&second).await.unwrap_err().starts_with("jwksURL"));
        advance(Duration::from_millis(1)).await;
        assert!(issuer.refresh(&second).await.unwrap_err().starts_with("issuer"));
    }
}
