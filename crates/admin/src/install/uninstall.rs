//! Removes what `install` and the operator made, in an order that leaves the cluster whole if it is interrupted.

use super::{node_steps, preflight};
use crate::cluster::ClusterOptions;
use crate::last_good::LastGood;
use crate::objects::{self, is_ours, none_if_not_found, retry};
use crate::transfer::HandBack;
use anyhow::{Result, bail, ensure};
use clap::Args;
use kube::api::{DynamicObject, ListParams, Patch, ResourceExt};
use portcullis_api::bundle::POINTER;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::well_known::{self as known, CLUSTER, OPERATOR, OPERATOR_NAMESPACE};
use portcullis_client::json::text;
use portcullis_client::terminal::{Output, note, say};
use serde_json::{Value, json};
use std::time::Duration;

/// These are deleted in this order. The operator loses its rights first, so that it creates nothing again. APIServices
/// go before their server, because one that does not answer keeps every namespace from being deleted.
const LABELLED_KINDS: [ApiKind; 20] = [
    kinds::CLUSTER_ROLE_BINDING,
    kinds::ROLE_BINDING,
    kinds::API_SERVICE,
    kinds::DEPLOYMENT,
    kinds::DISRUPTION_BUDGET,
    kinds::ROUTE,
    kinds::INGRESS,
    kinds::TRAEFIK_ROUTE,
    kinds::SERVICE,
    kinds::NETWORK_POLICY,
    kinds::CONFIG_MAP,
    kinds::SECRET,
    kinds::SERVICE_ACCOUNT,
    kinds::ROLE,
    kinds::CLUSTER_ROLE,
    kinds::CLUSTER_OPERATOR,
    kinds::FLOW_SCHEMA,
    kinds::ADMISSION_POLICY_BINDING,
    kinds::ADMISSION_POLICY,
    kinds::ADMISSION_WEBHOOK,
];
/// An object with our label in any other namespace is a copy that somebody else made.
const NAMESPACES: [&str; 6] = [
    known::CONFIG_NAMESPACE,
    known::SERVER_NAMESPACE,
    OPERATOR_NAMESPACE,
    known::MANAGED_NAMESPACE,
    "default",
    "kube-system",
];
/// Only `--purge` deletes these. Clients trust the certificate authority and hold sealed refresh tokens, and a rotation
/// may have yet to drop the old key. A later takeover must know that the records which stay have been handed back.
const PURGED_OBJECTS: [(ApiKind, &str); 4] = [
    (kinds::SECRET, known::CA_SECRET),
    (kinds::SECRET, known::SEALING_SECRET),
    (kinds::SECRET, known::ROTATION_SECRET),
    (kinds::CONFIG_MAP, known::TAKEOVER),
];
/// Only `--purge` deletes the CRDs of these kinds, because they hold users and the admin's configuration.
const PURGED_KINDS: [ApiKind; 3] = [kinds::RECORD, kinds::OAUTH, kinds::AUTHENTICATION];
/// The fields of `Portcullis/cluster` that say where and how Portcullis runs. Any other is a login setting, and stays.
const DEPLOYMENT_FIELDS: [&str; 10] = [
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
/// A write that the operator had begun can arrive after a round of deletions, so rounds repeat until nothing is left.
const ROUND_PAUSE: Duration = Duration::from_secs(1);
const MAX_ROUNDS: usize = 10;

#[derive(Args)]
pub struct UninstallOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// Also delete users, tokens, provider settings, the certificate authority and the namespaces that `install` made
    #[arg(long)]
    pub purge: bool,
    /// On OpenShift, go on although the built-in server lets in the people who are disabled here
    #[arg(long)]
    pub admit_disabled: bool,
    /// List what would be deleted
    #[arg(long)]
    pub dry_run: bool,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: Output,
}

#[derive(PartialEq)]
struct ObjectRef {
    kind: ApiKind,
    namespace: String,
    name: String,
}

pub async fn uninstall(options: UninstallOptions) -> Result<()> {
    let client = preflight::connect_as_cluster_admin(&options.cluster).await?;
    if !options.dry_run {
        preflight::require_independent_kubeconfig(&client, &options.cluster).await?;
    }
    let hand_back = HandBack::prepare(&client, &options.cluster).await?;
    if let Some(hand_back) = hand_back.as_ref().filter(|_| !options.dry_run && !options.admit_disabled) {
        hand_back.require_nobody_suspended().await?;
    }
    let mut keeps_installation = false;
    if !options.purge {
        let last_good = LastGood::read(&client).await?;
        if !options.dry_run {
            // The bundle is about to be deleted, and it may hold the only copy of some settings.
            last_good.restore_settings(&client).await?;
            crate::transfer::restore_lost(&client).await?;
        }
        keeps_installation = last_good.installation(&client).await?.is_some_and(|spec| has_login_settings(&spec));
    }
    if options.dry_run {
        if let Some(hand_back) = &hand_back {
            note("Users, groups, clients and tokens would first be handed back to the built-in server.");
            hand_back.describe_losses().await?.iter().for_each(|loss| note(format!("note: {loss}")));
        }
        report(&options, &find_deletable(&client, options.purge, keeps_installation).await?);
        return Ok(());
    }
    let mut removed = Vec::new();
    if let Some(hand_back) = hand_back {
        removed = delete_bindings(&client).await?;
        let is_complete = hand_back.run().await?;
        ensure!(
            is_complete || !options.purge,
            "the built-in server has refused objects that --purge would delete; \
             save them with `portcullis export`, and run this again"
        );
    }
    removed.extend(delete_all(&client, options.purge, keeps_installation).await?);
    if !options.purge {
        clear_pointer(&client).await?;
    }
    if keeps_installation {
        clear_deployment_fields(&client).await?;
    }
    report(&options, &removed);
    Ok(())
}

