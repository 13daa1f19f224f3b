//! What every listener but the gateway says about the replica itself.

use crate::net::credentials;
use crate::replica::Replica;
use crate::{groups, metrics};
use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use portcullis_api::replica::{ReplicaStatus, STATUS_PATH, StorageFault};
use std::sync::Arc;
use std::time::Instant;

async fn status(State(replica): State<Arc<Replica>>, headers: HeaderMap) -> Json<ReplicaStatus> {
    let storage_fault = replica.metrics.storage_fault.borrow().clone();
    let mut status = ReplicaStatus {
        version: replica.role.release.clone(),
        waiting_for: replica.awaited(),
        // With etcd full the operator cannot write status, so `wait` and doctor ask here.
        storage_fault: storage_fault.as_ref().map(|fault| StorageFault::new(fault.kind, "")),
        ..ReplicaStatus::default()
    };
    if let Ok(settings) = replica.settings() {
        status.bundle.clone_from(&settings.name);
        if credentials(&headers, "Bearer").is_some_and(|token| settings.is_canary(token)) {
            replica.metrics.last_probed.send_replace(Some(Instant::now()));
            status.storage_fault = storage_fault;
            status.providers_down =
                settings.providers.iter().filter_map(|it| Some((it.name.clone(), it.fault()?))).collect();
            status.ignored_claims = groups::ignored_claims(&settings, &replica.store.last_known_index());
        }
    }
    Json(status)
}

/// Open to anyone, as probes need, except for the metrics.
pub(crate) fn routes(replica: Arc<Replica>) -> Router {
    let ready = async |State(replica): State<Arc<Replica>>| match replica.awaited().join(", ") {
        missing if missing.is_empty() => (StatusCode::OK, "ok".to_owned()),
        missing => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {missing}")),
    };
    Router::new()
        .route("/livez", get("ok"))
        .route("/healthz", get(ready))
        .route("/readyz", get(ready))
        .route(STATUS_PATH, get(status))
        .route("/metrics", get(metrics::serve))
        .with_state(replica)
}
