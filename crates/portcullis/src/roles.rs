//! The two long-running roles.

use crate::cli::{OperatorOptions, RoleOptions, ServeOptions};
use anyhow::Result;
use portcullis_server::Addresses;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub async fn serve(options: ServeOptions, stop: CancellationToken) -> Result<()> {
    raise_open_file_limit();
    let addresses =
        Addresses { issuer: options.issuer_listen, api: options.api_listen, gateway: options.gateway_listen };
    Ok(portcullis_server::serve(prepare(&options.role).await?, addresses, stop).await?)
}

pub async fn operator(options: OperatorOptions, stop: CancellationToken) -> Result<()> {
    let identity = options.identity.map_or_else(portcullis_pki::token::random_text, Ok)?;
    Ok(portcullis_operator::run(prepare(&options.role).await?, identity, stop).await?)
}

async fn prepare(options: &RoleOptions) -> Result<kube::Config> {
    // Only our own events are logged, at any level: libraries log headers and bodies.
    let ours = Targets::new().with_target("portcullis", options.log_level);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(ours)
        .try_init()?;
    crate::kubeconfig::load(&options.cluster).await
}

/// The usual soft limit, 1024, is far below the listeners' own.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}
