//! The DNS and Ingress operators' kubeconfigs: kept by the operator, or issued once for a provider.

mod plan;

pub(super) use plan::Slot;

use super::changes::Change;
use super::inbox::Inbox;
use super::remote::Remote;
use jiff::Timestamp;
use plan::{Authorities, Draft, Fault, LIFETIME, Survey, Verdict};
use portcullis_api::hosted::{CLIENT_CA, ControlPlane, DISABLE_PKI, KUBECONFIGS_CONDITION, Names, ROOT_CA, SIGNER_CA};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::meta::Condition;
use portcullis_operator::Error;
use portcullis_operator::guest::{other_owner, other_owner_for_provider};
use serde_json::{Value, json};
use std::time::Duration;

/// Only the passing of time needs this. Every change wakes the loop.
const REST: Duration = Duration::from_secs(600);
const RETRY_PAUSE: Duration = Duration::from_secs(3);
const INTERRUPTED: &str = "Interrupted";

fn interrupted(message: String) -> Fault {
    Fault { reason: INTERRUPTED, message }
}

struct Seen {
    authorities: Authorities,
    secrets: Vec<(Slot, Option<Value>)>,
}

async fn observe(remote: &Remote, control_plane: &ControlPlane, names: Option<Names>) -> Result<Seen, Fault> {
    let namespace = &control_plane.namespace;
    let names = control_plane.endpoint().and_then(|_| names.map_or_else(|| control_plane.kubeconfig_names(), Ok));
    let names = names.map_err(|message| Fault { reason: "AnnotationInvalid", message })?;
    let read = async |kind: ApiKind, name: String| {
        let found = remote.get(&format!("{}/{name}", kind.path(namespace))).await;
        found
            .map_err(|error| interrupted(format!("{} {namespace}/{name} cannot be read: {}", kind.kind, error.message)))
    };
    let mut secrets = Vec::new();
    for slot in Slot::all(names) {
        secrets.push((slot, read(kinds::SECRET, slot.name()).await?));
    }
    let authorities = Authorities {
        root: read(kinds::SECRET, ROOT_CA.to_owned()).await?,
        root_config_map: read(kinds::CONFIG_MAP, ROOT_CA.to_owned()).await?,
        signer: read(kinds::SECRET, SIGNER_CA.to_owned()).await?,
        client_config_map: read(kinds::CONFIG_MAP, CLIENT_CA.to_owned()).await?,
    };
    Ok(Seen { authorities, secrets })
}

/// Conditional on the version that was read.
async fn write(
    remote: &Remote,
    control_plane: &ControlPlane,
    slot: Slot,
    secret: Option<&Value>,
    draft: &Draft,
) -> Result<(), Fault> {
    let (namespace, name) = (&control_plane.namespace, slot.name());
    let failed = |why: String| interrupted(format!("Secret {namespace}/{name} cannot be written: {why}"));
    let client = draft.kept.clone().map_or_else(|| draft.signer.issue_to(&slot.user(), LIFETIME, Timestamp::now()), Ok);
    let new = || json!({"metadata": {"name": name, "ownerReferences": [control_plane.owner_reference()]}});
    let mut secret = secret.map_or_else(new, Value::clone);
    json_patch::merge(&mut secret, &draft.fields(control_plane, &client.map_err(|error| failed(error.to_string()))?));
    let stored = remote.put(&kinds::SECRET.path(namespace), &secret).await.map_err(|error| failed(error.message))?;
    stored.ok_or_else(|| failed("someone else has just written it".to_owned()))?;
    tracing::info!(namespace, name, "a kubeconfig was written");
    Ok(())
}

pub(super) async fn maintain(remote: &Remote, mut inbox: Inbox) {
    loop {
        let control_plane = inbox.control_plane.clone();
        let faults = pass(remote, &control_plane).await.unwrap_or_else(|fault| vec![fault]);
        let condition = condition(&control_plane, &faults).with_transition_time(&inbox.reported, Timestamp::now());
        let is_reported = inbox.report(remote, vec![condition]).await;
        let is_done = is_reported && faults.iter().all(|fault| fault.reason != INTERRUPTED);
        let matters = |change: &Change| match change {
            Change::Any => true,
            Change::One { name, .. } => {
                [ROOT_CA, SIGNER_CA, CLIENT_CA].contains(&name.as_str())
                    || Slot::all(Names::Both).any(|slot| slot.name() == *name)
            }
        };
        inbox.wait(if is_done { REST } else { RETRY_PAUSE }, matters).await;
    }
}

