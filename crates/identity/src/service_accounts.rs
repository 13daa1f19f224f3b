//! A service account as an OAuth client, which its annotations describe as they do in OpenShift.

use crate::cluster::Cluster;
use crate::limits::{RateLimiter, short_lived_cache};
use crate::outage::Outage;
use moka::sync::Cache;
use portcullis_api::json::text_at;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::{ClusterRoleRestriction, OAuthClient, ScopeRestriction};
use portcullis_api::{kinds, names, scope};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;
use url::Url;

pub(crate) const REDIRECT_URI_PREFIX: &str = "serviceaccounts.openshift.io/oauth-redirecturi.";
const REDIRECT_REFERENCE_PREFIX: &str = "serviceaccounts.openshift.io/oauth-redirectreference.";
const WANTS_CHALLENGES: &str = "serviceaccounts.openshift.io/oauth-want-challenges";
const MAX_REDIRECTS: usize = 20;
const MAX_KNOWN_NAMES: u64 = 4096;
/// Anyone can name a service account, and each name costs the cluster a read.
const LOOKUPS_PER_SECOND: NonZeroU32 = NonZeroU32::new(50).unwrap();

pub(crate) struct ServiceAccountClients {
    /// Only those that have a redirect URI are cached, so that a new one works at once.
    cache: Cache<String, Arc<OAuthClient>>,
    /// These were clients when they were last looked up.
    known_names: Cache<String, ()>,
    /// Known names have a rate of their own, which made-up names cannot use up.
    known_name_lookups: RateLimiter,
    new_name_lookups: RateLimiter,
}

impl Default for ServiceAccountClients {
    fn default() -> Self {
        Self {
            cache: short_lived_cache(),
            known_names: Cache::new(MAX_KNOWN_NAMES),
            known_name_lookups: RateLimiter::new(LOOKUPS_PER_SECOND, LOOKUPS_PER_SECOND),
            new_name_lookups: RateLimiter::new(LOOKUPS_PER_SECOND, LOOKUPS_PER_SECOND),
        }
    }
}

impl ServiceAccountClients {
    /// `user_name` has the form `system:serviceaccount:NAMESPACE:NAME`.
    pub async fn find(&self, cluster: &dyn Cluster, user_name: &str) -> Result<Option<Arc<OAuthClient>>, Outage> {
        if let Some(client) = self.cache.get(user_name) {
            return Ok(Some(client));
        }
        if !self.may_look_up(user_name) {
            return Err(Outage::TooManyRequests);
        }
        let client = look_up(cluster, user_name).await?.map(Arc::new);
        match client.as_ref().filter(|client| !client.redirect_uris.is_empty()) {
            Some(client) => {
                self.known_names.insert(user_name.to_owned(), ());
                self.cache.insert(user_name.to_owned(), client.clone());
            }
            None => self.known_names.invalidate(user_name),
        }
        Ok(client)
    }

    fn may_look_up(&self, user_name: &str) -> bool {
        let is_known = self.known_names.get(user_name).is_some();
        if is_known { self.known_name_lookups.try_acquire() } else { self.new_name_lookups.try_acquire() }
    }
}

async fn look_up(cluster: &dyn Cluster, user_name: &str) -> Result<Option<OAuthClient>, Outage> {
    let Some((namespace, name)) = names::service_account(user_name) else { return Ok(None) };
    let Some(account) = cluster.service_account(namespace, name).await? else { return Ok(None) };
    let user_scopes = [scope::INFO, scope::CHECK_ACCESS, scope::LIST_PROJECTS, scope::LIST_SCOPED_PROJECTS];
    let roles_in_namespace = ClusterRoleRestriction {
        role_names: vec!["*".to_owned()],
        namespaces: vec![namespace.to_owned()],
        allow_escalation: true,
    };
    Ok(Some(OAuthClient {
        metadata: ObjectMeta { uid: account.uid, ..ObjectMeta::named(user_name) },
        respond_with_challenges: account.annotations.get(WANTS_CHALLENGES).is_some_and(|value| value == "true"),
        redirect_uris: redirect_uris(cluster, namespace, &account.annotations).await?,
        grant_method: "prompt".to_owned(),
        scope_restrictions: vec![
            ScopeRestriction { literals: user_scopes.map(str::to_owned).into(), cluster_role: None },
            ScopeRestriction { literals: Vec::new(), cluster_role: Some(roles_in_namespace) },
        ],
        ..OAuthClient::default()
    }))
}

