//! `portcullis wait`.
//!
//! A status can outlive the operator that wrote it, or predate the fault that was just caused. So it is believed only
//! once the operator's lease says that it rests on probes which began after the wait did.

use crate::cli::{Output, WaitOptions};
use crate::{note, say};
use anyhow::{Result, anyhow};
use jiff::{SignedDuration, Timestamp};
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
/// Probes run every 2 s. A time-out too short to see new ones accepts a renewal this recent.
const RECENT: SignedDuration = SignedDuration::from_secs(5);
const NOT_REPORTING: &str = "the operator is not running, or cannot reach the cluster, so its status cannot be trusted";

/// The operator's word for its status. Both times are by its clock.
#[derive(Clone, Copy, PartialEq)]
pub struct Voucher {
    renewed: Timestamp,
    pub probed: Timestamp,
}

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
    let (mut last_poll, mut shown) = (None::<(Duration, Option<Voucher>)>, String::new());
    let (mut is_fresh, mut last_renewal) = (false, None);
    loop {
        let asked = started.elapsed();
        let observed = tokio::time::timeout(REQUEST_DEADLINE, observe(client)).await;
        let is_last = started.elapsed() >= timeout;
        let cause = match observed.unwrap_or_else(|_| Err("the API server does not answer".to_owned())) {
            Err(error) => Some(error),
            Ok((voucher, conditions)) => {
                // A new voucher was written after the previous poll, which dates its probes without comparing clocks.
                if let (Some(voucher), Some((previous, _))) = (voucher, last_poll.filter(|&(_, seen)| seen != voucher))
                {
                    is_fresh |= voucher.renewed.duration_since(voucher.probed).unsigned_abs() <= previous;
                    last_renewal = Some(Instant::now());
                }
                last_poll = Some((asked, voucher));
                let is_reporting = last_renewal.is_some_and(|at: Instant| at.elapsed() < RECENT.unsigned_abs())
                    || voucher.is_some_and(|voucher| Timestamp::now().duration_since(voucher.renewed).abs() < RECENT);
                match why_not_converged(&conditions) {
                    None if voucher.is_some() && is_reporting && (is_fresh || is_last) => {
                        return Ok(warnings(&conditions));
                    }
                    _ if !is_reporting && (is_last || asked >= RECENT.unsigned_abs()) => Some(NOT_REPORTING.to_owned()),
                    None if is_last => Some(NOT_REPORTING.to_owned()),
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
