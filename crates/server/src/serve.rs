//! Builds a replica's parts, and runs them until it is told to stop.

use crate::bundles::BundleFollower;
use crate::chat::Courier;
use crate::health::Health;
use crate::hub_client::HubClient;
use crate::listener::{self, Limits, Listener};
use crate::routes::{ReviewThread, Routes};
use crate::storage_probe;
use crate::telemetry::ReplicaTelemetry;
use crate::timeouts::{DRAIN, LAST_WRITE};
use futures::future::LocalBoxFuture;
use portcullis_api::process_settings::ProcessSettings;
use portcullis_apiserver::ApiServer;
use portcullis_clock::Clock;
use portcullis_gateway::Gateway;
use portcullis_identity::Peers;
use portcullis_identity::{Core, background, history, recheck, review};
use portcullis_issuer::{ClusterApi, Issuer};
use portcullis_pki::Trust;
use portcullis_pki::tls::ListenerKind;
use portcullis_providers::HashPool;
use portcullis_providers::WorkloadKeys;
use portcullis_replica::{BundleSource, ClusterClient, Replica};
use portcullis_store::ClusterBackend;
use std::net::SocketAddr;
use std::sync::Arc;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub struct Config {
    /// The cluster whose login this replica serves.
    pub cluster: kube::Config,
    /// The cluster in which the operator publishes bundles, if it is another one.
    pub bundle_cluster: Option<kube::Config>,
    pub bundle_namespace: String,
    pub process: ProcessSettings,
    pub addresses: Addresses,
}

#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub issuer: SocketAddr,
    pub api: SocketAddr,
    pub gateway: SocketAddr,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] std::io::Error),
    #[error("cannot use the kubeconfig")]
    Kubeconfig(#[from] kube::Error),
    #[error(transparent)]
    Pki(#[from] portcullis_pki::Error),
    #[error("cannot start a thread")]
    Thread(#[source] std::io::Error),
    #[error("cannot set up metrics")]
    Metrics(#[from] prometheus::Error),
    #[error("a background task died")]
    TaskDied,
}

/// Serves until `stop` is cancelled. A background task that dies ends the replica, rather than leave it half alive.
///
/// The future is boxed so that its code lies with this crate's. Among the code of every other command, it would keep
/// more of the binary in memory.
#[inline(never)]
pub fn serve(config: Config, clock: Clock, stop: CancellationToken) -> LocalBoxFuture<'static, Result<(), Error>> {
    Box::pin(run(config, clock, stop))
}

async fn run(config: Config, clock: Clock, stop: CancellationToken) -> Result<(), Error> {
    let Config { cluster, bundle_cluster, bundle_namespace, process, addresses } = config;
    let cluster_trust = Trust::of_cluster(cluster.root_cert.clone());
    let client = portcullis_store::connect(cluster)?;
    let bundle_client = bundle_cluster.map_or_else(|| Ok(client.clone()), portcullis_store::connect)?;
    let source = BundleSource { client: bundle_client, namespace: bundle_namespace };

    let backend = Arc::new(ClusterBackend::new(client.clone()));
    let cluster = Arc::new(ClusterClient::new(client, source.clone()));
    let (telemetry, courier) = ReplicaTelemetry::new()?;
    let telemetry = Arc::new(telemetry);
    let peers = Peers {
        cluster: cluster.clone(),
        workload_issuers: Arc::new(WorkloadKeys::default()),
        hub: Arc::new(HubClient::default()),
    };
    let core = Arc::new(Core::new(backend.clone(), peers, telemetry.clone(), clock));
    let replica = Arc::new(Replica::new(core.clone(), cluster));
    let api_server = Arc::new(ApiServer::new(replica.clone()));
    let api_groups = api_server.clone().router();
    let gateway = Arc::new(Gateway::new(replica.clone(), &cluster_trust)?.with_api_groups(api_groups.clone()));
    let issuer = Arc::new(Issuer::new(replica.clone(), through(gateway.clone())));
    let health = Health { replica: replica.clone(), gateway: gateway.clone(), telemetry, version: process.release };
    let health_routes = health.routes();

    let issuer_router = portcullis_issuer::router(issuer.clone(), health_routes.clone());
    let workers = Handle::current();
    let api_routes =
        Routes::Api { webhooks: api_server, others: api_groups.merge(health_routes), workers: workers.clone() };
    let reviews = ReviewThread::start().map_err(Error::Thread)?;
    let connections = TaskTracker::new();
    let mut tasks = JoinSet::new();
    for (address, kind, limits, routes, runtime) in [
        (addresses.issuer, ListenerKind::Browsers, Limits::ISSUER, Routes::Public(issuer_router), &workers),
        (addresses.api, ListenerKind::CertifiedApiClients, Limits::API, api_routes, &reviews.handle),
        (
            addresses.gateway,
            ListenerKind::ApiClients,
            Limits::GATEWAY,
            Routes::Public(gateway.clone().router()),
            &workers,
        ),
    ] {
        let _in_its_runtime = runtime.enter();
        let socket = listener::bind(address).map_err(|error| Error::Listen(address, error))?;
        let listener =
            Listener { replica: replica.clone(), kind, limits, routes: Arc::new(routes), stop: stop.clone() };
        tasks.spawn(listener.accept(socket, connections.clone()));
    }
    let hash_pool = HashPool::for_this_machine();
    tasks.spawn(
        BundleFollower { source, replica: replica.clone(), issuer, hash_pool, verbosity: process.verbosity }.run(),
    );
    tasks.spawn(run_background(replica.clone()));
    // Rechecks drain as connections do, because a provider's new token that is not stored is lost.
    tasks.spawn(connections.track_future(run_rechecks(core.clone(), stop.clone())));
    tasks.spawn(connections.track_future(run_courier(courier, core.clone(), stop.clone())));
    tasks.spawn(storage_probe::run(replica, backend));
    tasks.spawn(gateway.run());
    tracing::info!(issuer = %addresses.issuer, api = %addresses.api, gateway = %addresses.gateway, "listening");

    stop.run_until_cancelled(tasks.join_next()).await;
    if !stop.is_cancelled() {
        return Err(Error::TaskDied);
    }
    connections.close();
    let drained = async { tokio::join!(connections.wait(), review::record_all_uses(&core), history::store_all(&core)) };
    if tokio::time::timeout(DRAIN, drained).await.is_err() {
        tracing::info!(connections = connections.len(), "closing what is still open");
    }
    // The requests that were drained may have added to the history.
    tokio::time::timeout(LAST_WRITE, history::store_all(&core)).await.ok();
    Ok(())
}

/// The console reaches the cluster through the gateway, as any other client does.
fn through(gateway: Arc<Gateway>) -> ClusterApi {
    Box::new(move |request| {
        let gateway = gateway.clone();
        Box::pin(async move { gateway.forward(request).await })
    })
}

async fn run_background(replica: Arc<Replica>) {
    tokio::select! {
        () = background::run(&replica.core) => {}
        () = replica.follow_authorities() => {}
    }
}

async fn run_rechecks(core: Arc<Core>, stop: CancellationToken) {
    recheck::run(&core, &stop).await;
}

async fn run_courier(courier: Courier, core: Arc<Core>, stop: CancellationToken) {
    courier.run(&core, &stop).await;
}
