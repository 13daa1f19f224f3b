//! `portcullis install` and `portcullis uninstall`.

pub mod manifests;
mod next_steps;
mod preflight;
mod uninstall;

pub use uninstall::uninstall;

use crate::cli::{self, InstallOptions, Output};
use crate::{htpasswd, note, objects, say};
use anyhow::{Context, Result, anyhow};
use manifests::Foundation;
use portcullis_api::config::{NameReference, section};
use portcullis_api::installation::{Attachment, Exposure, PortcullisSpec, Workload};
use portcullis_api::kinds;
use portcullis_api::well_known::{CLUSTER, OPERATOR_NAMESPACE, VERSION};
use serde_json::{Value, json};
use std::time::Duration;

/// No registry serves this name, so nobody else's image can come to run under it.
pub const DEFAULT_REPOSITORY: &str = "localhost/portcullis";
const ROOT_CA_PATIENCE: Duration = Duration::from_secs(10);

pub async fn install(options: InstallOptions) -> Result<()> {
    let passwords = options.htpasswd.as_deref().map(htpasswd::read).transpose()?;
    if options.dry_run {
        return print(&options, passwords.as_ref());
    }
    let client = preflight::connect(&options.cluster).await?;
    let existing = objects::get(&client, kinds::PORTCULLIS, "", CLUSTER).await?;
    let earlier =
        existing.map(|object| section(&object.data, "spec")).transpose().context("Portcullis/cluster is invalid")?;
    let (spec, workload) = settings(&options, earlier.unwrap_or_default())?;
    preflight::check(&client, &spec).await?;
    if let Some(passwords) = &passwords {
        preflight::check_passwords(&client, passwords).await?;
    }

    note("Writing CRDs and access rules");
    Foundation::new(&spec)?.lay(&client).await?;
    if let Some(passwords) = &passwords {
        passwords.install(&client).await?;
    }
    objects::create(&client, &manifests::installation(&spec)).await?;
    objects::edit(&client, kinds::PORTCULLIS, CLUSTER, |object| {
        json_patch::merge(object, &json!({"spec": null}));
        json_patch::merge(object, &json!({"spec": spec}));
    })
    .await?;
    // Nobody would keep its status true.
    let version_kind = kinds::CLUSTER_VERSION.resource();
    if !spec.cluster_version
        && objects::get(&client, kinds::CRD, "", &version_kind).await?.is_some_and(|crd| objects::is_ours(&crd))
    {
        objects::delete(&client, kinds::CRD, "", &version_kind).await?;
    }
    note(format!("Starting the operator from {}", workload.image));
    await_root_ca(&client).await;
    objects::apply(&client, &manifests::operator(&workload, spec.attachment)).await?;
    if spec.workload().is_none() {
        note("warning: Portcullis/cluster lists replicas that you run yourself, so the operator starts none");
    }
    say(match options.output {
        Output::Text => next_steps::text(&spec),
        Output::Json => next_steps::json(&spec).to_string(),
    });
    Ok(())
}

/// `spec` with the flags that were given. The others keep their values, so an upgrade needs only `--image`.
fn settings(options: &InstallOptions, mut spec: PortcullisSpec) -> Result<(PortcullisSpec, Workload)> {
    fn set<T>(field: &mut T, value: Option<T>) {
        if let Some(value) = value {
            *field = value;
        }
    }
    let new = || Workload { image: format!("{DEFAULT_REPOSITORY}:{VERSION}"), ..Workload::default() };
    let mut workload = spec.deployment.take().unwrap_or_else(new);
    set(&mut workload.image, options.image.clone());
    set(&mut workload.replicas, options.replicas);
    set(&mut workload.ingress_class_name, options.ingress_class.clone());
    set(
        &mut workload.exposure,
        options.expose.map(|exposure| match exposure {
            cli::Exposure::LoadBalancer => Exposure::LoadBalancer,
            cli::Exposure::NodePort => Exposure::NodePort,
            cli::Exposure::Ingress => Exposure::Ingress,
        }),
    );
    set(
        &mut spec.attachment,
        options.attach.map(|attachment| match attachment {
            cli::ClusterAttachment::Webhook => Attachment::Webhook,
            cli::ClusterAttachment::Impersonate => Attachment::Impersonate,
            cli::ClusterAttachment::Openshift => Attachment::OpenShift,
        }),
    );
    set(&mut spec.issuer, options.issuer.clone());
    set(&mut spec.gateway, options.gateway.clone());
    set(&mut spec.cluster_version, options.cluster_version);
    set(
        &mut spec.serving_certificate,
        options.certificate.clone().map(|name| (!name.is_empty()).then_some(NameReference { name })),
    );
    set(&mut spec.api_servers, Some(options.api_servers.clone()).filter(|servers| !servers.is_empty()));
    anyhow::ensure!(
        spec.attachment != Attachment::OpenShift || (options.expose.is_none() && options.ingress_class.is_none()),
        "--expose and --ingress-class are not for OpenShift, where a Route leads to the issuer"
    );
    spec.deployment = Some(workload.clone());
    spec.clone().checked().map_err(|fault| anyhow!(in_terms_of_flags(fault)))?;
    Ok((spec, workload))
}

fn in_terms_of_flags(fault: String) -> String {
    [
        ("spec.issuer", "--issuer"),
        ("spec.gateway", "--gateway"),
        ("spec.deployment.image", "--image"),
        ("spec.deployment.replicas", "--replicas"),
        ("spec.servingCertificate.name", "--certificate"),
        ("spec.servingCertificate", "--certificate"),
        ("spec.clusterVersion", "--cluster-version"),
        ("spec.apiServers", "--api-server"),
    ]
    .into_iter()
    .fold(fault, |fault, (field, flag)| fault.replace(field, flag))
}

/// Asks no cluster, so it shows a first install.
fn print(options: &InstallOptions, passwords: Option<&htpasswd::PasswordList>) -> Result<()> {
    let (spec, workload) = settings(options, PortcullisSpec::default())?;
    let mut items = Foundation::new(&spec)?.into_objects();
    if let Some(passwords) = passwords {
        let oauth = items.iter_mut().find(|item| item["kind"] == kinds::OAUTH.kind);
        htpasswd::add_provider(oauth.context("--dry-run cannot add --htpasswd to OpenShift's own OAuth/cluster")?);
        items.push(passwords.secret());
    }
    items.extend([manifests::installation(&spec), manifests::operator(&workload, spec.attachment)]);
    let document = |item: &Value| serde_saphyr::to_string(item).map(|yaml| format!("---\n{yaml}"));
    say(match options.output {
        Output::Text => items.iter().map(document).collect::<Result<String, _>>()?.trim_end().to_owned(),
        Output::Json => format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": items})),
    });
    note(next_steps::text(&spec));
    Ok(())
}

/// Every pod mounts this, and a controller makes it a moment after the namespace. Without that controller, no pod
/// would start either.
async fn await_root_ca(client: &kube::Client) {
    let appears = async {
        while matches!(objects::get(client, kinds::CONFIG_MAP, OPERATOR_NAMESPACE, "kube-root-ca.crt").await, Ok(None))
        {
            tokio::time::sleep(objects::RETRY_PAUSE).await;
        }
    };
    if tokio::time::timeout(ROOT_CA_PATIENCE, appears).await.is_err() {
        note("warning: the controller manager does not seem to run, and no pod starts without it");
    }
}