/// Annotations with the same suffix describe one redirect: a URI, a Route, or a Route with a URI that overrides parts.
async fn redirect_uris(
    cluster: &dyn Cluster,
    namespace: &str,
    annotations: &BTreeMap<String, String>,
) -> Result<Vec<String>, Outage> {
    let suffixes: BTreeSet<&str> = annotations
        .keys()
        .filter_map(|key| key.strip_prefix(REDIRECT_URI_PREFIX).or(key.strip_prefix(REDIRECT_REFERENCE_PREFIX)))
        .collect();
    let mut uris = BTreeSet::new();
    for suffix in suffixes.into_iter().take(MAX_REDIRECTS) {
        let uri = annotations.get(&format!("{REDIRECT_URI_PREFIX}{suffix}")).map_or("", |uri| uri.trim());
        let Some(reference) = annotations.get(&format!("{REDIRECT_REFERENCE_PREFIX}{suffix}")) else {
            uris.extend(Url::parse(uri).map(String::from));
            continue;
        };
        if let Some(name) = route_name(reference)
            && let Some(route) = cluster.route(namespace, &name).await?
        {
            uris.extend(route_uris(&route, uri));
        }
    }
    Ok(uris.into_iter().collect())
}

fn route_name(reference: &str) -> Option<String> {
    let reference: Value = serde_json::from_str(reference).ok()?;
    let is_route = text_at(&reference, "/reference/kind") == kinds::ROUTE.kind
        && ["", kinds::ROUTE.group].contains(&text_at(&reference, "/reference/group"));
    let name = text_at(&reference, "/reference/name");
    (is_route && names::dns_subdomain(name).is_ok()).then(|| name.to_owned())
}

/// One URI for each admitted host of a Route, with whichever of scheme, host, port and path `overrides` gives.
fn route_uris(route: &Value, overrides: &str) -> Vec<String> {
    let (scheme, rest) = match overrides.split_once(':') {
        Some((scheme, rest)) if !scheme.contains('/') => (scheme, rest),
        _ => ("", overrides),
    };
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    let (host, port) = authority.split_at(authority.rfind(':').unwrap_or(authority.len()));

    let has_tls = route.pointer("/spec/tls").is_some_and(Value::is_object);
    let scheme = or_default(scheme, if has_tls { "https" } else { "http" });
    let path = or_default(path, text_at(route, "/spec/path")).trim_start_matches('/');
    let is_admitted = |ingress: &&Value| {
        let mut conditions = list_at(ingress, "/conditions").iter();
        conditions.any(|condition| condition["type"] == "Admitted" && condition["status"] == "True")
    };
    list_at(route, "/status/ingress")
        .iter()
        .filter(is_admitted)
        .map(|ingress| format!("{scheme}://{}{port}/{path}", or_default(host, text_at(ingress, "/host"))))
        .collect()
}

fn or_default<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}

fn list_at<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::ServiceAccount;
    use crate::testing::FakeCluster;
    use serde_json::json;
    use std::time::Duration;

    const APP: &str = "system:serviceaccount:shop:app";
    const MADE_UP: &str = "system:serviceaccount:shop:made-up";

    fn cluster_with_redirects(count: usize) -> FakeCluster {
        let redirect = |key: usize| (format!("{REDIRECT_URI_PREFIX}{key}"), format!("https://app.example/{key}"));
        let account = ServiceAccount { uid: "1".to_owned(), annotations: (0..count).map(redirect).collect() };
        let cluster = FakeCluster::default();
        cluster.state().service_accounts.insert("shop/app".to_owned(), account);
        cluster
    }

    #[tokio::test(start_paused = true)]
    async fn new_names_and_known_names_each_get_50_lookups_a_second() {
        let cluster = cluster_with_redirects(1);
        let clients = ServiceAccountClients::default();
        assert!(clients.find(&cluster, APP).await.unwrap().is_some());
        for _ in 0..2 {
            tokio::time::advance(Duration::from_secs(1)).await;
            for name in [MADE_UP, APP] {
                for _ in 0..50 {
                    // The cache's time cannot be moved, so its entry is dropped instead.
                    clients.cache.invalidate(name);
                    assert_eq!(clients.find(&cluster, name).await.unwrap().is_some(), name == APP);
                }
                clients.cache.invalidate(name);
                assert!(matches!(clients.find(&cluster, name).await, Err(Outage::TooManyRequests)), "{name}");
            }
        }
    }

    #[tokio::test]
    async fn only_20_redirect_keys_count() {
        for (keys, uris) in [(20, 20), (21, 20)] {
            let client = look_up(&cluster_with_redirects(keys), APP).await.unwrap().unwrap();
            assert_eq!(client.redirect_uris.len(), uris);
        }
    }

    #[test]
    fn made_up_names_leave_a_real_one_its_lookups() {
        let clients = ServiceAccountClients::default();
        clients.known_names.insert("real".to_owned(), ());
        assert!((0..10_000).any(|_| !clients.may_look_up("made-up")));
        assert!(clients.may_look_up("real"));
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
            assert_eq!(route_uris(&route, overrides), [address]);
        }
        assert!(route_uris(&Value::Null, "https://other.example").is_empty());
    }
}
