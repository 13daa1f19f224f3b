//! Who is calling, by the authorities that kube-apiserver publishes.

use super::authz::ask_cluster;
use super::recent::Recent;
use crate::lanes::Lanes;
use crate::net::credentials;
use crate::replica::{Outage, Replica};
use crate::review::UserInfo;
use arc_swap::ArcSwapOption;
use futures::StreamExt;
use http::HeaderMap;
use http::request::Parts;
use k8s_openapi::api::rbac::v1::PolicyRule;
use portcullis_api::names::TOKEN_PREFIX;
use portcullis_api::well_known::WEBHOOK_CALLER;
use portcullis_clock::Clock;
use portcullis_pki::certificate::CertifiedUser;
use portcullis_pki::tls::ClientAuthority;
use rustls::pki_types::CertificateDer;
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

pub(crate) const AUTHENTICATED: &str = "system:authenticated";
/// How long one check of a connection's certificate stands, unless the authorities change first.
const RECHECK_AFTER: Duration = Duration::from_secs(60);
/// Anyone can send a bearer token, so only this many are put to kube-apiserver at once.
const PARALLEL_TOKEN_REVIEWS: usize = 8;
const PARALLEL_CALLS_PER_USER: usize = 16;
const TURN_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Delegation {
    authorities: ArcSwapOption<Authorities>,
    token_reviews: Semaphore,
    /// Everyone may read something, and must not thereby take all of the store's turns.
    pub(super) callers: Lanes<PARALLEL_CALLS_PER_USER>,
    /// By a hash of the question. Refusals are not kept, so a new binding works at once.
    pub(super) permitted: Recent<()>,
    /// By ClusterRole; empty for one that does not exist.
    pub(super) rules: Recent<Arc<[PolicyRule]>>,
}

struct Authorities {
    front_proxy: Option<ClientAuthority>,
    /// Empty means any name.
    front_proxy_names: Vec<String>,
    user_headers: Vec<String>,
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
    clients: Option<ClientAuthority>,
}

/// The far end of one connection.
pub(crate) struct Peer {
    chain: Vec<CertificateDer<'static>>,
    checked: Mutex<Option<(Arc<Authorities>, Instant, Standing)>>,
    /// The bundle under which it was last found to be kube-apiserver, and when.
    calls_webhooks: Mutex<Option<(String, Instant)>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Standing {
    FrontProxy,
    Client(CertifiedUser),
    Stranger,
}

impl Default for Delegation {
    fn default() -> Self {
        let token_reviews = Semaphore::new(PARALLEL_TOKEN_REVIEWS);
        Self {
            authorities: ArcSwapOption::empty(),
            token_reviews,
            callers: Lanes::default(),
            permitted: Recent::default(),
            rules: Recent::default(),
        }
    }
}

impl Delegation {
    pub fn is_ready(&self) -> bool {
        self.authorities.load().is_some()
    }

    pub async fn follow(&self, client: &kube::Client) {
        let store = async |data| self.authorities.store(Some(Arc::new(Authorities::new(&data))));
        crate::config_map::data(client, "kube-system", "extension-apiserver-authentication").for_each(store).await;
    }
}

impl Authorities {
    fn new(data: &BTreeMap<String, String>) -> Self {
        let authority = |key: &str| data.get(key).and_then(|pem| ClientAuthority::from_pem(pem).ok());
        let list =
            |key: &str| data.get(key).map_or(Some(Vec::new()), |json| serde_json::from_str::<Vec<String>>(json).ok());
        let headers = |key: &str| list(key).into_iter().flatten().map(|name| name.to_ascii_lowercase()).collect();
        let names = list("requestheader-allowed-names");
        Self {
            // An unreadable list of names must not come to mean "any name".
            front_proxy: authority("requestheader-client-ca-file").filter(|_| names.is_some()),
            front_proxy_names: names.unwrap_or_default(),
            user_headers: headers("requestheader-username-headers"),
            uid_headers: headers("requestheader-uid-headers"),
            group_headers: headers("requestheader-group-headers"),
            extra_prefixes: headers("requestheader-extra-headers-prefix"),
            clients: authority("client-ca-file"),
        }
    }

    fn standing(&self, chain: &[CertificateDer<'static>]) -> Standing {
        let proxy = self.front_proxy.as_ref().and_then(|authority| authority.identify(chain, Clock::system().now()));
        if proxy.is_some_and(|proxy| self.front_proxy_names.is_empty() || self.front_proxy_names.contains(&proxy.name))
        {
            return Standing::FrontProxy;
        }
        self.clients
            .as_ref()
            .and_then(|authority| authority.identify(chain, Clock::system().now()))
            .map_or(Standing::Stranger, Standing::Client)
    }

    fn asserted_user(&self, headers: &HeaderMap) -> Option<UserInfo> {
        let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let values = |names: &[String]| -> Vec<String> {
            names.iter().flat_map(|name| headers.get_all(name)).filter(|value| !value.is_empty()).map(text).collect()
        };
        let mut extra: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, value) in headers {
            if let Some(key) = self.extra_prefixes.iter().find_map(|prefix| name.as_str().strip_prefix(prefix)) {
                let key = percent_encoding::percent_decode_str(key).decode_utf8_lossy().into_owned();
                extra.entry(key).or_default().push(text(value));
            }
        }
        let uid = values(&self.uid_headers).into_iter().next().unwrap_or_default();
        Some(UserInfo {
            username: values(&self.user_headers).into_iter().next()?,
            uid,
            groups: values(&self.group_headers),
            extra,
        })
    }
}

impl Peer {
    pub fn new(chain: Vec<CertificateDer<'static>>) -> Self {
        Self { chain, checked: Mutex::default(), calls_webhooks: Mutex::default() }
    }

