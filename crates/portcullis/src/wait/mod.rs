//! `portcullis wait`.

mod freshness;

pub use freshness::Voucher;

use crate::cli::{Output, WaitOptions};
use crate::{note, objects, say};
use anyhow::{Result, anyhow};
use freshness::{Freshness, RECENT};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::api::ListParams;
use portcullis_api::config::section;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::status::ClusterOperatorStatus;
use portcullis_api::well_known::{CLUSTER_OPERATOR, OPERATOR, OPERATOR_NAMESPACE, STATUS_AS_OF, STOOD_DOWN};
use portcullis_health::{TOLERATED, why_not_converged};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const REQUEST_DEADLINE: Duration = Duration::from_secs(5);
const NO_STATUS: &str = "clusteroperator/authentication does not exist";
const NOT_REPORTING: &str = "the operator is not running, or cannot reach the cluster, so its status cannot be trusted";

pub async fn run(options: WaitOptions) -> Result<()> {
    let client = crate::kubeconfig::connect(&options.cluster).await?;
    let outcome = converge(&client, options.timeout, |cause| note(format!("... {cause}"))).await;
    match (&outcome, options.output) {
        (Ok(conditions), Output::Json) => {
            say(json!({"converged": true, "cause": null, "warnings": warnings(conditions)}).to_string())
        }
        (Err(cause), Output::Json) => say(json!({"converged": false, "cause": cause, "warnings": []}).to_string()),
        (Ok(conditions), Output::Text) => {
            warnings(conditions).iter().for_each(|warning| note(format!("warning: {warning}")));
            let is_off = conditions.iter().any(|condition| condition.reason == STOOD_DOWN);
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
    let started = Instant::now();
    let (mut freshness, mut shown) = (Freshness::default(), String::new());
    loop {
        let asked = started.elapsed();
        let observed = tokio::time::timeout(REQUEST_DEADLINE, observe(client)).await;
        let is_last = started.elapsed() >= timeout;
        let cause = match observed.unwrap_or_else(|_| Err("the API server does not answer".to_owned())) {
            Err(error) => Some(error),
            Ok((voucher, conditions)) => {
                freshness.note(asked, voucher);
                let is_vouched_for = freshness.is_vouched_for(Timestamp::now());
                match why_not_converged(&conditions) {
                    _ if !is_vouched_for && (is_last || asked >= RECENT) => Some(NOT_REPORTING.to_owned()),
                    // A time-out too short to see new probes makes do with recent ones.
                    None if is_vouched_for && (freshness.has_new_probes || is_last) => {
                        return Ok(conditions);
                    }
                    cause => cause,
                }
            }
        };
        let is_silent = cause.as_deref().is_some_and(|cause| [NOT_REPORTING, NO_STATUS].contains(&cause));
        let trouble = if is_silent { operator_trouble(client).await } else { None };
        match trouble.or(cause) {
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

pub async fn voucher(client: &kube::Client) -> Result<Option<Voucher>, String> {
    let lease =
        kube::Api::<Lease>::namespaced(client.clone(), OPERATOR_NAMESPACE).get_opt(OPERATOR).await.map_err(describe)?;
    Ok(lease.and_then(|lease| {
        Some(Voucher {
            probed: lease.annotations().get(STATUS_AS_OF)?.parse().ok()?,
            renewed: lease.spec?.renew_time?.0,
        })
    }))
}

/// The status is read second, so it is at least as new as the voucher says.
async fn observe(client: &kube::Client) -> Result<(Option<Voucher>, Vec<Condition>), String> {
    Ok((voucher(client).await?, conditions(client).await?))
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
    let trouble = ours.find_map(|pod| portcullis_health::pods::trouble(&pod.data))?;
    Some(format!("the operator is not running: its pod says: {trouble}"))
}

fn describe(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => format!("the API server refuses: {}", status.message),
        other => format!("the API server cannot be reached: {}", portcullis_pki::explain(&other)),
    }
}

fn warnings(conditions: &[Condition]) -> Vec<String> {
    let tolerated = conditions
        .iter()
        .filter(|condition| condition.reason == STOOD_DOWN || TOLERATED.contains(&condition.reason.as_str()));
    tolerated.flat_map(|condition| condition.message.lines()).map(str::to_owned).collect()
}
