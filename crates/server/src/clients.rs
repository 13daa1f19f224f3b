//! Finds a client: an OAuthClient, or a service account that stands for one through its annotations.

use crate::apiserver::{CLUSTER_DEADLINE, Recent, review_by_cluster};
use crate::replica::{Outage, Replica};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use k8s_openapi::api::core::v1::ServiceAccount;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::{ClusterRoleRestriction, OAuthClient, ScopeRestriction};
use portcullis_api::{Secret, kinds, names, scope};
use portcullis_pki::signing::unverified_claims;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use url::Url;

pub(crate) const REDIRECT_URI: &str = "serviceaccounts.openshift.io/oauth-redirecturi.";
const REDIRECT_REFERENCE: &str = "serviceaccounts.openshift.io/oauth-redirectreference.";
const WANTS_CHALLENGES: &str = "serviceaccounts.openshift.io/oauth-want-challenges";
const MAX_REDIRECTS: usize = 20;
const MAX_REAL_NAMES: usize = 4096;
/// Anyone can name a service account, and each name costs the cluster a read.
const LOOKUPS_PER_SECOND: NonZeroU32 = NonZeroU32::new(50).unwrap();

pub(crate) struct AccountClients {
    /// Only those that exist and have an address, so that a new one works at once.
    found: Recent<Arc<OAuthClient>>,
    /// Those that were found last time. They have a budget of their own, which made-up names cannot drain.
    real: Mutex<HashSet<String>>,
    lookups: DefaultDirectRateLimiter,
    real_lookups: DefaultDirectRateLimiter,
}

impl AccountClients {
    fn real(&self) -> MutexGuard<'_, HashSet<String>> {
        self.real.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spend_lookup(&self, name: &str) -> Result<(), Outage> {
        let budget = if self.real().contains(name) { &self.real_lookups } else { &self.lookups };
        budget.check().map_err(|_| Outage::Crowded)
    }

    fn note(&self, name: &str, exists: bool) {
        let mut real = self.real();
        if !exists {
            real.remove(name);
        } else if real.len() < MAX_REAL_NAMES {
            real.insert(name.to_owned());
        }
    }
}

impl Default for AccountClients {
    fn default() -> Self {
        let budget = || RateLimiter::direct(Quota::per_second(LOOKUPS_PER_SECOND));
        Self { found: Recent::default(), real: Mutex::default(), lookups: budget(), real_lookups: budget() }
    }
}

pub(crate) async fn find(replica: &Replica, name: &str) -> Result<Option<Arc<OAuthClient>>, Outage> {
    let Some((namespace, _)) = names::service_account(name) else {
        return Ok(replica.store.index()?.live::<OAuthClient>(name));
    };
    let known = &replica.account_clients;
    if let Some(client) = known.found.get(name) {
        return Ok(Some(client));
    }
    known.spend_lookup(name)?;
    let Some(account) = service_account(replica, name).await? else {
        known.note(name, false);
        return Ok(None);
    };
    let annotations = account.metadata.annotations.unwrap_or_default();
    let literals = [scope::INFO, scope::CHECK_ACCESS, scope::LIST_PROJECTS, scope::LIST_SCOPED_PROJECTS];
    let roles = ClusterRoleRestriction {
        role_names: vec!["*".to_owned()],
        namespaces: vec![namespace.to_owned()],
        allow_escalation: true,
    };
    let client = Arc::new(OAuthClient {
        metadata: ObjectMeta { uid: account.metadata.uid.unwrap_or_default(), ..ObjectMeta::named(name) },
        respond_with_challenges: annotations.get(WANTS_CHALLENGES).is_some_and(|value| value == "true"),
        redirect_uris: redirect_uris(replica, namespace, &annotations).await?,
        grant_method: "prompt".to_owned(),
        scope_restrictions: vec![
            ScopeRestriction { literals: literals.map(str::to_owned).into(), cluster_role: None },
            ScopeRestriction { literals: Vec::new(), cluster_role: Some(roles) },
        ],
        ..OAuthClient::default()
    });
    known.note(name, !client.redirect_uris.is_empty());
    if !client.redirect_uris.is_empty() {
        known.found.remember(name.to_owned(), client.clone());
    }
    Ok(Some(client))
}

/// A service account's secret is one of its tokens for the cluster or the issuer. It is never a public client.
pub(crate) async fn accepts_secret(replica: &Replica, client: &OAuthClient, secret: &Secret) -> Result<bool, Outage> {
    let ObjectMeta { name, uid, .. } = &client.metadata;
    if names::service_account(name).is_none() {
        return Ok(client.accepts_secret(secret));
    }
    let token = secret.expose().trim_end();
    let Some(claims) = unverified_claims(token).filter(|claims| claims["sub"] == **name) else { return Ok(false) };
    let issuer = replica.settings()?.issuer().to_owned();
    let is_for_us = claims.get("aud").and_then(Value::as_array).is_some_and(|all| all.iter().any(|it| *it == issuer));
    // With none, kube-apiserver demands its own.
    let audiences = if is_for_us { vec![issuer] } else { Vec::new() };
    let user = review_by_cluster(replica, token, &audiences).await?;
    Ok(user.is_some_and(|user| user.username == *name && user.uid == *uid))
}

