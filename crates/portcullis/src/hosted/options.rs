//! The flags of `portcullis hosted`. These are public.

use crate::roles;
use clap::{Args, Subcommand};
use portcullis_admin::cluster::ClusterOptions;
use portcullis_admin::duration::duration;
use portcullis_api::hosted::{HOSTED_NAMESPACE, Names};
use portcullis_api::installation::{Endpoint, Origin};
use portcullis_client::terminal::Output;
use portcullis_hosted::{Ca, Step};
use std::time::Duration;

#[derive(Args)]
pub struct HostedOptions {
    #[command(subcommand)]
    pub(super) action: Action,
}

#[derive(Subcommand)]
pub(super) enum Action {
    /// On a management cluster, keep kubeconfigs and login for each HostedControlPlane labelled portcullis.dev/managed=true
    Operator(OperatorOptions),
    /// Issue the DNS and Ingress operators' kubeconfigs once
    Kubeconfigs(KubeconfigsOptions),
    /// Rotate certificate authorities without an outage. Run it again to resume
    RotateCa(RotateOptions),
}

#[derive(Args)]
#[group(skip)]
pub(super) struct OperatorOptions {
    #[command(flatten)]
    pub operator: roles::OperatorOptions,
    /// Where the lease is
    #[arg(short, long, value_name = "NAME", default_value = HOSTED_NAMESPACE)]
    pub namespace: String,
    /// The container image of the guests' replicas [default: localhost/portcullis:VERSION]
    #[arg(long)]
    pub image: Option<String>,
}

#[derive(Args)]
pub(super) struct KubeconfigsOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// The control plane's namespace
    #[arg(short, long, value_name = "NAME")]
    pub namespace: String,
    /// The Secrets' names: current, older (up to 4.19) or both [default: as annotated, or current]
    #[arg(long, value_name = "WHICH")]
    pub names: Option<Names>,
    /// Say what would be written
    #[arg(long)]
    pub dry_run: bool,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: Output,
}

#[derive(Args)]
pub(super) struct RotateOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// The control plane's namespace. Without it, only this cluster's own Portcullis can be meant
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// root, signer or portcullis. Repeatable [default: those under way, or root and signer]
    #[arg(long = "ca", value_name = "WHICH", value_parser = authority)]
    pub authorities: Vec<Ca>,
    /// Where to confirm each step. Repeatable [default: the guest's API server, or Portcullis's own addresses]
    #[arg(long = "server", value_name = "URL", value_parser = server)]
    pub servers: Vec<Endpoint>,
    /// How long clients get to load what a step has published
    #[arg(long, value_name = "T", default_value = "5m", value_parser = duration)]
    pub settle: Duration,
    /// When to stop waiting, and exit 1. Nothing is lost
    #[arg(long, value_name = "T", default_value = "1h", value_parser = duration)]
    pub timeout: Duration,
    /// trust or reissue: copies outside the namespace have what that step published. Repeatable. It never begins a rotation
    #[arg(long = "confirm", value_name = "STEP", value_parser = step)]
    pub confirmed: Vec<Step>,
    /// List what each step would write
    #[arg(long)]
    pub dry_run: bool,
    /// The form of the progress. As JSON, it is one object on each line
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: Output,
}

fn authority(text: &str) -> Result<Ca, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "expected root, signer or portcullis")
}

fn step(text: &str) -> Result<Step, &'static str> {
    [Step::Trust, Step::Reissue].into_iter().find(|step| step.name() == text).ok_or("expected trust or reissue")
}

fn server(text: &str) -> Result<Endpoint, &'static str> {
    let url = Origin::parse(text).ok_or("expected https://HOST or https://HOST:PORT")?.url();
    Ok(Endpoint { url, ..Endpoint::default() })
}
