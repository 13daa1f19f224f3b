//! Tries what a person who logs in would need. It runs outside the planner, and every request has a deadline.

use super::canary;
use super::target::{Target, fetch, send};
use crate::object::has_fields;
use crate::probes::{ApiServerResult, Canary, Document, ProbeError, ProbePlan, ProbeResults};
use crate::snapshot::Snapshot;
use futures::future::{join_all, maybe_done, select_ok};
use portcullis_api::replica::{ReplicaStatus, STATUS_PATH};
use portcullis_api::well_known::{METADATA_PATH, oauth_metadata};
use portcullis_clock::Clock;
use portcullis_pki::Trust;
use serde_json::Value;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{sleep, timeout};

const INTERVAL: Duration = Duration::from_secs(2);
const INTERVAL_WHILE_FAILING: Duration = Duration::from_millis(500);
/// This covers all the requests to one API server. It keeps a round short enough for an outage to show within 15 s.
const API_SERVER_DEADLINE: Duration = Duration::from_secs(4);
/// A load balancer may pick the one replica that is down, so a public address is tried after each of these delays.
const ATTEMPT_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(200), Duration::from_millis(400)];

/// The HTTP clients for one plan.
struct Prober {
    plan: ProbePlan,
    clock: Clock,
    issuer: Target,
    /// This goes through the proxy if `issuer` goes around it, and around the proxy if `issuer` goes through it.
    issuer_by_other_route: Option<Target>,
    gateway: Target,
    api_servers: Vec<Target>,
    replicas: Vec<Target>,
}

/// Probes by the latest plan, again and again, and puts each round's results in the snapshot.
pub(super) async fn run(
    cluster_trust: Trust,
    mut plans: Receiver<Option<ProbePlan>>,
    snapshot: Sender<Snapshot>,
    clock: Clock,
) {
    loop {
        // Results from before a pause, as while Unmanaged, must not be taken for the first ones after it.
        if plans.borrow().is_none() {
            snapshot.send_modify(|snapshot| snapshot.probes = None);
        }
        let Ok(Some(plan)) = plans.wait_for(Option::is_some).await.map(|plan| plan.clone()) else { return };
        let prober = Prober::new(plan, &cluster_trust, &clock);
        loop {
            let results = prober.round().await;
            let pause = if all_passed(&results) { INTERVAL } else { INTERVAL_WHILE_FAILING };
            snapshot.send_modify(|snapshot| snapshot.probes = Some(Arc::new(results)));
            let has_new_plan = timeout(pause, plans.changed()).await.is_ok();
            if has_new_plan {
                break;
            }
        }
    }
}

/// Runs one round, and leaves no connection open.
pub async fn probe_once(plan: ProbePlan, cluster_trust: &Trust, clock: &Clock) -> ProbeResults {
    Prober::new(plan, cluster_trust, clock).round().await
}

impl Prober {
    fn new(plan: ProbePlan, cluster_trust: &Trust, clock: &Clock) -> Self {
        let issuer_through = |proxy| Target::public(&plan.issuer, &plan.public_trust, proxy);
        let (issuer, issuer_by_other_route) = match &plan.proxy {
            None => (issuer_through(None), None),
            Some(route) if route.is_bypassed => (issuer_through(None), Some(issuer_through(Some(&route.proxy)))),
            Some(route) => (issuer_through(Some(&route.proxy)), Some(issuer_through(None))),
        };
        Self {
            clock: clock.clone(),
            issuer,
            issuer_by_other_route,
            gateway: Target::public(&plan.gateway, &plan.public_trust, None),
            api_servers: plan.api_servers.iter().map(|server| Target::direct(server, cluster_trust)).collect(),
            replicas: plan.replicas.iter().map(|replica| Target::direct(replica, &plan.replica_trust)).collect(),
            plan,
        }
    }

    async fn round(&self) -> ProbeResults {
        let started = self.clock.now();
        let canary = canary::token(&self.plan.sealing_key, started).ok();
        let api_servers = self.api_servers.iter().zip(&self.plan.api_servers).map(async |(target, endpoint)| {
            let result = timeout(API_SERVER_DEADLINE, self.probe_api_server(target, &endpoint.name)).await;
            result.unwrap_or_else(|_| ApiServerResult::Down("no answer in time".into()))
        });
        let replicas = self.replicas.iter().map(|replica| replica_status(replica, canary.as_deref()));
        let ((issuer, issuer_answers_by_other_route), gateway, api_servers, replicas) =
            tokio::join!(self.probe_issuer(), self.probe_gateway(), join_all(api_servers), join_all(replicas));
        let plan = self.plan.clone();
        ProbeResults { plan, started, issuer, issuer_answers_by_other_route, gateway, api_servers, replicas }
    }