/// By its user name. `None` also while it is being deleted.
pub(crate) async fn service_account(replica: &Replica, user: &str) -> Result<Option<ServiceAccount>, Outage> {
    let Some((namespace, name)) = names::service_account(user) else { return Ok(None) };
    let api = kube::Api::<ServiceAccount>::namespaced(replica.client.clone(), namespace);
    let found = tokio::time::timeout(CLUSTER_DEADLINE, api.get_opt(name)).await.map_err(Outage::cluster)?;
    Ok(found.map_err(Outage::cluster)?.filter(|account| account.metadata.deletion_timestamp.is_none()))
}

async fn redirect_uris(
    replica: &Replica,
    namespace: &str,
    annotations: &BTreeMap<String, String>,
) -> Result<Vec<String>, Outage> {
    let suffixes =
        annotations.keys().filter_map(|key| key.strip_prefix(REDIRECT_URI).or(key.strip_prefix(REDIRECT_REFERENCE)));
    let mut uris = BTreeSet::new();
    for suffix in suffixes.collect::<BTreeSet<_>>().into_iter().take(MAX_REDIRECTS) {
        let uri = annotations.get(&format!("{REDIRECT_URI}{suffix}")).map_or("", |uri| uri.trim());
        match annotations.get(&format!("{REDIRECT_REFERENCE}{suffix}")) {
            None => uris.extend(Url::parse(uri).map(String::from)),
            Some(reference) => uris.extend(addresses(&route(replica, namespace, reference).await?, uri)),
        }
    }
    Ok(uris.into_iter().collect())
}

/// Null if the reference leads to none.
async fn route(replica: &Replica, namespace: &str, reference: &str) -> Result<Value, Outage> {
    let reference: Value = serde_json::from_str(reference).unwrap_or_default();
    let field =
        |name: &str| reference.pointer(&format!("/reference/{name}")).and_then(Value::as_str).unwrap_or_default();
    let is_route = field("kind") == kinds::ROUTE.kind && ["", kinds::ROUTE.group].contains(&field("group"));
    if !is_route || names::dns_subdomain(field("name")).is_err() {
        return Ok(Value::Null);
    }
    let path = format!("{}/{}", kinds::ROUTE.path(namespace), field("name"));
    Ok(replica.read(&path, CLUSTER_DEADLINE).await?.unwrap_or_default())
}

/// Each admitted host of a Route, with whichever of scheme, host, port and path `overrides` gives.
fn addresses(route: &Value, overrides: &str) -> Vec<String> {
    let (scheme, rest) =
        overrides.split_once(':').filter(|(scheme, _)| !scheme.contains('/')).unwrap_or(("", overrides));
    let (authority, path) =
        rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
    let (host, port) = authority.split_at(authority.rfind(':').unwrap_or(authority.len()));
    let or = |given: &str, usual: &str| if given.is_empty() { usual.to_owned() } else { given.to_owned() };
    let text =
        |value: &Value, pointer: &str| value.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    let list =
        |value: &Value, pointer: &str| value.pointer(pointer).and_then(Value::as_array).cloned().unwrap_or_default();

    let scheme = or(scheme, if route.pointer("/spec/tls").is_some_and(Value::is_object) { "https" } else { "http" });
    let path = or(path, &text(route, "/spec/path"));
    let is_admitted = |entry: &Value| {
        list(entry, "/conditions")
            .iter()
            .any(|condition| condition["type"] == "Admitted" && condition["status"] == "True")
    };
    let address = |entry: Value| {
        format!("{scheme}://{}{port}/{}", or(host, &text(&entry, "/host")), path.trim_start_matches('/'))
    };
    list(route, "/status/ingress").into_iter().filter(is_admitted).map(address).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn made_up_names_leave_a_real_one_its_lookups() {
        let clients = AccountClients::default();
        clients.note("real", true);
        assert!((0..10_000).any(|_| clients.spend_lookup("made-up").is_err()));
        assert!(clients.spend_lookup("real").is_ok());
    }

    #[test]
    fn a_route_gives_its_admitted_hosts_with_the_parts_that_are_overridden() {
        let entry = |host, status| json!({"host": host, "conditions": [{"type": "Admitted", "status": status}]});
        let hosts = [entry("app.example", "True"), entry("refused.example", "False")];
        let route = json!({"spec": {"tls": {}, "path": "/app"}, "status": {"ingress": hosts}});
        for (overrides, address) in [
            ("", "https://app.example/app"),
            ("callback", "https://app.example/callback"),
            ("//:8000", "https://app.example:8000/app"),
            ("http://", "http://app.example/app"),
            ("//other.example/cb", "https://other.example/cb"),
        ] {
            assert_eq!(addresses(&route, overrides), [address]);
        }
        assert!(addresses(&Value::Null, "https://other.example").is_empty());
    }
}
