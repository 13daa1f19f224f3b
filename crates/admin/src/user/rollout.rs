//! Waits for a change to reach the replicas, and works out how the new person logs in.
//!
//! `wait` asks for a cluster with nothing amiss. This asks less, so that another provider's fault holds nobody up.

use crate::objects::{self, REQUEST_DEADLINE};
use crate::{published, wait};
use anyhow::{Context, Result, bail};
use portcullis_api::Secret;
use portcullis_api::config::section;
use portcullis_api::installation::{Attachment, PortcullisStatus};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::names::shell_word;
use portcullis_api::provider::ProviderSettings;
use portcullis_api::status::OperatorStatus;
use portcullis_api::well_known::CLUSTER;
use portcullis_client::terminal::note;
use portcullis_pki::trust_on_first_use::Candidate;
use portcullis_providers::htpasswd::PasswordFile;
use serde_json::Value;
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A running operator renews its lease four times in this while.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const QUIET_FOR: Duration = Duration::from_secs(3);
/// From before a bundle is published until every replica runs it, one of these is not False.
const ROLLOUT_CONDITIONS: [&str; 2] = ["OAuthConfigDegraded", "OAuthServerDeploymentDegraded"];

/// Null if there is no such object.
async fn read(client: &kube::Client, kind: ApiKind, namespace: &str, name: &str) -> Result<Value> {
    let api = objects::api(client, kind, namespace);
    let answer = tokio::time::timeout(REQUEST_DEADLINE, api.get(name)).await;
    Ok(objects::or_absent(answer.context("the API server does not answer")?)?.map(|object| object.data).into())
}

/// The provider's password file as the operator last published it.
pub(super) async fn file_in_force(client: &kube::Client, provider: &str) -> Result<Option<Secret>> {
    let providers = published::bundle(client).await?.map(|bundle| bundle.providers).unwrap_or_default();
    Ok(providers.into_iter().find(|held| held.name == provider).and_then(|held| match held.settings {
        ProviderSettings::Htpasswd { file } => Some(file),
        ProviderSettings::External(_) => None,
    }))
}

async fn installation(client: &kube::Client) -> Option<PortcullisStatus> {
    let object = read(client, kinds::PORTCULLIS, "", CLUSTER).await.ok().filter(|object| !object.is_null())?;
    section(&object, "status").ok()
}

enum Progress {
    InForce,
    Waiting(String),
    Stuck(String),
}

async fn progress(client: &kube::Client, provider: &str, shows: &impl Fn(&PasswordFile) -> bool) -> Result<Progress> {
    // Whatever could pass has been retried already.
    let file = match file_in_force(client, provider).await {
        Ok(file) => file,
        Err(error) => return Ok(Progress::Stuck(portcullis_pki::explain(error.as_ref()))),
    };
    let is_published = file.is_some_and(|file| shows(&PasswordFile::parse(file.expose().as_bytes())));
    // Read second, so that it is about that bundle or a later one.
    let status: OperatorStatus = section(&read(client, kinds::OPERATOR, "", CLUSTER).await?, "status")?;
    let rollout = status.conditions.iter().filter(|condition| ROLLOUT_CONDITIONS.contains(&condition.r#type.as_str()));
    let Some(awaited) = rollout.clone().find(|condition| condition.status != "False") else {
        return Ok(if is_published && rollout.count() == ROLLOUT_CONDITIONS.len() {
            Progress::InForce
        } else {
            Progress::Waiting("the operator has not published the change; `portcullis doctor` may say why".to_owned())
        });
    };
    let cause = awaited.message.lines().next().unwrap_or(&awaited.reason).to_owned();
    let is_stuck = awaited.reason == "Unmanaged" || (is_published && awaited.is_true());
    Ok(if is_stuck { Progress::Stuck(cause) } else { Progress::Waiting(cause) })
}

/// Returns once every replica has a file for `provider` that `shows` the change. The error says why not.
pub(super) async fn await_replicas(
    client: &kube::Client,
    provider: &str,
    shows: impl Fn(&PasswordFile) -> bool,
    timeout: Duration,
) -> Result<()> {
    let started = Instant::now();
    // Just after `install`, the operator is still to start and the gateway has no address.
    if installation(client).await.is_some_and(|status| status.proven_at.is_none()) {
        wait::converge(client, timeout, |cause| note(format!("... {cause}"))).await.map_err(anyhow::Error::msg)?;
    }
    let (mut heard, mut shown) = ((None, Instant::now()), String::new());
    loop {
        let cause = match progress(client, provider, &shows).await {
            Ok(Progress::InForce) => return Ok(()),
            Ok(Progress::Waiting(cause)) => cause,
            Ok(Progress::Stuck(cause)) => bail!(cause),
            Err(error) => match error.downcast_ref() {
                Some(kube::Error::Api(status)) if status.code == 403 => bail!("{}", status.message),
                _ => portcullis_pki::explain(error.as_ref()),
            },
        };
        match tokio::time::timeout(REQUEST_DEADLINE, wait::heartbeat(client)).await {
            Ok(Ok(heartbeat)) if heartbeat != heard.0 => heard = (heartbeat, Instant::now()),
            Ok(Ok(_)) if heard.1.elapsed() > LONGEST_SILENCE => bail!("the operator is not running"),
            _ => {}
        }
        if started.elapsed() >= timeout {
            bail!(cause);
        }
        if started.elapsed() > QUIET_FOR && cause != shown {
            note(format!("... {cause}"));
            shown = cause;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// The command to send to the owner of `account`; `None` while the cluster has no address for it.
pub(super) async fn login_line(client: &kube::Client, account: &str, provider: Option<&str>) -> Option<String> {
    let status = installation(client).await.filter(|status| !status.gateway.is_empty())?;
    let mut authority = status.certificate_authority;
    // Status leaves it out where the admin runs the replicas.
    if authority.is_empty()
        && let Ok(Some(bundle)) = published::bundle(client).await
        && bundle.public_certificate.is_none()
        && bundle.installation.attachment != Attachment::OpenShift
    {
        authority = bundle.authority;
    }
    let flag = |name: &str, value: &str| {
        format!(" --{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shell_word(value))
    };
    let mut line = format!("portcullis login {}{}", shell_word(&status.gateway), flag("user", account));
    line.extend(provider.map(|provider| flag("provider", provider)));
    line.extend(Candidate::all_in(&authority).iter().map(|held| flag("ca-fingerprint", &held.fingerprint.to_string())));
    Some(line)
}
