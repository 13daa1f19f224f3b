//! Finds the cluster as kubectl does, and asks it who the caller is.

use crate::objects;
use anyhow::{Context, Result, bail};
use k8s_openapi::api::authentication::v1::{SelfSubjectReview, UserInfo};
use kube::api::{Api, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use portcullis_client::select_context;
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

pub async fn connect(options: &ClusterOptions) -> Result<kube::Client> {
    Ok(portcullis_store::connect(load(options).await?)?)
}

pub async fn load(options: &ClusterOptions) -> Result<kube::Config> {
    let selected = select_context(options.kubeconfig.as_deref(), options.context.as_deref())?;
    let may_be_a_pod =
        options.kubeconfig.is_none() && options.context.is_none() && std::env::var_os("KUBECONFIG").is_none();
    let mut config = match (selected, kube::Config::incluster(), &options.kubeconfig) {
        (Some(selected), ..) => {
            // The parser's message can quote a key or a token.
            let file: Option<Kubeconfig> = serde_json::from_value(selected).ok();
            let file = file.context("cannot use the kubeconfig: a field of its cluster or user has the wrong type")?;
            let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            config.context("cannot use the kubeconfig")?
        }
        (None, Ok(config), _) if may_be_a_pod => config,
        (None, _, Some(path)) => bail!("no cluster to talk to; the kubeconfig {} does not exist", path.display()),
        (None, ..) => bail!("no cluster to talk to; give --kubeconfig or set KUBECONFIG"),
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

/// Returns the user that the cluster takes the kubeconfig's credentials for.
pub(crate) async fn caller(client: &kube::Client) -> Result<UserInfo> {
    let api = Api::<SelfSubjectReview>::all(client.clone());
    let ask = async || api.create(&PostParams::default(), &SelfSubjectReview::default()).await;
    let review = objects::retry("ask who you are", ask).await?;
    Ok(review.status.and_then(|status| status.user_info).unwrap_or_default())
}
