//! The two long-running roles.

use crate::cli::{ClusterOptions, OperatorOptions, RoleOptions, ServeOptions};
use anyhow::Result;
use portcullis_api::role::{Role, Verbosity};
use portcullis_server::{Addresses, BundleShelf};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::{Targets, dynamic_filter_fn};
use tracing_subscriber::prelude::*;

pub async fn serve(options: ServeOptions, stop: CancellationToken) -> Result<()> {
    raise_open_file_limit();
    let addresses =
        Addresses { issuer: options.issuer_listen, api: options.api_listen, gateway: options.gateway_listen };
    let (cluster, role) = prepare(options.role).await?;
    let holder = match options.bundle_kubeconfig {
        None => None,
        Some(path) if path.as_os_str() == "in-cluster" => Some(kube::Config::incluster()?),
        kubeconfig => Some(crate::kubeconfig::load(&ClusterOptions { kubeconfig, context: None }).await?),
    };
    let shelf = BundleShelf { cluster: holder, namespace: options.bundle_namespace };
    Ok(portcullis_server::serve(cluster, shelf, role, addresses, stop).await?)
}

pub async fn operator(options: OperatorOptions, stop: CancellationToken) -> Result<()> {
    let identity = options.identity.map_or_else(portcullis_pki::token::random_text, Ok)?;
    let (cluster, role) = prepare(options.role).await?;
    Ok(portcullis_operator::run(cluster, role, identity, stop).await?)
}

pub async fn prepare(options: RoleOptions) -> Result<(kube::Config, Role)> {
    let role = Role { release: options.release, verbosity: Verbosity::default() };
    // Only our own events are logged, at any level: libraries log headers and bodies.
    let ours = Targets::new().with_target("portcullis", Level::TRACE);
    let (verbosity, usual) = (role.verbosity.clone(), options.log_level);
    let wanted = dynamic_filter_fn(move |event, _| *event.level() <= usual || verbosity.is_raised());
    let writer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(writer.with_filter(wanted)).with(ours).try_init()?;
    Ok((crate::kubeconfig::load(&options.cluster).await?, role))
}

/// The usual soft limit, 1024, is far below the listeners' own.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}