async fn pass(remote: &Remote, control_plane: &ControlPlane) -> Result<Vec<Fault>, Fault> {
    let Seen { authorities, secrets } = observe(remote, control_plane, None).await?;
    let (survey, mut faults) = (Survey { control_plane, authorities: &authorities, now: Timestamp::now() }, Vec::new());
    for (slot, secret) in &secrets {
        let (slot, secret) = (*slot, secret.as_ref());
        let fault = match control_plane.provider_owns_pki {
            true => survey.judge(slot, secret).err(),
            false => match survey.plan(slot, secret, secret.and_then(other_owner)) {
                Verdict::Sound => None,
                Verdict::Faulty(fault) => Some(fault),
                Verdict::Write(draft) => {
                    confirm_orders(remote, control_plane).await?;
                    write(remote, control_plane, slot, secret, &draft).await.err()
                }
            },
        };
        faults.extend(fault.filter(|fault| !faults.contains(fault)));
    }
    Ok(faults)
}

/// The watch may lag. The Secret was read before this, and its write is conditional: so whatever a provider writes after
/// setting the annotation either makes our write fail, or comes after it.
async fn confirm_orders(remote: &Remote, control_plane: &ControlPlane) -> Result<(), Fault> {
    let present = remote.get(&control_plane.path()).await;
    let present =
        present.map_err(|error| interrupted(format!("the HostedControlPlane cannot be read: {}", error.message)))?;
    let is_unchanged = present.is_some_and(|object| ControlPlane::of(&object) == *control_plane);
    is_unchanged.then_some(()).ok_or_else(|| interrupted("the HostedControlPlane has just changed".to_owned()))
}

fn condition(control_plane: &ControlPlane, faults: &[Fault]) -> Condition {
    let mut lines: Vec<_> = faults.iter().map(|fault| fault.message.clone()).collect();
    lines.extend(
        control_plane.provider_owns_pki.then(|| format!("The provider owns the PKI, by annotation {DISABLE_PKI}")),
    );
    let (status, reason) = match faults.first() {
        Some(fault) => (if fault.reason == INTERRUPTED { "Unknown" } else { "False" }, fault.reason),
        None if control_plane.provider_owns_pki => ("True", "ProviderOwned"),
        None => return portcullis_health::condition(KUBECONFIGS_CONDITION, true, None),
    };
    Condition::new(KUBECONFIGS_CONDITION, status, reason, lines.join("\n"))
}

pub struct Issuance {
    pub namespace: String,
    pub names: Option<Names>,
    pub dry_run: bool,
}

#[derive(serde::Serialize)]
pub struct Issued {
    pub secret: String,
    /// `issued`, `updated`, `unchanged` or `refused`.
    pub outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

/// Acts for the provider, and so writes under the annotation too.
pub async fn issue_kubeconfigs(cluster: kube::Config, issuance: &Issuance) -> Result<Vec<Issued>, Error> {
    let remote = Remote::new(kube::Client::try_from(cluster)?);
    let (control_plane, _) = &remote.control_plane_in(&issuance.namespace).await.map_err(Error::Refused)?;
    let seen = observe(&remote, control_plane, issuance.names).await.map_err(|fault| Error::Refused(fault.message))?;
    let (survey, mut results) =
        (Survey { control_plane, authorities: &seen.authorities, now: Timestamp::now() }, Vec::new());
    for (slot, secret) in &seen.secrets {
        let (slot, secret) = (*slot, secret.as_ref());
        let outcome =
            match survey.plan(slot, secret, secret.and_then(|it| other_owner_for_provider(it, Some(control_plane)))) {
                Verdict::Sound => Ok("unchanged"),
                Verdict::Faulty(fault) => Err(fault),
                Verdict::Write(draft) => {
                    let written = if issuance.dry_run {
                        Ok(())
                    } else {
                        write(&remote, control_plane, slot, secret, &draft).await
                    };
                    written.map(|()| if draft.kept.is_some() { "updated" } else { "issued" })
                }
            };
        let (outcome, why) = outcome.map_or_else(|fault| ("refused", Some(fault.message)), |outcome| (outcome, None));
        results.push(Issued { secret: slot.name(), outcome, why });
    }
    Ok(results)
}
