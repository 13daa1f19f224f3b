//! The two long-running roles.

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use portcullis_admin::cluster::ClusterOptions;
use portcullis_api::role::{Role, Verbosity};
use portcullis_api::well_known::{SERVER_NAMESPACE, VERSION};
use portcullis_server::{Addresses, BundleShelf};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::net::SocketAddr;
use std::path::PathBuf;
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::{Targets, dynamic_filter_fn};
use tracing_subscriber::prelude::*;

#[derive(Args)]
pub struct RoleOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// error, warn, info or debug. No level logs a secret
    #[arg(long, value_name = "LEVEL", default_value = "info", env = "PORTCULLIS_LOG")]
    pub log_level: tracing::Level,
    /// The version to report, for an image that has one of its own
    #[arg(long, value_name = "VERSION", default_value = VERSION, env = "PORTCULLIS_RELEASE", value_parser = NonEmptyStringValueParser::new())]
    pub release: String,
}

#[derive(Args)]
pub struct ServeOptions {
    #[command(flatten)]
    pub role: RoleOptions,
    /// Where the OAuth server listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8443")]
    pub issuer_listen: SocketAddr,
    /// Where the aggregated API and the webhooks listen
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8444")]
    pub api_listen: SocketAddr,
    /// Where the gateway listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8445")]
    pub gateway_listen: SocketAddr,
    /// The cluster that holds the bundle, or `in-cluster` for the pod's own [default: the one that is served]
    #[arg(long, value_name = "FILE")]
    pub bundle_kubeconfig: Option<PathBuf>,
    /// The namespace that holds the bundle
    #[arg(long, value_name = "NAME", default_value = SERVER_NAMESPACE)]
    pub bundle_namespace: String,
}

#[derive(Args)]
pub struct OperatorOptions {
    #[command(flatten)]
    pub role: RoleOptions,
    /// This operator's name in the lease, unique among those running [default: random]
    #[arg(long, value_name = "NAME")]
    pub identity: Option<String>,
}

pub async fn serve(options: ServeOptions, stop: CancellationToken) -> Result<()> {
    raise_open_file_limit();
    let addresses =
        Addresses { issuer: options.issuer_listen, api: options.api_listen, gateway: options.gateway_listen };
    let (cluster, role) = prepare(options.role).await?;
    let holder = match options.bundle_kubeconfig {
        None => None,
        Some(path) if path.as_os_str() == "in-cluster" => Some(kube::Config::incluster()?),
        kubeconfig => Some(portcullis_admin::cluster::load(&ClusterOptions { kubeconfig, context: None }).await?),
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
    Ok((portcullis_admin::cluster::load(&options.cluster).await?, role))
}

/// The usual soft limit, 1024, is far below the listeners' own.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}
