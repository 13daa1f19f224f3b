//! The checks that a request passes before it is forwarded.

use crate::attributes::RequestKind;
use crate::proxy::{self, Forwarding};
use crate::streams::{Holder, OpenStreams};
use crate::upstream::Upstream;
use crate::{api_groups, impersonation, impersonation_token, request_log, tokens};
use arc_swap::ArcSwapOption;
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures::FutureExt;
use http::{HeaderValue, Method, StatusCode, Uri};
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::Attachment;
use portcullis_api::well_known::{CANARY_USER, CANARY_VIA};
use portcullis_identity::InvalidToken;
use portcullis_identity::Outage;
use portcullis_identity::limits::{Claimant, FairShare, Place};
use portcullis_identity::review::{PresentedToken, ScopeEnforcer, marked_token, review};
use portcullis_pki::Trust;
use portcullis_replica::source_address;
use portcullis_replica::{Replica, Status};
use std::sync::Arc;
use std::time::Duration;

/// Requests in progress need a limit of their own, because each holds a connection to an API server, and over HTTP/2
/// one client connection can carry many.
const MAX_AUTHENTICATED_REQUESTS: usize = 16_384;
/// Anyone can send a request without a token of ours, so those are counted separately.
const MAX_UNAUTHENTICATED_REQUESTS: usize = 1024;
/// A replica that is in touch with the cluster hears of a revocation within this time.
const MAX_REVOCATION_DELAY: Duration = Duration::from_secs(1);
/// kube-apiserver adds this header once it has authenticated a request.
const FLOW_SCHEMA_HEADER: &str = "x-kubernetes-pf-flowschema-uid";
/// `oc login` asks for this before it has a token.
const VERSION_PATH: &str = "/version";

pub struct Gateway {
    pub(crate) replica: Arc<Replica>,
    /// The `Authorization` header of the service account that impersonates.
    impersonation_credential: ArcSwapOption<HeaderValue>,
    upstream: Upstream,
    /// The routes of our two API groups, for a cluster in which another login has their APIServices.
    api_groups: Router,
    streams: Arc<OpenStreams>,
    authenticated_requests: FairShare,
    unauthenticated_requests: FairShare,
}

impl Gateway {
    pub fn new(replica: Arc<Replica>, cluster_trust: &Trust) -> Result<Self, portcullis_pki::Error> {
        Ok(Self {
            upstream: Upstream::new(replica.clone(), cluster_trust)?,
            replica,
            api_groups: Router::new(),
            impersonation_credential: ArcSwapOption::empty(),
            streams: Arc::default(),
            authenticated_requests: FairShare::new(MAX_AUTHENTICATED_REQUESTS),
            unauthenticated_requests: FairShare::new(MAX_UNAUTHENTICATED_REQUESTS),
        })
    }

    pub fn with_api_groups(self, api_groups: Router) -> Self {
        Self { api_groups, ..self }
    }

    /// Runs the gateway's background work. Never returns.
    pub async fn run(self: Arc<Self>) {
        tokio::join!(
            self.upstream.keep_checking_readiness(&self.replica),
            self.streams.keep_closing_revoked(&self.replica),
            impersonation_token::keep_renewing(&self.replica, &self.impersonation_credential)
        );
    }

    /// Whether the gateway must impersonate, and has no token to do so with yet.
    pub fn awaits_impersonation_token(&self) -> bool {
        let settings = self.replica.core.settings();
        settings.is_ok_and(|settings| settings.attachment() == Attachment::Impersonate)
            && self.impersonation_credential.load().is_none()
    }

