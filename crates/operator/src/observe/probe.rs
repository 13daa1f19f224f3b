//! Tries what a person logging in would need, from outside the planner and within deadlines.

use super::canary;
use super::target::{Target, fetch, send};
use crate::object::has_fields;
use crate::probes::{Canary, Document, ProbeError, ProbePlan, Probes, Proof};
use crate::snapshot::Snapshot;
use futures::future::{join_all, select_ok};
use jiff::Timestamp;
use portcullis_api::installation::Endpoint;
use portcullis_api::replica::{ReplicaStatus, STATUS_PATH};
use portcullis_api::well_known::{METADATA_PATH, oauth_metadata};
use portcullis_clock::Clock;
use portcullis_pki::Trust;
use reqwest::RequestBuilder;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{sleep, timeout};

const INTERVAL: Duration = Duration::from_secs(2);
const INTERVAL_WHILE_FAILING: Duration = Duration::from_millis(500);
/// For all the requests to one API server. It keeps a round short enough for an outage to show within 15 s.
const ROUND_DEADLINE: Duration = Duration::from_secs(4);
/// A balancer may pick the one replica that is down, so a public address is tried at each of these times.
const ATTEMPTS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(200), Duration::from_millis(400)];

/// The clients for one plan.
struct Prober {
    plan: ProbePlan,
    issuer: Target,
    /// Through the proxy if `issuer` goes around it, and around it if not.
    issuer_otherwise: Option<Target>,
    gateway: Target,
    api_servers: Vec<Target>,
    replicas: Vec<Target>,
}

pub(super) async fn run(cluster_trust: Trust, mut plans: Receiver<Option<ProbePlan>>, snapshot: Sender<Snapshot>) {
    loop {
        // Results from before a pause, as for Unmanaged, must not pass for the first ones after it.
        if plans.borrow().is_none() {
            snapshot.send_modify(|snapshot| snapshot.probes = None);
        }
        let Ok(Some(plan)) = plans.wait_for(Option::is_some).await.map(|plan| plan.clone()) else { return };
        let prober = Prober::new(plan, &cluster_trust);
        loop {
            let probes = prober.round().await;
            let pause = if all_passed(&probes) { INTERVAL } else { INTERVAL_WHILE_FAILING };
            snapshot.send_modify(|snapshot| snapshot.probes = Some(Arc::new(probes)));
            if timeout(pause, plans.changed()).await.is_ok() {
                break;
            }
        }
    }
}

/// One round, which leaves no connection open.
pub async fn once(plan: ProbePlan, cluster_trust: &Trust, _clock: &Clock) -> Probes {
    Prober::new(plan, cluster_trust).round().await
}

impl Prober {
    fn new(plan: ProbePlan, cluster_trust: &Trust) -> Self {
        let issuer_by = |uses_proxy: bool| {
            let proxy = plan.proxy.as_ref().filter(|_| uses_proxy).map(|route| &route.proxy);
            Target::public(&plan.issuer, &plan.public_trust, proxy)
        };
        Self {
            issuer: issuer_by(plan.proxy.as_ref().is_some_and(|route| !route.is_bypassed)),
            issuer_otherwise: plan.proxy.as_ref().map(|route| issuer_by(route.is_bypassed)),
            gateway: Target::public(&plan.gateway, &plan.public_trust, None),
            api_servers: plan.api_servers.iter().map(|server| Target::process(server, cluster_trust)).collect(),
            replicas: plan.replicas.iter().map(|replica| Target::process(replica, &plan.replica_trust)).collect(),
            plan,
        }
    }

    async fn round(&self) -> Probes {
        let (started, canary) = (Timestamp::now(), canary::token(&self.plan.sealing_key).ok());
        let prove = async |(server, endpoint): (_, &Endpoint)| {
            timeout(ROUND_DEADLINE, self.prove(server, &endpoint.name))
                .await
                .unwrap_or_else(|_| Proof::Down("no answer in time".into()))
        };
        let ((issuer, issuer_answers_otherwise), gateway, api_servers, replicas) = tokio::join!(
            self.try_issuer(),
            self.try_gateway(),
            join_all(self.api_servers.iter().zip(&self.plan.api_servers).map(prove)),
            join_all(self.replicas.iter().map(|replica| replica_status(replica, canary.as_deref()))),
        );
        Probes { plan: self.plan.clone(), started, issuer, issuer_answers_otherwise, gateway, api_servers, replicas }
    }

