//! Starts the hosted operator, and runs its controller for as long as it holds the Lease.

use crate::api_client::ApiClient;
use crate::controller::Controller;
use crate::shared::Shared;
use portcullis_api::hosted::HOSTED_OPERATOR;
use portcullis_clock::Clock;
use portcullis_operator::guest::Prerequisites;
use portcullis_operator::{Error, LeaderElection};
use portcullis_pki::Trust;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const ACQUIRE_INTERVAL: Duration = Duration::from_secs(1);
const RENEW_INTERVAL: Duration = Duration::from_millis(250);
pub(crate) const MAX_GUESTS_AT_ONCE: usize = 24;
const MAX_KEYS_GENERATED_AT_ONCE: usize = 2;

pub struct Settings {
    pub release: String,
    /// This operator's name as the holder of the Lease.
    pub identity: String,
    /// The namespace of the Lease and of the operator's pods.
    pub namespace: String,
    /// The image of the guests' replicas.
    pub image: String,
    /// The objects that every guest needs before a replica can serve it.
    pub guest_objects: Vec<Value>,
}

/// Runs until `stop` is cancelled. Of several operators, only the one that holds the Lease does anything.
pub async fn run(
    cluster: kube::Config,
    settings: Settings,
    clock: Clock,
    stop: CancellationToken,
) -> Result<(), Error> {
    let Settings { release, identity, namespace, image, guest_objects } = settings;
    let client = portcullis_store::connect(cluster)?;
    let mut election = LeaderElection::new(client.clone(), &namespace, HOSTED_OPERATOR, identity, clock.clone());
    let shared = Arc::new(Shared {
        management: ApiClient::new(client),
        clock,
        release,
        image,
        namespace,
        prerequisites: Prerequisites::new(guest_objects),
        system_trust: Trust::system(),
        guest_permits: Arc::new(Semaphore::new(MAX_GUESTS_AT_ONCE)),
        key_permits: Semaphore::new(MAX_KEYS_GENERATED_AT_ONCE),
    });
    let failure = stop.run_until_cancelled(run_while_leading(&mut election, &shared)).await;
    election.release().await;
    failure.map_or(Ok(()), Err)
}

/// Returns only if the controller fails. When the Lease is lost, the controller is dropped, which stops all its tasks.
async fn run_while_leading(election: &mut LeaderElection, shared: &Arc<Shared>) -> Error {
    loop {
        while !election.is_leader() {
            sleep(ACQUIRE_INTERVAL).await;
            election.acquire_or_renew(None).await;
        }
        tokio::select! {
            error = Controller::new(shared.clone()).run() => return error,
            () = renew_until_lost(election) => tracing::warn!("this operator no longer leads"),
        }
    }
}

async fn renew_until_lost(election: &mut LeaderElection) {
    while election.is_leader() {
        sleep(RENEW_INTERVAL).await;
        election.acquire_or_renew(None).await;
    }
}
