//! `portcullis wait`.

mod freshness;

use crate::cluster::ClusterOptions;
use crate::duration::duration;
use crate::objects;
use anyhow::{Context, Result, anyhow};
use clap::Args;
use freshness::Freshness;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::ListParams;
use portcullis_api::config::section;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::status::ClusterOperatorStatus;
use portcullis_api::well_known::{CLUSTER_OPERATOR, OPERATOR, OPERATOR_NAMESPACE};
use portcullis_client::terminal::Output;
use portcullis_client::terminal::{note, say};
use portcullis_health::{Heartbeat, LoginState, warnings};
use portcullis_pki::Trust;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const REQUEST_DEADLINE: Duration = Duration::from_secs(5);
const NO_STATUS: &str = "clusteroperator/authentication does not exist";

#[derive(Args)]
pub struct WaitOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// How long to wait, such as 90s or 5m; a bare number is seconds
    #[arg(long, value_name = "T", default_value = "5m", value_parser = duration)]
    pub timeout: Duration,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: Output,
}

pub async fn run(options: WaitOptions) -> Result<()> {
    let config = crate::cluster::load(&options.cluster).await?;
    let cluster_trust = Trust::of_cluster(config.root_cert.clone());
    let client = kube::Client::try_from(config).context("cannot use the kubeconfig")?;
    let outcome =
        converge_trusting(&client, &cluster_trust, options.timeout, |cause| note(format!("... {cause}"))).await;
    match (&outcome, options.output) {
        (Ok(conditions), Output::Json) => {
            say(json!({"converged": true, "cause": null, "warnings": warnings(conditions)}).to_string())
        }
        (Err(cause), Output::Json) => say(json!({"converged": false, "cause": cause, "warnings": []}).to_string()),
        (Ok(conditions), Output::Text) => {
            warnings(conditions).iter().for_each(|warning| note(format!("warning: {warning}")));
            let is_off = LoginState::of(conditions) == LoginState::StoodDown;
            say(if is_off { "Portcullis has stood down." } else { "Login is available." });
        }
        (Err(_), Output::Text) => {}
    }
    outcome.map(drop).map_err(|cause| anyhow!("not converged after {:?}: {cause}", options.timeout))
}

/// The conditions once converged, or the root cause after `timeout`. Each new cause is passed to `progress`.
pub async fn converge(
    client: &kube::Client,
    timeout: Duration,
    progress: impl Fn(&str),
) -> Result<Vec<Condition>, String> {
    converge_trusting(client, &Trust::default(), timeout, progress).await
}

/// `cluster_trust` is for an issuer whose authority the cluster does not publish.
async fn converge_trusting(
    client: &kube::Client,
    cluster_trust: &Trust,
    timeout: Duration,
    progress: impl Fn(&str),
) -> Result<Vec<Condition>, String> {
    let started = Instant::now();
    let mut freshness = Freshness::default();
    let mut shown = String::new();
    loop {
        let asked = started.elapsed();
        let observed = tokio::time::timeout(REQUEST_DEADLINE, observe(client)).await;
        let is_last = started.elapsed() >= timeout;
        let cause = match observed.unwrap_or_else(|_| Err("the API server does not answer".to_owned())) {
            Err(error) if error == NO_STATUS => operator_trouble(client).await.or(Some(error)),
            Err(error) => Some(error),
            Ok((heartbeat, conditions)) => {
                freshness.note(asked, heartbeat);
                let is_vouched_for = freshness.is_vouched_for(Timestamp::now());
                let mut state = LoginState::of(&conditions);
                if !is_vouched_for && (is_last || asked >= Heartbeat::RECENT) {
                    state = operator_trouble(client).await.map_or_else(LoginState::unreported, LoginState::Unknown);
                }
                if state.is_unknown() {
                    let fault = portcullis_doctor::ask_for_storage_fault(client, cluster_trust).await;
                    state = state.or_replicas_word(fault.as_ref());
                }
                // A time-out too short to see new probes makes do with recent ones.
                if state.cause().is_none() && is_vouched_for && (freshness.has_new_probes || is_last) {
                    return Ok(conditions);
                }
                state.cause().map(str::to_owned)
            }
        };
        match cause {
            Some(cause) if is_last => return Err(cause),
            Some(cause) if cause != shown => {
                progress(&cause);
                shown = cause;
            }
            _ => {}
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

pub async fn heartbeat(client: &kube::Client) -> Result<Option<Heartbeat>, String> {
    let lease =
        kube::Api::<Lease>::namespaced(client.clone(), OPERATOR_NAMESPACE).get_opt(OPERATOR).await.map_err(describe)?;
    Ok(Heartbeat::in_lease(&json!(lease)))
}

/// The status is read second, so it is at least as new as the heartbeat says.
async fn observe(client: &kube::Client) -> Result<(Option<Heartbeat>, Vec<Condition>), String> {
    Ok((heartbeat(client).await?, conditions(client).await?))
}

async fn conditions(client: &kube::Client) -> Result<Vec<Condition>, String> {
    let request = kube::core::Request::new(kinds::CLUSTER_OPERATOR.path("")).get(CLUSTER_OPERATOR, &Default::default());
    let object = match client.request::<Value>(request.map_err(|error| error.to_string())?).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Err(NO_STATUS.to_owned()),
        other => other.map_err(describe),
    };
    Ok(section::<ClusterOperatorStatus>(&object?, "status").unwrap_or_default().conditions)
}

/// An operator that cannot start cannot say why, but its pod can.
async fn operator_trouble(client: &kube::Client) -> Option<String> {
    let (api, params) = (objects::api(client, kinds::POD, OPERATOR_NAMESPACE), ListParams::default());
    let pods = tokio::time::timeout(REQUEST_DEADLINE, api.list(&params)).await.ok()?.ok()?;
    let mut ours = pods.iter().filter(|pod| objects::is_ours(pod) && pod.metadata.deletion_timestamp.is_none());
    let trouble = ours.find_map(|pod| portcullis_health::pods::why_not_running(&pod.data))?;
    Some(format!("the operator is not running: its pod says: {trouble}"))
}

fn describe(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => format!("the API server refuses: {}", status.message),
        other => format!("the API server cannot be reached: {}", portcullis_pki::explain(&other)),
    }
}
