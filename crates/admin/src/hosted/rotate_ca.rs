//! `portcullis hosted rotate-ca`.

use crate::cluster::{self, ClusterOptions};
use crate::duration::parse_duration;
use anyhow::Result;
use clap::Args;
use portcullis_api::installation::{Endpoint, Origin};
use portcullis_client::terminal::{Output, say};
use portcullis_clock::Clock;
use portcullis_hosted::{Ca, Progress, RotationOptions, Step};
use serde_json::json;
use std::time::Duration;

#[derive(Args)]
pub struct RotateOptions {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The control plane's namespace. Without it, only this cluster's own Portcullis can be meant
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// root, signer or portcullis. Repeatable [default: those under way, or root and signer]
    #[arg(long = "ca", value_name = "WHICH", value_parser = parse_authority)]
    authorities: Vec<Ca>,
    /// Where to confirm each step. Repeatable [default: the guest's API server, or Portcullis's own addresses]
    #[arg(long = "server", value_name = "URL", value_parser = parse_server)]
    servers: Vec<Endpoint>,
    /// How long clients get to load what a step has published
    #[arg(long, value_name = "T", default_value = "5m", value_parser = parse_duration)]
    settle: Duration,
    /// When to stop waiting, and exit 1. Nothing is lost
    #[arg(long, value_name = "T", default_value = "1h", value_parser = parse_duration)]
    timeout: Duration,
    /// trust or reissue: copies outside the namespace have what that step published. Repeatable. It never begins a rotation
    #[arg(long = "confirm", value_name = "STEP", value_parser = parse_step)]
    confirmed: Vec<Step>,
    /// List what each step would write
    #[arg(long)]
    dry_run: bool,
    /// The form of the progress. As JSON, it is one object on each line
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

pub async fn rotate_ca(options: RotateOptions, clock: &Clock) -> Result<()> {
    let RotateOptions { cluster, namespace, authorities, servers, settle, timeout, confirmed, dry_run, output } =
        options;
    let rotation = RotationOptions { namespace, authorities, servers, settle, timeout, confirmed, dry_run };
    let print = |progress: &Progress| match output {
        Output::Text => say(format!("{}: {} {}", progress.step.name(), progress.event, progress.subject)),
        Output::Json => say(json!(progress).to_string()),
    };
    Ok(portcullis_hosted::rotate(cluster::load(&cluster).await?, &rotation, clock, &print).await?)
}

fn parse_authority(text: &str) -> Result<Ca, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "expected root, signer or portcullis")
}

fn parse_step(text: &str) -> Result<Step, &'static str> {
    [Step::Trust, Step::Reissue].into_iter().find(|step| step.name() == text).ok_or("expected trust or reissue")
}

fn parse_server(text: &str) -> Result<Endpoint, &'static str> {
    let url = Origin::parse(text).ok_or("expected https://HOST or https://HOST:PORT")?.url();
    Ok(Endpoint { url, ..Endpoint::default() })
}