fn has_login_settings(spec: &Value) -> bool {
    spec.as_object().is_some_and(|fields| fields.keys().any(|field| !DEPLOYMENT_FIELDS.contains(&field.as_str())))
}

/// Without their rights, the operator and the replicas change nothing more.
async fn delete_bindings(client: &kube::Client) -> Result<Vec<ObjectRef>> {
    let mut bindings = find_deletable(client, false, true).await?;
    bindings.retain(|object| [kinds::CLUSTER_ROLE_BINDING, kinds::ROLE_BINDING].contains(&object.kind));
    for binding in &bindings {
        objects::delete(client, binding.kind, &binding.namespace, &binding.name).await?;
    }
    Ok(bindings)
}

async fn delete_all(client: &kube::Client, purge: bool, keeps_installation: bool) -> Result<Vec<ObjectRef>> {
    let mut removed = Vec::new();
    let mut rounds = 0;
    loop {
        let found = find_deletable(client, purge, keeps_installation).await?;
        if found.is_empty() {
            return Ok(removed);
        }
        if rounds == MAX_ROUNDS {
            bail!(
                "objects keep coming back; stop any Portcullis operator that runs outside the cluster, and try again"
            );
        }
        for object in found {
            remove_references_to(client, &object).await?;
            objects::delete(client, object.kind, &object.namespace, &object.name).await?;
            if !removed.contains(&object) {
                removed.push(object);
            }
        }
        rounds += 1;
        tokio::time::sleep(ROUND_PAUSE).await;
    }
}

/// The pointer stays, but the bundle that it named has been deleted.
async fn clear_pointer(client: &kube::Client) -> Result<()> {
    let api = objects::api(client, kinds::CONFIG_MAP, known::SERVER_NAMESPACE);
    let patch = Patch::Merge(json!({"data": null}));
    let attempt = async || none_if_not_found(api.patch(POINTER, &Default::default(), &patch).await);
    retry(&format!("write ConfigMap {POINTER}"), attempt).await?;
    Ok(())
}

/// `Portcullis/cluster` itself stays, so that however Portcullis is installed again, no provider runs without its options.
async fn clear_deployment_fields(client: &kube::Client) -> Result<()> {
    let nulls: Value = DEPLOYMENT_FIELDS.into_iter().map(|field| (field, Value::Null)).collect();
    let patch = json!({"spec": nulls});
    objects::edit(client, kinds::PORTCULLIS, CLUSTER, |object| json_patch::merge(object, &patch)).await?;
    patch_status(client, kinds::PORTCULLIS, Value::Null).await
}

async fn list(client: &kube::Client, kind: ApiKind, label_selector: &str) -> Result<Vec<DynamicObject>> {
    let api = objects::api(client, kind, "");
    let params = ListParams::default().labels(label_selector);
    let found = retry(&format!("list {}", kind.plural), async || none_if_not_found(api.list(&params).await)).await?;
    Ok(found.map(|list| list.items).unwrap_or_default())
}

