//! One replica: the OAuth server, the aggregated API with its webhooks, and the gateway, each on its own listener.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod apiserver;
mod audit;
mod clients;
mod config_map;
mod console;
mod endings;
mod gateway;
mod groups;
mod health;
mod lanes;
mod login_provider;
mod metrics;
mod net;
mod oauth;
mod recheck;
mod removal;
mod replica;
mod reserved_names;
mod review;
mod settings;
mod status;
mod storage_probe;

use net::listener::{Limits, Listener};
use portcullis_api::role::Role;
use portcullis_pki::Trust;
use portcullis_pki::tls::Audience;
use replica::Replica;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long requests in flight may take to finish at shutdown. Watches and exec sessions are then cut.
const DRAIN_DEADLINE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub issuer: SocketAddr,
    pub api: SocketAddr,
    pub gateway: SocketAddr,
}

/// Where the operator publishes bundles.
pub struct BundleShelf {
    /// `None` for the cluster that is served.
    pub cluster: Option<kube::Config>,
    pub namespace: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] std::io::Error),
    #[error("cannot use the kubeconfig")]
    Kubeconfig(#[from] kube::Error),
    #[error(transparent)]
    Pki(#[from] portcullis_pki::Error),
    #[error("cannot set up metrics")]
    Metrics(#[from] prometheus::Error),
    #[error("a background task died")]
    TaskDied,
}

/// Serves until `stop` is cancelled. A background task that dies ends the replica, rather than leave it half alive.
pub async fn serve(
    cluster: kube::Config,
    shelf: BundleShelf,
    role: Role,
    addresses: Addresses,
    stop: CancellationToken,
) -> Result<(), Error> {
    let cluster_trust = Trust::of_cluster(cluster.root_cert.clone());
    let client = kube::Client::try_from(cluster)?;
    let holder = shelf.cluster.map_or_else(|| Ok(client.clone()), kube::Client::try_from)?;
    let shelf = settings::Shelf { client: holder, namespace: shelf.namespace };
    let replica = Arc::new(Replica::new(client, shelf, role, metrics::Metrics::new()?));
    let gateway = Arc::new(gateway::Gateway::new(replica.clone(), &cluster_trust)?);

    let connections = TaskTracker::new();
    let mut tasks = JoinSet::new();
    for (address, audience, limits, router) in [
        (addresses.issuer, Audience::Browsers, Limits::ISSUER, oauth::router(replica.clone(), gateway.clone())),
        (addresses.api, Audience::CertifiedApiClients, Limits::API, apiserver::router(replica.clone())),
        (addresses.gateway, Audience::ApiClients, Limits::GATEWAY, gateway.clone().router()),
    ] {
        let socket = net::listener::bind(address).map_err(|error| Error::Listen(address, error))?;
        let listener = Listener { replica: replica.clone(), audience, limits, router, stop: stop.clone() };
        tasks.spawn(listener.accept(socket, connections.clone()));
    }
    tasks.spawn(settings::follow(replica.clone()));
    // It drains like a connection: a provider's new token that is not stored is lost.
    tasks.spawn(connections.track_future(recheck::run(replica.clone(), stop.clone())));
    tasks.spawn(replica.clone().run());
    tasks.spawn(storage_probe::run(replica.clone()));
    tasks.spawn(gateway.run());
    tracing::info!(issuer = %addresses.issuer, api = %addresses.api, gateway = %addresses.gateway, "listening");

    stop.run_until_cancelled(tasks.join_next()).await;
    if !stop.is_cancelled() {
        return Err(Error::TaskDied);
    }
    connections.close();
    let drained = async { tokio::join!(connections.wait(), replica.store.flush_activity()) };
    if tokio::time::timeout(DRAIN_DEADLINE, drained).await.is_err() {
        tracing::info!(connections = connections.len(), "closing what is still open");
    }
    Ok(())
}
