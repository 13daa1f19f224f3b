//! Authenticates callers of the `api` listener and of the metrics, in the ways that kube-apiserver would.

use crate::authorities::CertificateHolder;
use crate::connection::Peer;
use crate::connection::source_address;
use crate::headers::credentials;
use crate::replica::Replica;
use http::request::Parts;
use portcullis_api::names::TOKEN_PREFIX;
use portcullis_api::well_known::{AUTHENTICATED_GROUP, WEBHOOK_CALLER};
use portcullis_identity::Outage;
use portcullis_identity::cluster::{Cluster, UserInfo};
use portcullis_identity::review::{ScopeEnforcer, review};
use std::sync::Arc;

/// An extension of a request that the gateway has authenticated, and hands on inside this process. No client can set it.
#[derive(Clone)]
pub struct Authenticated(pub UserInfo);

/// Returns kube-apiserver's user if the connection holds the certificate that the operator issued for it.
///
/// Call this only for the webhooks. That certificate comes from our own authority, and is good for nothing else.
pub fn webhook_caller(replica: &Replica, request: &Parts) -> Option<UserInfo> {
    let peer = request.extensions.get::<Arc<Peer>>()?;
    let now = replica.core.clock.now();
    let is_webhook_caller = peer.holder(&replica.authorities.load_full()?, now) == CertificateHolder::Unknown
        && peer.is_webhook_caller(&replica.certificates().ok()?, now);
    is_webhook_caller.then(|| UserInfo { username: WEBHOOK_CALLER.to_owned(), ..UserInfo::default() })
}

/// Returns the caller, or `None` if the request has no valid credential.
///
/// Identity headers count only on a connection that holds the front proxy's certificate.
pub async fn identify(replica: &Replica, request: &Parts) -> Result<Option<UserInfo>, Outage> {
    if let Some(Authenticated(caller)) = request.extensions.get() {
        return Ok(Some(caller.clone()));
    }
    let authorities = replica.authorities.load_full().ok_or(Outage::Unconfigured)?;
    let holder = match request.extensions.get::<Arc<Peer>>() {
        Some(peer) => peer.holder(&authorities, replica.core.clock.now()),
        None => CertificateHolder::Unknown,
    };
    match (holder, credentials(&request.headers, "Bearer")) {
        (CertificateHolder::FrontProxy, _) => Ok(authorities.user_from_headers(&request.headers)),
        (CertificateHolder::User(user), _) => Ok(Some(with_authenticated_group(UserInfo {
            username: user.name,
            groups: user.groups,
            ..UserInfo::default()
        }))),
        (CertificateHolder::Unknown, None | Some("")) => Ok(None),
        (CertificateHolder::Unknown, Some(token)) if token.starts_with(TOKEN_PREFIX) => {
            let enforcer = ScopeEnforcer::at_gateway(&*replica.core.settings()?);
            Ok(review(&replica.core, token, enforcer).await?.ok().map(with_authenticated_group))
        }
        (CertificateHolder::Unknown, Some(token)) => {
            replica.cluster.review_token(token, &[], source_address(&request.extensions)).await
        }
    }
}

fn with_authenticated_group(mut user: UserInfo) -> UserInfo {
    user.groups.push(AUTHENTICATED_GROUP.to_owned());
    user
}
