//! Finds the cluster as kubectl does.

use crate::cli::ClusterOptions;
use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use std::net::IpAddr;
use std::path::PathBuf;

/// The files of `$KUBECONFIG`, or else `~/.kube/config`. They need not exist.
pub fn default_paths() -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let paths: Vec<_> = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect();
    if paths.is_empty() { std::env::home_dir().iter().map(|home| home.join(".kube/config")).collect() } else { paths }
}

/// As in kubectl, a file that is missing from a list is no fault.
fn merged() -> Result<Kubeconfig, KubeconfigError> {
    let mut present = default_paths().into_iter().filter(|path| path.exists()).map(Kubeconfig::read_from);
    let first = present.next().unwrap_or_else(Kubeconfig::read)?;
    present.try_fold(first, |merged, next| merged.merge(next?))
}

pub async fn connect(options: &ClusterOptions) -> Result<kube::Client> {
    Ok(kube::Client::try_from(load(options).await?)?)
}

pub async fn load(options: &ClusterOptions) -> Result<kube::Config> {
    let file = match &options.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => merged(),
    };
    let may_be_a_pod =
        options.kubeconfig.is_none() && options.context.is_none() && std::env::var_os("KUBECONFIG").is_none();
    let mut config = match (file, kube::Config::incluster()) {
        (Ok(file), _) => {
            let choice = KubeConfigOptions { context: options.context.clone(), ..KubeConfigOptions::default() };
            kube::Config::from_custom_kubeconfig(file, &choice).await.context("cannot use the kubeconfig")?
        }
        (Err(_), Ok(config)) if may_be_a_pod => config,
        // The parser's message quotes the lines around the fault, which can hold a key or a token.
        (Err(KubeconfigError::Parse(_)), _) => anyhow::bail!("the kubeconfig is not valid YAML of kind Config"),
        (Err(error), _) => return Err(error).context("no cluster to talk to; give --kubeconfig or set KUBECONFIG"),
    };
    // As in Go, a proxy is never used for this machine.
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
        config.proxy_url = None;
    }
    // Callers set their own deadlines and retries, which the client's long back-off would outlast.
    config.default_retry = false;
    Ok(config)
}
