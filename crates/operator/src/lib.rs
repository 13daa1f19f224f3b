//! The operator: observe the cluster, plan from that snapshot alone, apply the plan, and again.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod apply;
mod observe;
mod plan;
mod snapshot;

use apply::lease::Leadership;
use jiff::Timestamp;
use observe::Observer;
use plan::Memory;
use portcullis_pki::tls::Trust;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// Deadlines and the lease depend on time, so a pass also runs when nothing has changed.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Gathers a burst of changes into one pass, and bounds the rate of retries.
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the kubeconfig")]
    Kubeconfig(#[from] kube::Error),
    #[error(transparent)]
    Pki(#[from] portcullis_pki::Error),
    #[error("a background task died")]
    TaskDied,
}

/// Runs until `stop` is cancelled. Of several operators, only the one that holds the lease as `identity` writes.
pub async fn run(cluster: kube::Config, identity: String, stop: CancellationToken) -> Result<(), Error> {
    let cluster_trust = Trust::of_cluster(cluster.root_cert.clone());
    let client = kube::Client::try_from(cluster)?;
    let mut observer = Observer::new(client.clone(), &cluster_trust)?;
    let mut leadership = Leadership::new(client.clone(), identity);
    let outcome = stop.run_until_cancelled(reconcile(&client, &mut observer, &mut leadership)).await;
    leadership.resign().await;
    outcome.unwrap_or(Ok(()))
}

async fn reconcile(client: &kube::Client, observer: &mut Observer, leadership: &mut Leadership) -> Result<(), Error> {
    let mut memory = Memory::default();
    loop {
        let (snapshot, now) = (observer.snapshot(), Timestamp::now());
        let plan = plan::plan(&snapshot, &memory, now);
        let evidence_from = snapshot.probes.filter(|_| plan.probes.is_some()).map_or(now, |probes| probes.started);
        observer.want(plan.watches, plan.probes);
        let outcome = apply::apply(client, &plan.writes, leadership).await;
        leadership.campaign((plan.is_informed && !outcome.status_is_behind).then_some(evidence_from)).await;
        memory = Memory { onsets: plan.onsets, failures: outcome.failures };
        tokio::time::sleep(SHORTEST_PAUSE).await;
        if let Ok(changed) = tokio::time::timeout(LONGEST_PAUSE, observer.changed()).await {
            changed?;
        }
    }
}
