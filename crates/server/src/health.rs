//! What the issuer and the `api` listener say about the replica itself: liveness, readiness, status and metrics.

use crate::metrics;
use crate::telemetry::ReplicaTelemetry;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::request::Parts;
use http::{HeaderMap, StatusCode, header};
use portcullis_api::bundle;
use portcullis_api::replica::{ReplicaStatus, STATUS_PATH, StorageFault};
use portcullis_gateway::Gateway;
use portcullis_identity::groups::describe_ignored_claims;
use portcullis_identity::review::is_canary;
use portcullis_identity::{hub, member};
use portcullis_replica::headers::credentials;
use portcullis_replica::{Replica, RequestAttributes, Status, authn, authz};
use prometheus::{TEXT_FORMAT, TextEncoder};
use std::sync::Arc;
use tokio::time::Instant;

const METRICS_PATH: &str = "/metrics";

pub(crate) struct Health {
    pub replica: Arc<Replica>,
    pub gateway: Arc<Gateway>,
    pub telemetry: Arc<ReplicaTelemetry>,
    pub version: String,
}

impl Health {
    /// All but the metrics are open to anyone, as probes need.
    pub fn routes(self) -> Router {
        Router::new()
            .route("/livez", get("ok"))
            .route("/healthz", get(readiness))
            .route("/readyz", get(readiness))
            .route(STATUS_PATH, get(status))
            .route(METRICS_PATH, get(scrape))
            .with_state(Arc::new(self))
    }

    /// This is empty once the replica is ready.
    fn waiting_for(&self) -> Vec<String> {
        let core = &self.replica.core;
        let needs = [
            (core.settings().is_ok(), "its configuration bundle"),
            (core.store.index().is_ok(), "a current copy of users and tokens"),
            (self.replica.has_authorities(), "ConfigMap kube-system/extension-apiserver-authentication"),
            (!self.gateway.awaits_impersonation_token(), "a token of service account portcullis-gateway"),
        ];
        needs.into_iter().filter(|(is_met, _)| !is_met).map(|(_, need)| need.to_owned()).collect()
    }
}

async fn readiness(State(health): State<Arc<Health>>) -> (StatusCode, String) {
    match health.waiting_for().as_slice() {
        [] => (StatusCode::OK, "ok".to_owned()),
        missing => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {}", missing.join(", "))),
    }
}

/// Details can name inner hosts and Groups, so only the operator is told them.
async fn status(State(health): State<Arc<Health>>, headers: HeaderMap) -> Json<ReplicaStatus> {
    let replica = &health.replica;
    let storage_fault = replica.storage_fault.borrow().clone();
    let mut status = ReplicaStatus {
        version: health.version.clone(),
        bundle_format: bundle::FORMAT,
        waiting_for: health.waiting_for(),
        // With etcd full the operator cannot write status, so `wait` and doctor ask here.
        storage_fault: storage_fault.as_ref().map(|fault| StorageFault::new(fault.kind, "")),
        ..ReplicaStatus::default()
    };
    let Ok(settings) = replica.core.settings() else { return Json(status) };
    status.bundle.clone_from(&settings.name);
    if credentials(&headers, "Bearer").is_some_and(|token| is_canary(&replica.core, &settings, token)) {
        replica.last_probed.send_replace(Some(Instant::now()));
        status.storage_fault = storage_fault;
        status.providers_down =
            settings.providers.iter().filter_map(|provider| Some((provider.name.clone(), provider.fault()?))).collect();
        status.ignored_claims = describe_ignored_claims(&settings, &replica.core.store.last_known_index());
        status.members = hub::members_heard(&replica.core);
        status.hub = member::status(&replica.core);
    }
    Json(status)
}

async fn scrape(State(health): State<Arc<Health>>, request: Parts) -> Result<Response, Status> {
    require_right_to_scrape(&health.replica, &request).await?;
    let gauges = metrics::gauges(&health.replica, &health.version, health.waiting_for().is_empty());
    let text = gauges.and_then(|gauges| {
        TextEncoder::new().encode_to_string(&[health.telemetry.registry.gather(), gauges.gather()].concat())
    });
    let text = text.map_err(|error| Status::unavailable(error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text).into_response())
}

async fn require_right_to_scrape(replica: &Replica, request: &Parts) -> Result<(), Status> {
    let attributes = RequestAttributes::non_resource("get", METRICS_PATH);
    let user = match authn::identify(replica, request).await? {
        Some(caller) if authz::allows(replica, &caller, &attributes).await? => return Ok(()),
        Some(caller) => caller.username,
        None => "system:anonymous".to_owned(),
    };
    Err(Status::forbidden(format!("forbidden: User {user:?} cannot get path {METRICS_PATH:?}")))
}