/// Returns what is left to delete, in the order in which to delete it.
async fn find_deletable(client: &kube::Client, purge: bool, keeps_installation: bool) -> Result<Vec<ObjectRef>> {
    let mut found = Vec::new();
    let mut add = |kind: ApiKind, object: &DynamicObject| {
        if object.metadata.deletion_timestamp.is_none() {
            let object = ObjectRef { kind, namespace: object.namespace().unwrap_or_default(), name: object.name_any() };
            if !found.contains(&object) {
                found.push(object);
            }
        }
    };

    let mut labelled_kinds = LABELLED_KINDS.to_vec();
    if purge {
        labelled_kinds.push(kinds::NAMESPACE);
    }
    let our_label = format!("{}={}", known::OWNER_LABEL, known::OWNER);
    for kind in labelled_kinds {
        for object in list(client, kind, &our_label).await? {
            let is_a_copy = object.namespace().is_some_and(|namespace| !NAMESPACES.contains(&namespace.as_str()));
            let is_kept = !purge && PURGED_OBJECTS.contains(&(kind, object.name_any().as_str()));
            if !is_a_copy && !is_kept {
                add(kind, &object);
            }
        }
    }
    if let Some(lease) = objects::get(client, kinds::LEASE, OPERATOR_NAMESPACE, OPERATOR).await? {
        add(kinds::LEASE, &lease);
    }
    // While users are stored, the bundle's pointer keeps out release 0.1.0, which would ignore factors and suspensions.
    if purge && let Some(pointer) = objects::get(client, kinds::CONFIG_MAP, known::SERVER_NAMESPACE, POINTER).await? {
        add(kinds::CONFIG_MAP, &pointer);
    }

    // A status that no operator updates must not stay.
    let mut has_foreign_cluster_operators = false;
    for cluster_operator in list(client, kinds::CLUSTER_OPERATOR, "").await? {
        if cluster_operator.name_any() != known::CLUSTER_OPERATOR {
            has_foreign_cluster_operators |= !is_ours(&cluster_operator);
        } else if has_our_status(&cluster_operator) {
            add(kinds::CLUSTER_OPERATOR, &cluster_operator);
        }
    }

    let mut custom_kinds = vec![kinds::OPERATOR, kinds::CLUSTER_VERSION];
    if !keeps_installation {
        custom_kinds.push(kinds::PORTCULLIS);
    }
    if !has_foreign_cluster_operators {
        custom_kinds.push(kinds::CLUSTER_OPERATOR);
    }
    if purge {
        custom_kinds.extend(PURGED_KINDS);
    }
    for kind in custom_kinds {
        if let Some(crd) = objects::get(client, kinds::CRD, "", &kind.resource()).await?.filter(is_ours) {
            add(kinds::CRD, &crd);
        }
    }
    Ok(found)
}

fn has_our_status(cluster_operator: &DynamicObject) -> bool {
    let related = cluster_operator.data.pointer("/status/relatedObjects").and_then(Value::as_array);
    related.is_some_and(|related| related.iter().any(|object| object["group"] == kinds::PORTCULLIS.group))
}

/// OpenShift's operators must not be left referring to an object that is about to be deleted.
async fn remove_references_to(client: &kube::Client, object: &ObjectRef) -> Result<()> {
    match (object.kind, object.name.as_str()) {
        (kinds::SECRET, known::OPENSHIFT_WEBHOOK_SECRET) => {
            let remove_webhook = |authentication: &mut Value| {
                if text(authentication, "/spec/webhookTokenAuthenticator/kubeConfig/name") == object.name {
                    json_patch::merge(authentication, &json!({"spec": {"webhookTokenAuthenticator": null}}));
                }
            };
            objects::edit(client, kinds::AUTHENTICATION, CLUSTER, remove_webhook).await
        }
        (kinds::CONFIG_MAP, known::OPENSHIFT_OAUTH) => {
            patch_status(client, kinds::AUTHENTICATION, json!({"integratedOAuthMetadata": {"name": ""}})).await
        }
        // The built-in operator would go on reporting our conditions for ever.
        (kinds::CLUSTER_OPERATOR, _) => patch_status(client, kinds::OPERATOR, json!({"conditions": null})).await,
        _ => Ok(()),
    }
}

async fn patch_status(client: &kube::Client, kind: ApiKind, status: Value) -> Result<()> {
    let api = objects::api(client, kind, "");
    let patch = Patch::Merge(json!({"status": status}));
    let attempt = async || none_if_not_found(api.patch_status(CLUSTER, &Default::default(), &patch).await);
    retry(&format!("write {}", kind.resource()), attempt).await?;
    Ok(())
}

fn report(options: &UninstallOptions, removed: &[ObjectRef]) {
    if options.output == Output::Json {
        let mut rows = Vec::new();
        for ObjectRef { kind, namespace, name } in removed {
            rows.push(json!({"resource": kind.resource(), "namespace": namespace, "name": name}));
        }
        say(json!({"dryRun": options.dry_run, "removed": rows}).to_string());
        return;
    }
    let action = if options.dry_run { "would be deleted" } else { "deleted" };
    for ObjectRef { kind, namespace, name } in removed {
        let place = if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
        say(format!("{}/{name}{place} {action}", kind.resource()));
    }
    if removed.is_empty() {
        note("Nothing of Portcullis was left to remove.");
    }
    if !options.purge {
        note(
            "Users, tokens, providers and their options, the certificate authority and the sealing key stay. --purge deletes those too.",
        );
    }
    // Only an installation on OpenShift has a NetworkPolicy.
    if removed.iter().any(|object| object.kind == kinds::NETWORK_POLICY) {
        note(
            "Nobody can log in until the built-in operator runs again: take it out of the overrides of ClusterVersion/version.",
        );
    }
    if removed.iter().any(|object| object.name == known::WEBHOOK_SECRET) {
        let flags = node_steps::apiserver_flags().join("\n  ");
        note(format!("Restart each kube-apiserver with --authorization-mode as before, and without:\n\n  {flags}"));
    }
}