    /// Returns the result on the configured route and, if that failed, whether the issuer answers on the other.
    async fn probe_issuer(&self) -> (Result<(), ProbeError>, bool) {
        if self.plan.issuer.is_empty() {
            return (Ok(()), false);
        }
        let mut configured = pin!(first_success(|| expect_ready_replica(&self.issuer)));
        let Some(other_route) = &self.issuer_by_other_route else { return (configured.await, false) };
        // The other route starts late and is dropped on success, so a healthy cluster never takes it.
        let mut other = pin!(maybe_done(async {
            sleep(INTERVAL_WHILE_FAILING).await;
            expect_ready_replica(other_route).await.is_ok()
        }));
        let result = tokio::select! {
            result = &mut configured => result,
            () = &mut other => configured.await,
        };
        if result.is_ok() {
            return (result, false);
        }
        other.as_mut().await;
        (result, other.take_output() == Some(true))
    }

    async fn probe_gateway(&self) -> Result<(), ProbeError> {
        if self.plan.gateway.is_empty() {
            return Ok(());
        }
        first_success(|| async {
            let document = fetch(self.gateway.get(METADATA_PATH)).await?;
            if self.is_current(&document) { Ok(()) } else { Err("it serves another document".into()) }
        })
        .await
    }

    async fn probe_api_server(&self, server: &Target, name: &str) -> ApiServerResult {
        match send(server.get("/readyz")).await {
            Err(error) => return ApiServerResult::Down(error.message),
            Ok((status, _)) if status.is_server_error() => return ApiServerResult::Down("it is not ready".to_owned()),
            Ok(_) => {}
        }
        let canary_target = if self.plan.through_gateway { &self.gateway } else { server };
        let (document, canary) = tokio::join!(
            fetch(server.get(METADATA_PATH)),
            canary::send(canary_target, name, &self.plan.sealing_key, self.clock.now()),
        );
        let document = match document {
            Ok(document) if self.is_current(&document) => Document::Current,
            Ok(_) => Document::Different,
            Err(error) => Document::Missing(error.message),
        };
        ApiServerResult::Up { document, canary }
    }

    fn is_current(&self, document: &Value) -> bool {
        has_fields(document, &oauth_metadata(&self.plan.issuer))
    }
}

async fn first_success<F: Future<Output = Result<(), ProbeError>>>(attempt: impl Fn() -> F) -> Result<(), ProbeError> {
    let attempts = ATTEMPT_DELAYS.map(|delay| {
        let attempt = attempt();
        Box::pin(async move {
            sleep(delay).await;
            attempt.await
        })
    });
    select_ok(attempts).await.map(drop)
}

/// A replica tells the details of its status only to the holder of a canary token.
async fn replica_status(target: &Target, canary: Option<&str>) -> Result<ReplicaStatus, ProbeError> {
    let mut request = target.get(STATUS_PATH)?;
    if let Some(canary) = canary {
        request = request.bearer_auth(canary);
    }
    match serde_json::from_value::<ReplicaStatus>(fetch(Ok(request)).await?) {
        Ok(status) if !status.version.is_empty() => Ok(status),
        _ => Err("it is not Portcullis that answers".into()),
    }
}

async fn expect_ready_replica(target: &Target) -> Result<(), ProbeError> {
    let status = replica_status(target, None).await?;
    if status.waiting_for.is_empty() { Ok(()) } else { Err("the replica that answers is not ready".into()) }
}

fn all_passed(results: &ProbeResults) -> bool {
    let replica_passed = |status: &ReplicaStatus| {
        status.waiting_for.is_empty() && status.storage_fault.is_none() && status.bundle == results.plan.bundle
    };
    let api_server_passed = |result: &ApiServerResult| match result {
        ApiServerResult::Up { document, canary: Canary::Accepted { .. } } => {
            *document == Document::Current || !results.plan.gateway.is_empty()
        }
        _ => false,
    };
    results.issuer.is_ok()
        && results.gateway.is_ok()
        && results.api_servers.iter().all(api_server_passed)
        && results.replicas.iter().all(|status| status.as_ref().is_ok_and(replica_passed))
}
