//! Tries what a person logging in would need, from outside the planner and within deadlines.

use crate::snapshot::{ProbePlan, Probes, Proof, Snapshot};
use futures::future::join_all;
use jiff::Timestamp;
use portcullis_api::replica::{ReplicaStatus, STATUS_PATH};
use portcullis_api::well_known::{CANARY_USER, METADATA_PATH, SCOPE_REFUSAL, oauth_metadata};
use portcullis_pki::seal::{CANARY_PREFIX, Purpose, Sealer};
use portcullis_pki::tls::Trust;
use portcullis_pki::{explain, outbound};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::sync::watch::{Receiver, Sender};

const DEADLINE: Duration = Duration::from_secs(4);
const INTERVAL: Duration = Duration::from_secs(2);
const INTERVAL_WHILE_FAILING: Duration = Duration::from_millis(500);
const MAX_ANSWER_BYTES: usize = 64 * 1024;
const CANARY_SECONDS: i64 = 60;

pub(super) fn client(trust: &Trust) -> Result<Client, portcullis_pki::Error> {
    outbound::direct(trust, None, DEADLINE)
}

pub(super) async fn run(cluster: Client, mut plans: Receiver<Option<ProbePlan>>, snapshot: Sender<Snapshot>) {
    loop {
        let Ok(Some(plan)) = plans.wait_for(Option::is_some).await.map(|plan| plan.clone()) else { return };
        // The planner loaded this authority before it went into the bundle.
        let Ok(ours) = Trust::from_pem(&plan.authority).and_then(|trust| client(&trust)) else { return };
        loop {
            let probes = round(&cluster, &ours, &plan).await;
            let pause = if all_passed(&probes) { INTERVAL } else { INTERVAL_WHILE_FAILING };
            snapshot.send_modify(|snapshot| snapshot.probes = Some(probes));
            if tokio::time::timeout(pause, plans.changed()).await.is_ok() {
                break;
            }
        }
    }
}

async fn round(cluster: &Client, ours: &Client, plan: &ProbePlan) -> Probes {
    let started = Timestamp::now();
    let (issuer, gateway, api_servers, replicas) = tokio::join!(
        async { fetch(ours.get(format!("{}/readyz", plan.issuer))).await.map(drop) },
        well_known(ours, plan),
        join_all(plan.api_servers.iter().map(|server| prove(cluster, &server.url, plan))),
        join_all(plan.replicas.iter().map(|replica| replica_status(ours, &replica.url))),
    );
    Probes { plan: plan.clone(), started, issuer, gateway, api_servers, replicas }
}

fn all_passed(probes: &Probes) -> bool {
    let is_current = |status: &ReplicaStatus| status.waiting_for.is_empty() && status.bundle == probes.plan.bundle;
    probes.issuer.is_ok()
        && probes.gateway.is_ok()
        && probes.api_servers.iter().all(|proof| matches!(proof, Proof::Authenticated { .. }))
        && probes.replicas.iter().all(|status| status.as_ref().is_ok_and(is_current))
}

/// Errors are worded the same from one round to the next, so that status is not rewritten while a fault lasts.
async fn send(request: RequestBuilder) -> Result<(StatusCode, Value), String> {
    let response = request.send().await.map_err(|error| {
        let root = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        if error.is_timeout() {
            "no answer in time".to_owned()
        } else {
            root.map(ToString::to_string).unwrap_or_default()
        }
    })?;
    let status = response.status();
    let body = outbound::read_body(response, MAX_ANSWER_BYTES, drop).await.map_err(|error| explain(&error))?;
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}

async fn fetch(request: RequestBuilder) -> Result<Value, String> {
    let (status, body) = send(request).await?;
    if status.is_success() { Ok(body) } else { Err(format!("it answers {status}")) }
}

async fn well_known(client: &Client, plan: &ProbePlan) -> Result<(), String> {
    let served = fetch(client.get(format!("{}{METADATA_PATH}", plan.gateway))).await?;
    (served == oauth_metadata(&plan.issuer)).then_some(()).ok_or_else(|| "it serves another document".to_owned())
}

async fn replica_status(client: &Client, url: &str) -> Result<ReplicaStatus, String> {
    serde_json::from_value(fetch(client.get(format!("{url}{STATUS_PATH}"))).await?)
        .map_err(|_| "it is not a replica".to_owned())
}

async fn prove(client: &Client, url: &str, plan: &ProbePlan) -> Proof {
    match send(client.get(format!("{url}/readyz"))).await {
        Err(error) => Proof::Down(error),
        Ok((status, _)) if status.is_server_error() => Proof::Down("it is not ready".to_owned()),
        Ok(_) => match try_canary(client, url, plan).await {
            Ok(enforces_scopes) => Proof::Authenticated { enforces_scopes },
            Err(error) => Proof::NotAuthenticated(error),
        },
    }
}

/// Whether the API server enforces scopes. One ClusterRole lets everyone make both reviews, and the canary's scope
/// covers only the first. So a refusal of the second shows that the scope webhook is asked, and asked before RBAC.
async fn try_canary(client: &Client, url: &str, plan: &ProbePlan) -> Result<bool, String> {
    let sealed = Sealer::new(plan.sealing_key.expose())
        .and_then(|sealer| sealer.seal(Purpose::Canary, &(), Timestamp::now().as_second() + CANARY_SECONDS));
    let canary = format!("{CANARY_PREFIX}{}", sealed.map_err(|error| explain(&error))?);
    let post = |path: &str, body: Value| client.post(format!("{url}/apis/{path}")).bearer_auth(&canary).json(&body);

    let review = fetch(post("authentication.k8s.io/v1/selfsubjectreviews", json!({}))).await?;
    if review.pointer("/status/userInfo/username").and_then(Value::as_str) != Some(CANARY_USER) {
        return Err("it takes the token for someone else".to_owned());
    }
    let question = json!({"spec": {"nonResourceAttributes": {"verb": "get", "path": "/version"}}});
    let (status, answer) = send(post("authorization.k8s.io/v1/selfsubjectaccessreviews", question)).await?;
    let is_our_refusal = answer.get("message").and_then(Value::as_str).is_some_and(|text| text.contains(SCOPE_REFUSAL));
    match status {
        StatusCode::FORBIDDEN if is_our_refusal => Ok(true),
        StatusCode::CREATED => Ok(false),
        other => Err(format!("it answers {other} to the scope check")),
    }
}
