//! `portcullis wait`.

mod freshness;

pub use freshness::Voucher;

use crate::cli::{Output, WaitOptions};
use crate::{note, say};
use anyhow::{Result, anyhow};
use freshness::{Freshness, RECENT};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use portcullis_api::config::{ClusterOperatorStatus, section};
use portcullis_api::crd;
use portcullis_api::meta::Condition;
use portcullis_api::well_known::{CLUSTER_OPERATOR, OPERATOR_LEASE, OPERATOR_NAMESPACE, STATUS_AS_OF};
use portcullis_health::{LINES_SKIPPED, why_not_converged};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const REQUEST_DEADLINE: Duration = Duration::from_secs(5);
const NOT_REPORTING: &str = "the operator is not running, or cannot reach the cluster, so its status cannot be trusted";

pub async fn run(options: WaitOptions) -> Result<()> {
    let client = kube::Client::try_from(crate::kubeconfig::load(&options.cluster).await?)?;
    let outcome = converge(&client, options.timeout, |cause| note(format!("... {cause}"))).await;
    match (&outcome, options.output) {
        (Ok(warnings), Output::Json) => {
            say(json!({"converged": true, "cause": null, "warnings": warnings}).to_string())
        }
        (Err(cause), Output::Json) => say(json!({"converged": false, "cause": cause, "warnings": []}).to_string()),
        (Ok(warnings), Output::Text) => {
            warnings.iter().for_each(|warning| note(format!("warning: {warning}")));
            say("Login is available.");
        }
        (Err(_), Output::Text) => {}
    }
    outcome.map(drop).map_err(|cause| anyhow!("not converged after {:?}: {cause}", options.timeout))
}

/// Warnings once converged, or the root cause after `timeout`. Each new cause is passed to `progress`.
pub async fn converge(
    client: &kube::Client,
    timeout: Duration,
    progress: impl Fn(&str),
) -> Result<Vec<String>, String> {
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
                        return Ok(warnings(&conditions));
                    }
                    cause => cause,
                }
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

pub async fn voucher(client: &kube::Client) -> Result<Option<Voucher>, String> {
    let lease = kube::Api::<Lease>::namespaced(client.clone(), OPERATOR_NAMESPACE)
        .get_opt(OPERATOR_LEASE)
        .await
        .map_err(describe)?;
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
    let request = kube::core::Request::new(crd::CLUSTER_OPERATOR.path()).get(CLUSTER_OPERATOR, &Default::default());
    let object = match client.request::<Value>(request.map_err(|error| error.to_string())?).await {
        Err(kube::Error::Api(status)) if status.code == 404 => {
            Err("clusteroperator/authentication does not exist".to_owned())
        }
        other => other.map_err(describe),
    };
    Ok(section::<ClusterOperatorStatus>(&object?, "status").unwrap_or_default().conditions)
}

fn describe(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => format!("the API server refuses: {}", status.message),
        other => format!("the API server cannot be reached: {}", portcullis_pki::explain(&other)),
    }
}

fn warnings(conditions: &[Condition]) -> Vec<String> {
    let tolerated = conditions.iter().filter(|condition| condition.reason == LINES_SKIPPED);
    tolerated.flat_map(|condition| condition.message.lines()).map(str::to_owned).collect()
}
