//! The commands that run until they are stopped: `up`, `serve`, `operator` and `hosted operator`. They need Linux, and
//! `linux_only.rs` takes the place of this file elsewhere.

pub use portcullis_local::{LocalAction, UpOptions, act};

use crate::process::{raise_open_file_limit, start_logging, stop_signal};
use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use portcullis_admin::cluster::{self, ClusterOptions};
use portcullis_admin::install::{DEFAULT_REPOSITORY, manifests};
use portcullis_api::hosted::HOSTED_NAMESPACE;
use portcullis_api::process_settings::{ProcessSettings, Verbosity};
use portcullis_api::well_known::{SERVER_NAMESPACE, VERSION};
use portcullis_clock::Clock;
use portcullis_hosted::Settings;
use portcullis_server::{Addresses, Config};
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Args)]
struct DaemonOptions {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// error, warn, info or debug. No level logs a secret
    #[arg(long, value_name = "LEVEL", default_value = "info", env = "PORTCULLIS_LOG")]
    log_level: tracing::Level,
    /// The version to report, for an image that has one of its own
    #[arg(long, value_name = "VERSION", default_value = VERSION, env = "PORTCULLIS_RELEASE", value_parser = NonEmptyStringValueParser::new())]
    release: String,
}

#[derive(Args)]
pub struct ServeOptions {
    #[command(flatten)]
    daemon: DaemonOptions,
    /// Where the OAuth server listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8443")]
    issuer_listen: SocketAddr,
    /// Where the aggregated API and the webhooks listen
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8444")]
    api_listen: SocketAddr,
    /// Where the gateway listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8445")]
    gateway_listen: SocketAddr,
    /// The cluster that holds the bundle, or `in-cluster` for the pod's own [default: the one that is served]
    #[arg(long, value_name = "FILE")]
    bundle_kubeconfig: Option<PathBuf>,
    /// The namespace that holds the bundle
    #[arg(long, value_name = "NAME", default_value = SERVER_NAMESPACE)]
    bundle_namespace: String,
}

#[derive(Args)]
pub struct OperatorOptions {
    #[command(flatten)]
    daemon: DaemonOptions,
    /// This operator's name in the lease, unique among those running [default: random]
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
}

#[derive(Args)]
pub struct HostedOperatorOptions {
    #[command(flatten)]
    operator: OperatorOptions,
    /// The namespace of the operator's pods and of its Lease
    #[arg(short, long, value_name = "NAME", default_value = HOSTED_NAMESPACE)]
    namespace: String,
    /// The container image of the guests' replicas [default: localhost/portcullis:VERSION]
    #[arg(long)]
    image: Option<String>,
}

pub async fn up(options: UpOptions, clock: &Clock) -> Result<()> {
    raise_open_file_limit();
    portcullis_local::up(options, stop_signal()?, clock).await
}

pub async fn serve(options: ServeOptions, clock: &Clock) -> Result<()> {
    let stop = stop_signal()?;
    raise_open_file_limit();
    let addresses =
        Addresses { issuer: options.issuer_listen, api: options.api_listen, gateway: options.gateway_listen };
    let (cluster, process) = start(options.daemon).await?;
    let bundle_cluster = match options.bundle_kubeconfig {
        None => None,
        Some(path) if path.as_os_str() == "in-cluster" => Some(kube::Config::incluster()?),
        kubeconfig => Some(cluster::load(&ClusterOptions { kubeconfig, context: None }).await?),
    };
    let config = Config { cluster, bundle_cluster, bundle_namespace: options.bundle_namespace, process, addresses };
    Ok(portcullis_server::serve(config, clock.clone(), stop).await?)
}

pub async fn operator(options: OperatorOptions) -> Result<()> {
    let stop = stop_signal()?;
    let identity = lease_identity(options.identity)?;
    let (cluster, process) = start(options.daemon).await?;
    Ok(portcullis_operator::run(cluster, process, identity, stop).await?)
}

pub async fn hosted_operator(options: HostedOperatorOptions, clock: &Clock) -> Result<()> {
    let HostedOperatorOptions { operator, namespace, image } = options;
    let stop = stop_signal()?;
    raise_open_file_limit();
    let identity = lease_identity(operator.identity)?;
    let (cluster, process) = start(operator.daemon).await?;
    let image = image.unwrap_or_else(|| format!("{DEFAULT_REPOSITORY}:{}", process.release));
    let settings =
        Settings { release: process.release, identity, namespace, image, guest_objects: manifests::for_guests()? };
    Ok(portcullis_hosted::run(cluster, settings, clock.clone(), stop).await?)
}

fn lease_identity(chosen: Option<String>) -> Result<String> {
    match chosen {
        Some(identity) => Ok(identity),
        None => Ok(portcullis_pki::token::random_text()?),
    }
}

/// Starts logging, and finds the cluster.
async fn start(options: DaemonOptions) -> Result<(kube::Config, ProcessSettings)> {
    let process = ProcessSettings { release: options.release, verbosity: Verbosity::default() };
    start_logging(options.log_level, process.verbosity.clone())?;
    Ok((cluster::load(&options.cluster).await?, process))
}