    /// Checks the request's token, and relays the request to an API server.
    pub async fn forward(&self, request: Request) -> Result<Response, Status> {
        let settings = self.replica.core.settings()?;
        let impersonates = settings.attachment() == Attachment::Impersonate;
        let enforcer = ScopeEnforcer::at_gateway(&settings);
        let forwards_all = forwards_all_requests(&settings.bundle);
        // The operator's canary token counts as ours wherever the request would otherwise be refused, or not
        // impersonated.
        let include_canaries = impersonates || !forwards_all;
        let token = tokens::find_our_token(request.headers(), include_canaries)?;
        let request = if forwards_all { request } else { require_our_token(request, token.as_deref())? };
        let (mut parts, body) = request.into_parts();

        let mut servers = settings.bundle.installation.api_servers.as_slice();
        let mut impersonation = None;
        let mut holder = None;
        let mut claimant = Claimant::at(source_address(&parts.extensions));
        if let Some(token) = &token {
            let caller = review(&self.replica.core, token, enforcer).await?.map_err(unauthorized)?;
            claimant = Claimant::user(&caller.username);
            // The operator probes each API server in turn, so its canary may choose one.
            if caller.username == CANARY_USER
                && let Some(chosen_name) = parts.headers.get(CANARY_VIA)
            {
                let chosen = servers.iter().find(|server| *chosen_name == server.name);
                servers = chosen.map_or(&[], std::slice::from_ref);
            }
            if let Some(PresentedToken { object_name: token_name, .. }) = PresentedToken::parse(token) {
                if settings.bundle.newest_spec().audit.requests {
                    request_log::log(&self.replica.core, &parts, &caller.username, &token_name);
                }
                holder = Some(Arc::new(Holder { token_name, groups: caller.groups.clone() }));
            }
            if impersonates {
                let credential = self.impersonation_credential.load_full().ok_or(Outage::Unconfigured)?;
                impersonation = Some(impersonation::authorize(&self.replica, &credential, caller, &parts).await?);
            } else if let Some(marked) = marked_token(&self.replica.core, token, &caller)? {
                tokens::replace(&mut parts.headers, &marked)?;
            }
        }

        let permit = self.acquire_permit(claimant)?;
        let revoked = || self.streams.clone().wait_for_revocation(holder.clone()).boxed();
        let kind = if holder.is_some() { RequestKind::of(&parts.method, &parts.uri) } else { RequestKind::Opaque };
        let request = Request::from_parts(parts, body);
        if settings.bundle.beside_another_login && api_groups::is_in_our_groups(request.uri()) {
            // Otherwise the rights of one credential could be used under the name of another.
            if token.as_deref().is_some_and(|token| !tokens::is_only_credential(request.headers(), token)) {
                return Err(Status::bad_request("the request carries more than one token"));
            }
            let (replica, api) = (self.replica.clone(), self.api_groups.clone());
            let may_impersonate = impersonation.is_some();
            // This runs in its own task, so that a caller cannot keep a write out of the audit log by hanging up.
            let answering = async move { (api_groups::answer(&replica, api, request, may_impersonate).await, permit) };
            let (answer, permit) = tokio::spawn(answering).await.map_err(Outage::cluster)?;
            return Ok(proxy::until_revoked(answer?, permit, revoked()));
        }
        let forwarding = Forwarding { kind, impersonation, permit };
        let response = proxy::forward(&self.upstream, servers, request, forwarding, &revoked).await?;

        let Some(token) = token else { return Ok(response) };
        if kind == RequestKind::Opaque || !is_authentication_failure(&response) {
            return Ok(response);
        }
        // kube-apiserver also answers 401 when its webhook does not answer, and clients take that to mean that their
        // token has ended. So the 401 is passed on only if a second review, after any revocation has arrived, agrees.
        tokio::time::timeout(MAX_REVOCATION_DELAY, revoked()).await.ok();
        review(&self.replica.core, &token, enforcer).await?.map_err(unauthorized)?;
        Err(Status::unavailable(
            "the token is good, but the API server could not confirm that; if this lasts, run `portcullis doctor`",
        ))
    }

    pub(crate) fn acquire_permit(&self, claimant: Claimant) -> Result<Place, Status> {
        let requests = match claimant {
            Claimant::User(_) => &self.authenticated_requests,
            Claimant::Network(_) => &self.unauthenticated_requests,
        };
        requests.try_take(claimant).ok_or_else(|| Status::unavailable(proxy::TOO_MANY_REQUESTS))
    }
}

/// Only the loss of the hub is explained, because logging in again would not help then.
pub(crate) fn unauthorized(invalid: InvalidToken) -> Status {
    match invalid {
        InvalidToken::HubLost => Status::new(StatusCode::UNAUTHORIZED, "Unauthorized", invalid.to_string()),
        _ => Status::unauthorized(),
    }
}

/// This reads the spec as the admin wrote it, because `installation` can lag while it waits for a certificate.
fn forwards_all_requests(bundle: &Bundle) -> bool {
    bundle.configured.as_ref().is_some_and(|spec| spec.gateway_forwards_all_requests == Some(true))
}

/// Refuses a request unless our token is its only credential, or it asks for the version. Returns the request to
/// forward.
///
/// `token` has the form of one of ours, but has yet to be reviewed.
fn require_our_token(request: Request, token: Option<&str>) -> Result<Request, Status> {
    if token.is_some_and(|token| tokens::is_only_credential(request.headers(), token)) {
        return Ok(request);
    }
    if token.is_none() && request.method() == Method::GET && request.uri().path() == VERSION_PATH {
        // The caller's headers, query and body are left behind, so this cannot be used to try out a credential.
        let mut anonymous = Request::new(Body::empty());
        *anonymous.uri_mut() = Uri::from_static(VERSION_PATH);
        *anonymous.extensions_mut() = request.into_parts().0.extensions;
        return Ok(anonymous);
    }
    let message = "this gateway forwards only requests with a token from the cluster's login; log in, or send other \
                   credentials to kube-apiserver's own address";
    Err(Status::new(StatusCode::UNAUTHORIZED, "Unauthorized", message))
}

/// Whether this is a 401 from kube-apiserver's own authentication, and not from a server behind it.
fn is_authentication_failure(response: &Response) -> bool {
    response.status() == StatusCode::UNAUTHORIZED && !response.headers().contains_key(FLOW_SCHEMA_HEADER)
}