    pub fn chain(&self) -> &[CertificateDer<'static>] {
        &self.chain
    }

    fn standing(&self, authorities: &Arc<Authorities>) -> Standing {
        let mut checked = self.checked.lock().unwrap_or_else(PoisonError::into_inner);
        checked.take_if(|(by, at, _)| !Arc::ptr_eq(by, authorities) || at.elapsed() > RECHECK_AFTER);
        checked
            .get_or_insert_with(|| (authorities.clone(), Instant::now(), authorities.standing(&self.chain)))
            .2
            .clone()
    }
}

/// kube-apiserver, if the connection holds the certificate that the operator issued for it. Ask this only at the
/// webhooks: our authority vouches for nobody else, and for nothing more.
pub(super) fn webhook_caller(replica: &Replica, parts: &Parts) -> Option<UserInfo> {
    let (settings, peer) = (replica.settings().ok()?, parts.extensions.get::<Arc<Peer>>()?);
    // The cluster's own authorities have their own cache, which spares each of their callers this check.
    let authorities = replica.delegation.authorities.load_full()?;
    (peer.standing(&authorities) == Standing::Stranger).then_some(())?;
    let mut found = peer.calls_webhooks.lock().unwrap_or_else(PoisonError::into_inner);
    found.take_if(|(bundle, at)| *bundle != settings.name || at.elapsed() > RECHECK_AFTER);
    if found.is_none() {
        settings
            .webhook_callers
            .as_ref()?
            .identify(&peer.chain, Clock::system().now())
            .filter(|user| user.name == WEBHOOK_CALLER)?;
        *found = Some((settings.name.clone(), Instant::now()));
    }
    Some(UserInfo { username: WEBHOOK_CALLER.to_owned(), ..UserInfo::default() })
}

/// Identity headers count only on a connection that holds the front proxy's certificate.
pub(super) async fn identify(replica: &Replica, parts: &Parts) -> Result<Option<UserInfo>, Outage> {
    let authorities = replica.delegation.authorities.load_full().ok_or(Outage::Unconfigured)?;
    let standing = parts.extensions.get::<Arc<Peer>>().map_or(Standing::Stranger, |peer| peer.standing(&authorities));
    let user = match (standing, credentials(&parts.headers, "Bearer")) {
        (Standing::FrontProxy, _) => return Ok(authorities.asserted_user(&parts.headers)),
        (Standing::Client(user), _) => {
            Some(UserInfo { username: user.name, groups: user.groups, ..UserInfo::default() })
        }
        (Standing::Stranger, Some(token)) if token.starts_with(TOKEN_PREFIX) => {
            replica.review(token, replica.settings()?.enforcer()).await?.ok()
        }
        (Standing::Stranger, Some(token)) if !token.is_empty() => return review_by_cluster(replica, token, &[]).await,
        (Standing::Stranger, _) => None,
    };
    Ok(user.map(|mut user| {
        user.groups.push(AUTHENTICATED.to_owned());
        user
    }))
}

/// No `audiences` means the API server's own.
pub(crate) async fn review_by_cluster(
    replica: &Replica,
    token: &str,
    audiences: &[String],
) -> Result<Option<UserInfo>, Outage> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Verdict {
        authenticated: bool,
        user: UserInfo,
    }
    let turn = tokio::time::timeout(TURN_PATIENCE, replica.delegation.token_reviews.acquire());
    let _turn = turn.await.map_err(|_| Outage::Crowded)?;
    let path = "/apis/authentication.k8s.io/v1/tokenreviews";
    let verdict: Verdict = ask_cluster(replica, path, &json!({"token": token, "audiences": audiences})).await?;
    Ok(verdict.authenticated.then_some(verdict.user))
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::Timestamp;
    use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject, from_pem};

    #[test]
    fn only_the_named_certificate_from_the_proxys_authority_is_the_front_proxy() {
        let now = Timestamp::now();
        let [proxy_ca, client_ca, other_ca] = ["a", "b", "c"].map(|name| Authority::generate(name, now).unwrap());
        let standing = |names: &str, signer: &KeyedCertificate, user| {
            let data = [
                ("requestheader-client-ca-file", proxy_ca.certificate.as_str()),
                ("requestheader-allowed-names", names),
                ("client-ca-file", &client_ca.certificate),
            ];
            let leaf = Authority::load(signer).unwrap().issue(Subject::Client { user, group: None }, now).unwrap();
            Authorities::new(&data.map(|(key, value)| (key.to_owned(), value.to_owned())).into())
                .standing(&from_pem(&leaf.certificate).unwrap())
        };
        assert_eq!(standing(r#"["proxy"]"#, &proxy_ca, "proxy"), Standing::FrontProxy);
        assert_eq!(standing("[]", &proxy_ca, "anyone"), Standing::FrontProxy);
        assert_eq!(standing(r#"["proxy"]"#, &proxy_ca, "another"), Standing::Stranger);
        assert_eq!(standing("damaged", &proxy_ca, "proxy"), Standing::Stranger);
        assert_eq!(standing(r#"["proxy"]"#, &other_ca, "proxy"), Standing::Stranger);
        assert!(matches!(standing(r#"["proxy"]"#, &client_ca, "proxy"), Standing::Client(_)));
    }
}