    async fn try_issuer(&self) -> (Result<(), ProbeError>, bool) {
        if self.plan.issuer.is_empty() {
            return (Ok(()), false);
        }
        let usual = first_success(|| is_ready_replica(&self.issuer));
        let Some(other_way) = &self.issuer_otherwise else { return (usual.await, false) };
        // The other way starts late and is dropped on success, so a healthy cluster never takes it.
        let mut other = std::pin::pin!(futures::future::maybe_done(async {
            sleep(INTERVAL_WHILE_FAILING).await;
            is_ready_replica(other_way).await.is_ok()
        }));
        let mut usual = std::pin::pin!(usual);
        let outcome = tokio::select! {
            outcome = &mut usual => outcome,
            () = &mut other => usual.await,
        };
        if outcome.is_err() {
            other.as_mut().await;
        }
        let answers_otherwise = outcome.is_err() && other.take_output() == Some(true);
        (outcome, answers_otherwise)
    }

    async fn try_gateway(&self) -> Result<(), ProbeError> {
        if self.plan.gateway.is_empty() {
            return Ok(());
        }
        first_success(|| async {
            let served = fetch(self.gateway.get(METADATA_PATH)).await?;
            if has_fields(&served, &oauth_metadata(&self.plan.issuer)) {
                Ok(())
            } else {
                Err("it serves another document".into())
            }
        })
        .await
    }

    async fn document(&self, target: &Target) -> Document {
        match fetch(target.get(METADATA_PATH)).await {
            Ok(served) if has_fields(&served, &oauth_metadata(&self.plan.issuer)) => Document::Current,
            Ok(_) => Document::Other,
            Err(error) => Document::Missing(error.message),
        }
    }

    async fn prove(&self, server: &Target, name: &str) -> Proof {
        match send(server.get("/readyz")).await {
            Err(error) => Proof::Down(error.message),
            Ok((status, _)) if status.is_server_error() => Proof::Down("it is not ready".to_owned()),
            Ok(_) => {
                let door = if self.plan.through_gateway { &self.gateway } else { server };
                let (document, canary) =
                    tokio::join!(self.document(server), canary::send(door, name, &self.plan.sealing_key));
                Proof::Up { document, canary }
            }
        }
    }
}

async fn first_success<F: Future<Output = Result<(), ProbeError>>>(attempt: impl Fn() -> F) -> Result<(), ProbeError> {
    let attempts = ATTEMPTS.map(|delay| {
        let attempt = attempt();
        Box::pin(async move {
            sleep(delay).await;
            attempt.await
        })
    });
    select_ok(attempts).await.map(drop)
}

async fn replica_status(target: &Target, canary: Option<&str>) -> Result<ReplicaStatus, ProbeError> {
    let request = target.get(STATUS_PATH).map(|request| canary.into_iter().fold(request, RequestBuilder::bearer_auth));
    let status = serde_json::from_value::<ReplicaStatus>(fetch(request).await?);
    status.ok().filter(|status| !status.version.is_empty()).ok_or_else(|| "it is not Portcullis that answers".into())
}

async fn is_ready_replica(target: &Target) -> Result<(), ProbeError> {
    let status = replica_status(target, None).await?;
    status.waiting_for.is_empty().then_some(()).ok_or_else(|| "the replica that answers is not ready".into())
}

fn all_passed(probes: &Probes) -> bool {
    let is_current = |status: &ReplicaStatus| {
        status.waiting_for.is_empty() && status.storage_fault.is_none() && status.bundle == probes.plan.bundle
    };
    let is_proven = |proof: &Proof| match proof {
        Proof::Up { document, canary: Canary::Accepted { .. } } => {
            *document == Document::Current || !probes.plan.gateway.is_empty()
        }
        _ => false,
    };
    probes.issuer.is_ok()
        && probes.gateway.is_ok()
        && probes.api_servers.iter().all(is_proven)
        && probes.replicas.iter().all(|status| status.as_ref().is_ok_and(is_current))
}
