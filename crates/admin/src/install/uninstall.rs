//! Removes what `install` and the operator made, in an order that leaves the cluster whole if it is interrupted.

use super::last_good::LastGood;
use super::{next_steps, preflight};
use crate::cluster::ClusterOptions;
use crate::objects::{self, is_ours, or_absent, persist};
use anyhow::{Result, bail};
use clap::Args;
use kube::api::{DynamicObject, ListParams, Patch, ResourceExt};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::well_known::{self as known, CLUSTER, OPERATOR, OPERATOR_NAMESPACE};
use portcullis_client::terminal::Output;
use portcullis_client::terminal::{note, say};
use serde_json::{Value, json};
use std::time::Duration;

/// The operator loses its rights first, so that it makes nothing again. APIServices go before their server: one that
/// does not answer keeps every namespace from being deleted.
const LABELLED: [ApiKind; 17] = [
    kinds::CLUSTER_ROLE_BINDING,
    kinds::ROLE_BINDING,
    kinds::API_SERVICE,
    kinds::DEPLOYMENT,
    kinds::DISRUPTION_BUDGET,
    kinds::ROUTE,
    kinds::INGRESS,
    kinds::SERVICE,
    kinds::NETWORK_POLICY,
    kinds::CONFIG_MAP,
    kinds::SECRET,
    kinds::SERVICE_ACCOUNT,
    kinds::ROLE,
    kinds::CLUSTER_ROLE,
    kinds::CLUSTER_OPERATOR,
    kinds::ADMISSION_POLICY_BINDING,
    kinds::ADMISSION_POLICY,
];
const NAMESPACES: [&str; 6] = [
    known::CONFIG_NAMESPACE,
    known::SERVER_NAMESPACE,
    OPERATOR_NAMESPACE,
    known::MANAGED_NAMESPACE,
    "default",
    "kube-system",
];
/// These hold users and the admin's configuration.
const KEPT_KINDS: [ApiKind; 3] = [kinds::RECORD, kinds::OAUTH, kinds::AUTHENTICATION];
/// The fields of `Portcullis/cluster` that say where and how Portcullis runs. Any other is a login setting, and stays.
const PLACEMENT: [&str; 10] = [
    "attachment",
    "issuer",
    "gateway",
    "gatewayForwardsAllRequests",
    "apiServicePort",
    "apiServers",
    "replicas",
    "deployment",
    "servingCertificate",
    "clusterVersion",
];
/// A write that the operator had begun can land after a sweep.
const SWEEP_PAUSE: Duration = Duration::from_secs(1);
const MOST_SWEEPS: usize = 10;

#[derive(Args)]
pub struct UninstallOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// Also delete users, tokens, provider settings, the certificate authority and the namespaces that `install` made
    #[arg(long)]
    pub purge: bool,
    /// List what would be deleted
    #[arg(long)]
    pub dry_run: bool,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: Output,
}

#[derive(PartialEq)]
struct Doomed {
    kind: ApiKind,
    namespace: String,
    name: String,
}

impl Doomed {
    /// `None` if it is on its way out already.
    fn new(kind: ApiKind, object: &DynamicObject) -> Option<Self> {
        let doomed = Self { kind, namespace: object.namespace().unwrap_or_default(), name: object.name_any() };
        object.metadata.deletion_timestamp.is_none().then_some(doomed)
    }
}

pub async fn uninstall(options: UninstallOptions) -> Result<()> {
    let client = preflight::connect(&options.cluster).await?;
    if !options.dry_run {
        preflight::check_independence(&client, &options.cluster).await?;
    }
    let keeps_installation = !options.purge && save_settings(&client, options.dry_run).await?;
    let mut removed = Vec::new();
    for sweep in 0.. {
        let found = survey(&client, options.purge, keeps_installation).await?;
        if found.is_empty() || options.dry_run {
            removed.extend(found);
            break;
        }
        if sweep == MOST_SWEEPS {
            bail!(
                "objects keep coming back; stop any Portcullis operator that runs outside the cluster, and try again"
            );
        }
        for doomed in found {
            release(&client, &doomed).await?;
            objects::delete(&client, doomed.kind, &doomed.namespace, &doomed.name).await?;
            if !removed.contains(&doomed) {
                removed.push(doomed);
            }
        }
        tokio::time::sleep(SWEEP_PAUSE).await;
    }
    if keeps_installation && !options.dry_run {
        forget_placement(&client).await?;
    }
    report(&options, &removed);
    Ok(())
}

/// Restores what lives on only in the bundle, which is about to go. True if `Portcullis/cluster` has login settings.
async fn save_settings(client: &kube::Client, dry_run: bool) -> Result<bool> {
    let last_good = LastGood::read(client).await?;
    if !dry_run {
        last_good.restore_settings(client).await?;
        crate::transfer::restore_lost(client).await?;
    }
    let spec = last_good.installation(client).await?.unwrap_or_default();
    Ok(spec.as_object().into_iter().flatten().any(|(field, _)| !PLACEMENT.contains(&field.as_str())))
}

/// The object itself stays, so that however Portcullis comes back, no provider runs without its options.
async fn forget_placement(client: &kube::Client) -> Result<()> {
    let removals: Value = PLACEMENT.into_iter().map(|field| (field, Value::Null)).collect();
    objects::edit(client, kinds::PORTCULLIS, CLUSTER, |object| json_patch::merge(object, &json!({"spec": removals})))
        .await?;
    patch_status(client, kinds::PORTCULLIS, Value::Null).await
}

