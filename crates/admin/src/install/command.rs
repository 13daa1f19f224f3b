//! `portcullis install`.

use super::manifests::{self, Prerequisites};
use super::options::InstallOptions;
use super::{next_steps, policies, preflight};
use crate::htpasswd::HtpasswdFile;
use crate::last_good::LastGood;
use crate::objects;
use anyhow::{Result, ensure};
use kube::ResourceExt;
use portcullis_api::installation::Attachment;
use portcullis_api::kinds;
use portcullis_api::well_known::{CLUSTER, OPERATOR_NAMESPACE};
use portcullis_client::terminal::{Output, note, say};
use serde_json::{Value, json};
use std::time::Duration;

const ROOT_CA_CONFIG_MAP: &str = "kube-root-ca.crt";
const ROOT_CA_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn install(options: InstallOptions) -> Result<()> {
    let htpasswd = options.htpasswd.as_deref().map(HtpasswdFile::read).transpose()?;
    if options.dry_run {
        return print_manifests(&options, htpasswd.as_ref());
    }
    let client = preflight::connect_as_cluster_admin(&options.cluster).await?;
    let last_good = LastGood::read(&client).await?;
    let mut spec_json = last_good.installation(&client).await?.unwrap_or_else(|| json!({}));
    options.apply_to(&mut spec_json);
    let spec = options.validate(&spec_json)?;
    preflight::check_cluster(&client, &spec).await?;
    if let Some(htpasswd) = &htpasswd {
        htpasswd.check(&client, &last_good).await?;
    }

    note("Writing CRDs and access rules");
    Prerequisites::new(&spec)?.apply(&client, &last_good).await?;
    if let Some(htpasswd) = &htpasswd {
        htpasswd.install(&client, &last_good).await?;
    }
    objects::create_if_missing(&client, &manifests::installation(&spec_json)).await?;
    // The flags are applied to the object as it is by now, so that an edit made meanwhile is kept.
    let apply_flags = |object: &mut Value| {
        if let Some(fields) = object.as_object_mut() {
            options.apply_to(fields.entry("spec").or_insert(json!({})));
        }
    };
    objects::edit(&client, kinds::PORTCULLIS, CLUSTER, apply_flags).await?;
    if !spec.cluster_version {
        delete_our_cluster_version_crd(&client).await?;
    }

    let workload = spec.deployment.clone().unwrap_or_default();
    note(format!("Starting the operator from {}", workload.image));
    await_root_ca(&client).await;
    objects::apply(&client, &manifests::operator(&workload, spec.attachment)?).await?;
    if spec.workload().is_none() {
        note("warning: Portcullis/cluster lists replicas that you run yourself, so the operator starts none");
    }
    say(match options.output {
        Output::Text => next_steps::text(&spec),
        Output::Json => next_steps::json(&spec).to_string(),
    });
    Ok(())
}

/// This asks no cluster. So the manifests set only what the flags say, and hold no object that an admin may have filled.
fn print_manifests(options: &InstallOptions, htpasswd: Option<&HtpasswdFile>) -> Result<()> {
    let mut spec_json = json!({});
    options.apply_to(&mut spec_json);
    let spec = options.validate(&spec_json)?;
    let mut items = Prerequisites::new(&spec)?.into_objects();
    if let Some(htpasswd) = htpasswd {
        ensure!(
            spec.attachment != Attachment::OpenShift,
            "--dry-run cannot add --htpasswd to OpenShift's own OAuth/cluster"
        );
        items.extend(manifests::first_accounts(&htpasswd.bytes)?);
        note("These accounts are used only by a cluster that has no OAuth/cluster yet.");
    }
    let mut installation = manifests::installation(&spec_json);
    installation.annotations_mut().insert(policies::PRINTED_ANNOTATION.to_owned(), "true".to_owned());
    items.push(installation);
    items.push(manifests::operator(&spec.deployment.clone().unwrap_or_default(), spec.attachment)?);

    // Each item passes through a JSON value, which sorts its keys.
    match options.output {
        Output::Text => {
            let mut yaml = String::new();
            for item in &items {
                yaml += &format!("---\n{}", serde_saphyr::to_string(&json!(item))?);
            }
            say(yaml.trim_end());
        }
        Output::Json => say(format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": items}))),
    }
    note(next_steps::text(&spec));
    Ok(())
}

/// The operator no longer updates `ClusterVersion/version`, and a stale status must not stay.
async fn delete_our_cluster_version_crd(client: &kube::Client) -> Result<()> {
    let name = kinds::CLUSTER_VERSION.resource();
    if objects::get(client, kinds::CRD, "", &name).await?.is_some_and(|crd| objects::is_ours(&crd)) {
        objects::delete(client, kinds::CRD, "", &name).await?;
    }
    Ok(())
}

/// Every pod mounts this ConfigMap, which the controller manager creates a moment after the namespace.
async fn await_root_ca(client: &kube::Client) {
    let appears = async {
        while let Ok(None) = objects::get(client, kinds::CONFIG_MAP, OPERATOR_NAMESPACE, ROOT_CA_CONFIG_MAP).await {
            tokio::time::sleep(objects::RETRY_PAUSE).await;
        }
    };
    if tokio::time::timeout(ROOT_CA_TIMEOUT, appears).await.is_err() {
        note("warning: the controller manager does not seem to run, and no pod starts without it");
    }
}
