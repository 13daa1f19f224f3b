//! Waits for a change to reach the replicas, and works out how a new person logs in.
//!
//! This asks for less than `portcullis wait` does, so that a fault in another provider holds nobody up.

use crate::objects::{self, REQUEST_TIMEOUT};
use crate::{published, status, wait};
use anyhow::{Context, Result, bail};
use portcullis_api::Secret;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::section;
use portcullis_api::installation::{Attachment, PortcullisStatus};
use portcullis_api::kinds;
use portcullis_api::names::{shell_flag, shell_word};
use portcullis_api::well_known::CLUSTER;
use portcullis_client::terminal::note;
use portcullis_clock::Clock;
use portcullis_pki::explain;
use portcullis_pki::trust_on_first_use::Candidate;
use portcullis_providers::htpasswd::PasswordFile;
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A running operator renews its Lease four times in this period.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
/// A wait that is shorter than this prints nothing.
const QUIET_PERIOD: Duration = Duration::from_secs(3);
/// From before a bundle is published until every replica runs it, one of these conditions is not False.
const ROLLOUT_CONDITIONS: [&str; 2] = ["OAuthConfigDegraded", "OAuthServerDeploymentDegraded"];

/// Returns the provider's password file as the operator last published it.
pub(super) async fn file_in_force(client: &kube::Client, provider: &str) -> Result<Option<Secret>> {
    Ok(published::bundle(client).await?.and_then(|bundle| published::password_file(&bundle, provider).cloned()))
}

/// Just after `install`, the operator has yet to start and the gateway has no address.
pub(super) async fn await_first_start(client: &kube::Client, timeout: Duration, clock: &Clock) -> Result<()> {
    if installation_status(client).await.is_some_and(|status| status.proven_at.is_none()) {
        wait::converge(client, timeout, clock, show_cause).await.map_err(anyhow::Error::msg)?;
    }
    Ok(())
}

fn show_cause(cause: &str) {
    note(format!("... {cause}"));
}

/// Returns once every replica has a file for `provider` that `has_change`. An error says why that has not happened.
pub(super) async fn await_replicas(
    client: &kube::Client,
    provider: &str,
    has_change: impl Fn(&PasswordFile) -> bool,
    timeout: Duration,
    clock: &Clock,
) -> Result<()> {
    let has_file = |bundle: &Bundle| {
        let file = published::password_file(bundle, provider);
        file.is_some_and(|file| has_change(&PasswordFile::parse(file.expose().as_bytes())))
    };
    await_bundle(client, has_file, timeout, clock).await
}

/// Returns once every replica has a bundle that `has_change`. An error says why that has not happened.
pub(crate) async fn await_bundle(
    client: &kube::Client,
    has_change: impl Fn(&Bundle) -> bool,
    timeout: Duration,
    clock: &Clock,
) -> Result<()> {
    let started = Instant::now();
    await_first_start(client, timeout, clock).await?;
    let mut last_heartbeat = None;
    let mut last_heartbeat_seen = Instant::now();
    let mut last_shown = String::new();
    loop {
        let cause = match poll(client, &has_change).await {
            Ok(Rollout::InForce) => return Ok(()),
            Ok(Rollout::Waiting(cause)) => cause,
            Ok(Rollout::Stuck(cause)) => bail!(cause),
            Err(error) => match error.downcast_ref() {
                Some(kube::Error::Api(status)) if status.code == 403 => bail!("{}", status.message),
                _ => explain(error.as_ref()),
            },
        };
        if let Ok(Ok(heartbeat)) = tokio::time::timeout(REQUEST_TIMEOUT, wait::heartbeat(client)).await {
            if heartbeat != last_heartbeat {
                last_heartbeat = heartbeat;
                last_heartbeat_seen = Instant::now();
            } else if last_heartbeat_seen.elapsed() > HEARTBEAT_TIMEOUT {
                bail!("the operator is not running");
            }
        }
        if started.elapsed() >= timeout {
            bail!(cause);
        }
        if started.elapsed() > QUIET_PERIOD && cause != last_shown {
            show_cause(&cause);
            last_shown = cause;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

enum Rollout {
    InForce,
    Waiting(String),
    Stuck(String),
}

async fn poll(client: &kube::Client, has_change: &impl Fn(&Bundle) -> bool) -> Result<Rollout> {
    let is_published = match published::bundle(client).await {
        Ok(bundle) => bundle.as_ref().is_some_and(has_change),
        // An error that could pass has been retried already.
        Err(error) => return Ok(Rollout::Stuck(explain(error.as_ref()))),
    };
    // The status is read second, so that it is about that bundle or a later one.
    let parts = tokio::time::timeout(REQUEST_TIMEOUT, status::parts(client)).await;
    let mut conditions = parts.context("the API server does not answer")??;
    conditions.retain(|condition| ROLLOUT_CONDITIONS.contains(&condition.r#type.as_str()));
    if let Some(pending) = conditions.iter().find(|condition| condition.status != "False") {
        let cause = pending.message.lines().next().unwrap_or(&pending.reason).to_owned();
        let is_stuck = pending.reason == "Unmanaged" || (is_published && pending.is_true());
        return Ok(if is_stuck { Rollout::Stuck(cause) } else { Rollout::Waiting(cause) });
    }
    if is_published && conditions.len() == ROLLOUT_CONDITIONS.len() {
        return Ok(Rollout::InForce);
    }
    Ok(Rollout::Waiting("the operator has not published the change; `portcullis doctor` may say why".to_owned()))
}

async fn installation_status(client: &kube::Client) -> Option<PortcullisStatus> {
    let response =
        tokio::time::timeout(REQUEST_TIMEOUT, objects::api(client, kinds::PORTCULLIS, "").get(CLUSTER)).await;
    section(&response.ok()?.ok()?.data, "status").ok()
}

/// Returns the command to send to the owner of `account`, or `None` while the cluster has no address for logins.
pub(super) async fn login_command(client: &kube::Client, account: &str, provider: Option<&str>) -> Option<String> {
    let status = installation_status(client).await.filter(|status| !status.gateway.is_empty())?;
    let mut authority = status.certificate_authority;
    // The status has no authority if the admin runs the replicas.
    if authority.is_empty()
        && let Ok(Some(bundle)) = published::bundle(client).await
        && bundle.public_certificate.is_none()
        && bundle.installation.attachment != Attachment::OpenShift
    {
        authority = bundle.authority;
    }
    let mut words = vec!["portcullis login".to_owned(), shell_word(&status.gateway), shell_flag("user", account)];
    if let Some(provider) = provider {
        words.push(shell_flag("provider", provider));
    }
    for certificate in Candidate::all_in(&authority) {
        words.push(shell_flag("ca-fingerprint", &certificate.fingerprint.to_string()));
    }
    Some(words.join(" "))
}
