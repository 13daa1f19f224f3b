//! OpenShift's projects and access reviews, for a cluster that lacks them.
//!
//! Nothing is registered in the cluster, because operators take these APIs for a sign of OpenShift. Only a caller with
//! a token of ours is answered. Each answer is made from requests that the gateway forwards as that caller, or from
//! what kube-apiserver's authorizers say about the caller.

mod access_reviews;
mod action;
mod bindings;
mod caller;
mod discovery;
mod lists;
mod project_format;
mod project_requests;
mod projects;
mod rbac;
mod route;
mod who_can;

use crate::gateway::Gateway;
use crate::proxy;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::response::Response;
use bindings::Bindings;
use bytes::Bytes;
use caller::Caller;
use http::StatusCode;
use moka::sync::Cache;
use portcullis_identity::Outage;
use portcullis_identity::limits::Claimant;
use portcullis_identity::limits::{KeyedSemaphore, Permit, short_lived_cache};
use portcullis_replica::{Status, body};
use route::Route;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;

const MAX_REQUEST_BYTES: usize = 64 * 1024;
const REQUESTS_PER_USER: usize = 4;
/// These requests hold a whole list in memory.
const LISTS_AT_ONCE: usize = 16;
/// This includes the wait for a turn. For a watch, it ends when the stream starts.
const DEADLINE: Duration = Duration::from_secs(30);

pub(crate) struct OpenShiftApis {
    gateway: Arc<Gateway>,
    /// Whether the cluster has an API group itself, by the group's name.
    groups_in_cluster: Cache<String, bool>,
    bindings: Bindings,
    requests_by_user: KeyedSemaphore<REQUESTS_PER_USER>,
    lists: Semaphore,
}

impl OpenShiftApis {
    pub fn new(gateway: Arc<Gateway>) -> Self {
        Self {
            gateway,
            groups_in_cluster: short_lived_cache(),
            bindings: Bindings::default(),
            requests_by_user: KeyedSemaphore::default(),
            lists: Semaphore::new(LISTS_AT_ONCE),
        }
    }

    pub async fn answer_or_forward(&self, request: Request) -> Result<Response, Status> {
        match Route::of(request.method(), request.uri(), request.headers()) {
            // This is boxed so that every forwarded request does not have to carry its size.
            Some(route) => Box::pin(self.answer_if_ours(route, request)).await,
            None => self.gateway.forward(request).await,
        }
    }

    async fn answer_if_ours(&self, route: Route, request: Request) -> Result<Response, Status> {
        let Some(holder) = caller::token_holder(&self.gateway, request.headers()).await? else {
            return self.gateway.forward(request).await;
        };
        match self.cluster_has(route.group()).await {
            Ok(false) => {}
            // An aggregated API that is down gives an error here, and must not take all of discovery with it.
            Ok(true) | Err(_) => return self.gateway.forward(request).await,
        }
        let permit = self.gateway.acquire_permit(Claimant::user(&holder.username))?;
        let in_turn = async {
            let users_turn = self.requests_by_user.acquire(&holder.username).await;
            let (parts, body) = request.into_parts();
            // The body is read first, so that a slow sender does not hold a turn that others wait for.
            let body = body::read(body, MAX_REQUEST_BYTES).await?;
            let caller = Caller::new(&self.gateway, holder, parts).await?;
            if !route.holds_a_list() {
                return self.answer(route, &caller, body).await;
            }
            let _lists_turn = self.lists.acquire().await;
            let (parts, list) = self.answer(route, &caller, body).await?.into_parts();
            let list = UnsentList {
                bytes: to_bytes(list, usize::MAX).await.map_err(Outage::cluster)?,
                _users_turn: users_turn,
            };
            Ok(Response::from_parts(parts, Bytes::from_owner(list).into()))
        };
        let answer = tokio::select! {
            answer = tokio::time::timeout(DEADLINE, in_turn) => answer,
            () = permit.evicted() => return Err(proxy::lost_place()),
        };
        answer.map_err(|_| {
            Status::new(StatusCode::GATEWAY_TIMEOUT, "Timeout", "the gateway could not answer within 30 seconds")
        })?
    }

    async fn answer(&self, route: Route, caller: &Caller<'_>, body: Bytes) -> Result<Response, Status> {
        match route {
            Route::Groups => discovery::groups(caller).await,
            Route::ProjectGroup => Ok(discovery::project_group()),
            Route::ProjectResources => Ok(discovery::project_resources()),
            Route::ListProjects => projects::list(caller, &self.bindings).await,
            Route::WatchProjects => projects::watch(caller).await,
            Route::GetProject(name) => projects::get(caller, &name).await,
            Route::DeleteProject(name) => projects::delete(caller, &name, body).await,
            Route::WriteProject => Err(projects::refuse_write()),
            Route::MayRequestProject => project_requests::check(caller).await,
            Route::RequestProject => project_requests::create(caller, &body).await,
            Route::SubjectReview { namespace } => access_reviews::create(caller, &namespace, &body).await,
            Route::ResourceReview { namespace } => who_can::create(caller, &namespace, &body).await,
        }
    }

    async fn cluster_has(&self, group: &str) -> Result<bool, Outage> {
        if let Some(is_there) = self.groups_in_cluster.get(group) {
            return Ok(is_there);
        }
        let is_there = self.gateway.replica.cluster.get(&format!("/apis/{group}/v1"), DEADLINE).await?.is_some();
        self.groups_in_cluster.insert(group.to_owned(), is_there);
        Ok(is_there)
    }
}

/// A list keeps its user's turn until its last byte has been sent. Otherwise a client that reads nothing could fill the
/// replica's memory with them.
struct UnsentList {
    bytes: Bytes,
    _users_turn: Permit,
}

impl AsRef<[u8]> for UnsentList {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
