//! The operator: observe the cluster, plan from that snapshot alone, apply the plan, and again.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod apply;
pub mod object;
mod observe;
mod plan;
mod probes;
mod snapshot;

pub use apply::lease::LeaderElection;
pub use apply::request::send_with_limit;
pub use apply::{generate, write_failure};
pub use observe::probe_once;
pub use plan::pods::deployment_spec;
pub use plan::{Action, Material, Memory, Precondition, Write, built_in_operator_refusal, guest};
pub use probes::ProbePlan;
pub use snapshot::{Environment, Key, Objects, Observed, RequestError, Selection, Snapshot};

use apply::Executor;
use jiff::Timestamp;
use observe::Observer;
use portcullis_api::role::Role;
use portcullis_clock::Clock;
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
    #[error("{0}")]
    Refused(String),
    #[error("a background task died")]
    TaskDied,
}

/// Runs until `stop` is cancelled. Of several operators, only the one that holds the lease as `identity` writes.
pub async fn run(cluster: kube::Config, role: Role, identity: String, stop: CancellationToken) -> Result<(), Error> {
    let environment = observe::environment(&cluster, &role.release);
    let client = kube::Client::try_from(cluster)?;
    let (mut observer, mut executor) =
        (Observer::new(client.clone(), environment), Executor::new(client, identity, Clock::system()));
    let outcome = stop.run_until_cancelled(reconcile(&role, &mut observer, &mut executor)).await;
    executor.election.release().await;
    outcome.unwrap_or(Ok(()))
}

async fn reconcile(role: &Role, observer: &mut Observer, executor: &mut Executor) -> Result<(), Error> {
    let mut memory = Memory::default();
    loop {
        let plan = plan::plan(&observer.snapshot(), &memory, Timestamp::now());
        if let Some(refusal) = plan.refusal {
            return Err(Error::Refused(refusal));
        }
        role.verbosity.raise(plan.is_verbose);
        tracing::debug!(writes = plan.writes.len(), watches = plan.watches.len(), "a pass was planned");
        observer.want(plan.watches, plan.probes);
        let outcome = executor.apply(&plan.writes).await;
        executor.election.acquire_or_renew(plan.status_as_of.filter(|_| !outcome.status_is_behind)).await;
        memory = Memory { failures: outcome.failures, ..plan.memory };
        memory.no_op_writes.extend(outcome.no_op_writes);
        tokio::time::sleep(SHORTEST_PAUSE).await;
        if let Ok(changed) = tokio::time::timeout(LONGEST_PAUSE, observer.changed()).await {
            changed?;
        }
    }
}
