//! The operator's main loop.

use crate::apply::Executor;
use crate::error::Error;
use crate::observe::{self, Observer};
use crate::plan::{self, Memory};
use portcullis_api::process_settings::ProcessSettings;
use portcullis_clock::Clock;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// Deadlines and the lease depend on time, so a pass also runs when nothing has changed.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// This pause gathers a burst of changes into one pass, and bounds the rate of retries.
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);

/// Runs until `stop` is cancelled. Of several operators, only the one that holds the lease as `identity` writes.
pub async fn run(
    cluster: kube::Config,
    process: ProcessSettings,
    identity: String,
    stop: CancellationToken,
) -> Result<(), Error> {
    let clock = Clock::system();
    let environment = observe::environment(&cluster, &process.release);
    let client = portcullis_store::connect(cluster)?;
    let mut observer = Observer::new(client.clone(), environment, clock.clone());
    let mut executor = Executor::new(client, identity, clock.clone());
    let outcome = stop.run_until_cancelled(reconcile(&process, &mut observer, &mut executor, &clock)).await;
    executor.election.release().await;
    outcome.unwrap_or(Ok(()))
}

async fn reconcile(
    process: &ProcessSettings,
    observer: &mut Observer,
    executor: &mut Executor,
    clock: &Clock,
) -> Result<(), Error> {
    let mut memory = Memory::default();
    loop {
        let plan = plan::plan(&observer.snapshot(), &memory, clock.now());
        if let Some(refusal) = plan.refusal {
            return Err(Error::Refused(refusal));
        }
        process.verbosity.set_raised(plan.is_verbose);
        tracing::debug!(writes = plan.writes.len(), watches = plan.watches.len(), "a pass was planned");
        observer.set_targets(plan.watches, plan.probes);

        let outcome = executor.apply(&plan.writes, plan.has_cluster_operator).await;
        let status_as_of = if outcome.status_is_behind { None } else { plan.status_as_of };
        executor.election.acquire_or_renew(status_as_of).await;
        memory = Memory { failures: outcome.failures, ..plan.memory };
        memory.no_op_writes.extend(outcome.no_op_writes);

        tokio::time::sleep(SHORTEST_PAUSE).await;
        if let Ok(changed) = tokio::time::timeout(LONGEST_PAUSE, observer.changed()).await {
            changed?;
        }
    }
}
