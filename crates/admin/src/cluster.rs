//! Finds the cluster as kubectl does.

use anyhow::{Context, Result};
use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use portcullis_client::paths::default_kubeconfigs;
use std::net::IpAddr;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ClusterOptions {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

/// Like kubectl, this skips the files in `$KUBECONFIG` that do not exist.
fn read_default_kubeconfigs() -> Result<Kubeconfig, KubeconfigError> {
    let mut paths = default_kubeconfigs().into_iter().filter(|path| path.exists());
    let Some(first) = paths.next() else { return Kubeconfig::read() };
    let mut merged = Kubeconfig::read_from(first)?;
    for path in paths {
        merged = merged.merge(Kubeconfig::read_from(path)?)?;
    }
    Ok(merged)
}

pub async fn connect(options: &ClusterOptions) -> Result<kube::Client> {
    match portcullis_store::connect(load(options).await?) {
        // The library's message quotes the plugin's environment and its standard output, which can hold a token.
        Err(kube::Error::Auth(AuthError::AuthExecRun { out, .. })) => {
            let complaint =
                format!("the kubeconfig's credential plugin failed\n{}", String::from_utf8_lossy(&out.stderr));
            anyhow::bail!("{}", complaint.trim_end())
        }
        result => Ok(result?),
    }
}

pub async fn load(options: &ClusterOptions) -> Result<kube::Config> {
    let file = match &options.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => read_default_kubeconfigs(),
    };
    let may_be_a_pod =
        options.kubeconfig.is_none() && options.context.is_none() && std::env::var_os("KUBECONFIG").is_none();
    let mut config = match (file, kube::Config::incluster()) {
        (Ok(file), _) => {
            let choice = KubeConfigOptions { context: options.context.clone(), ..KubeConfigOptions::default() };
            kube::Config::from_custom_kubeconfig(file, &choice).await.context("cannot use the kubeconfig")?
        }
        (Err(_), Ok(config)) if may_be_a_pod => config,
        // The parser's message quotes the lines around the error, which can hold a key or a token.
        (Err(KubeconfigError::Parse(_)), _) => anyhow::bail!("the kubeconfig is not valid YAML of kind Config"),
        (Err(error), _) => return Err(error).context("no cluster to talk to; give --kubeconfig or set KUBECONFIG"),
    };
    // Like kubectl, we never use a proxy for a loopback address.
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
        config.proxy_url = None;
    }
    // Callers set their own deadlines and retries, which the client's long back-off would outlast.
    config.default_retry = false;
    Ok(config)
}