async fn list(client: &kube::Client, kind: ApiKind, labels: &str) -> Result<Vec<DynamicObject>> {
    let (api, params) = (objects::api(client, kind, ""), ListParams::default().labels(labels));
    let found = persist(&format!("list {}", kind.plural), async || or_absent(api.list(&params).await)).await?;
    Ok(found.map(|list| list.items).unwrap_or_default())
}

async fn survey(client: &kube::Client, purge: bool, keeps_installation: bool) -> Result<Vec<Doomed>> {
    let (mut found, label) = (Vec::new(), format!("{}={}", known::OWNER_LABEL, known::OWNER));
    for kind in LABELLED.into_iter().chain(purge.then_some(kinds::NAMESPACE)) {
        let labelled = list(client, kind, &label).await?;
        // A copy elsewhere has our label, and is somebody else's. Clients trust the authority and hold
        // sealed refresh tokens, so those two keys outlast us. So does a rotation, which has yet to drop the old key.
        let kept = [known::CA_SECRET, known::SEALING_SECRET, known::ROTATION_SECRET];
        let is_doomed = |object: &&DynamicObject| {
            object.namespace().is_none_or(|namespace| NAMESPACES.contains(&namespace.as_str()))
                && (purge || !kept.contains(&object.name_any().as_str()))
        };
        found.extend(labelled.iter().filter(is_doomed).filter_map(|object| Doomed::new(kind, object)));
    }
    let lease = objects::get(client, kinds::LEASE, OPERATOR_NAMESPACE, OPERATOR).await?;
    found.extend(lease.and_then(|lease| Doomed::new(kinds::LEASE, &lease)));

    // A status that nobody keeps true must not stay.
    let (status, others): (Vec<_>, Vec<_>) = list(client, kinds::CLUSTER_OPERATOR, "")
        .await?
        .into_iter()
        .partition(|object| object.name_any() == known::CLUSTER_OPERATOR);
    let was_written_by_us = |object: &&DynamicObject| {
        let mut related = object.data.pointer("/status/relatedObjects").and_then(Value::as_array).into_iter().flatten();
        related.any(|entry| entry["group"] == kinds::PORTCULLIS.group)
    };
    found.extend(
        status.iter().filter(was_written_by_us).filter_map(|object| Doomed::new(kinds::CLUSTER_OPERATOR, object)),
    );
    let definitions = [kinds::OPERATOR, kinds::CLUSTER_VERSION].into_iter();
    for kind in definitions
        .chain((!keeps_installation).then_some(kinds::PORTCULLIS))
        .chain(others.iter().all(is_ours).then_some(kinds::CLUSTER_OPERATOR))
        .chain(KEPT_KINDS.into_iter().filter(|_| purge))
    {
        let definition = objects::get(client, kinds::CRD, "", &kind.resource()).await?;
        found.extend(definition.filter(is_ours).and_then(|definition| Doomed::new(kinds::CRD, &definition)));
    }
    Ok(found)
}

/// OpenShift's operators must not be left referring to what is about to go.
async fn release(client: &kube::Client, doomed: &Doomed) -> Result<()> {
    let (kind, status) = match (doomed.kind, doomed.name.as_str()) {
        (kinds::SECRET, known::OPENSHIFT_WEBHOOK_SECRET) => {
            let forget = |config: &mut Value| {
                if portcullis_client::json::text(config, "/spec/webhookTokenAuthenticator/kubeConfig/name")
                    == doomed.name
                {
                    json_patch::merge(config, &json!({"spec": {"webhookTokenAuthenticator": null}}));
                }
            };
            return objects::edit(client, kinds::AUTHENTICATION, CLUSTER, forget).await;
        }
        (kinds::CONFIG_MAP, known::OPENSHIFT_OAUTH) => {
            (kinds::AUTHENTICATION, json!({"integratedOAuthMetadata": {"name": ""}}))
        }
        // The built-in operator would count our conditions for ever.
        (kinds::CLUSTER_OPERATOR, _) => (kinds::OPERATOR, json!({"conditions": null})),
        _ => return Ok(()),
    };
    patch_status(client, kind, status).await
}

async fn patch_status(client: &kube::Client, kind: ApiKind, status: Value) -> Result<()> {
    let (api, patch) = (objects::api(client, kind, ""), Patch::Merge(json!({"status": status})));
    let attempt = async || or_absent(api.patch_status(CLUSTER, &Default::default(), &patch).await).map(drop);
    persist(&format!("write {}", kind.resource()), attempt).await
}

fn report(options: &UninstallOptions, removed: &[Doomed]) {
    if options.output == Output::Json {
        let entry = |Doomed { kind, namespace, name }: &Doomed| json!({"resource": kind.resource(), "namespace": namespace, "name": name});
        return say(
            json!({"dryRun": options.dry_run, "removed": removed.iter().map(entry).collect::<Vec<_>>()}).to_string()
        );
    }
    for Doomed { kind, namespace, name } in removed {
        let place = if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
        say(format!(
            "{}/{name}{place} {}",
            kind.resource(),
            if options.dry_run { "would be deleted" } else { "deleted" }
        ));
    }
    if removed.is_empty() {
        note("Nothing of Portcullis was left to remove.");
    }
    if !options.purge {
        note(
            "Users, tokens, providers and their options, the certificate authority and the sealing key stay. --purge deletes those too.",
        );
    }
    if removed.iter().any(|doomed| doomed.kind == kinds::NETWORK_POLICY) {
        note(
            "Nobody can log in until the built-in operator runs again: take it out of the overrides of ClusterVersion/version.",
        );
    }
    if removed.iter().any(|doomed| doomed.name == known::WEBHOOK_SECRET) {
        let flags = next_steps::flags().join("\n  ");
        note(format!("Restart each kube-apiserver with --authorization-mode as before, and without:\n\n  {flags}"));
    }
}
