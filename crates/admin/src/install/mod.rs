//! `portcullis install` and `portcullis uninstall`.

pub mod last_good;
pub mod manifests;
mod next_steps;
mod options;
mod policies;
mod preflight;
mod uninstall;

pub use options::InstallOptions;
pub use uninstall::{UninstallOptions, uninstall};

use crate::{htpasswd, objects};
use anyhow::{Context, Result, anyhow, ensure};
use last_good::LastGood;
use manifests::Foundation;
use portcullis_api::installation::{Attachment, Exposure, PortcullisSpec, Workload};
use portcullis_api::kinds;
use portcullis_api::well_known::{CLUSTER, OPERATOR_NAMESPACE, VERSION};
use portcullis_client::terminal::Output;
use portcullis_client::terminal::{note, say};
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
    let last_good = LastGood::read(&client).await?;
    let earlier = last_good.installation(&client).await?.unwrap_or_else(|| json!({}));
    let written = with_flags(earlier, &options);
    let (spec, workload) = checked(&written, &options)?;
    preflight::check(&client, &spec).await?;
    if let Some(passwords) = &passwords {
        passwords.check(&client, &last_good).await?;
    }

    note("Writing CRDs and access rules");
    Foundation::new(&spec)?.lay(&client, &last_good).await?;
    if let Some(passwords) = &passwords {
        passwords.install(&client, &last_good).await?;
    }
    objects::create(&client, &manifests::installation(&written)).await?;
    // From the object as it is by now, so that an edit made meanwhile stays.
    objects::edit(&client, kinds::PORTCULLIS, CLUSTER, |object| {
        if let Some(spec) = object.as_object_mut().map(|fields| fields.entry("spec").or_insert(json!({}))) {
            *spec = with_flags(spec.take(), &options);
        }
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

/// `spec` with the flags that were given, and with an image. The rest stays, so an upgrade needs only `--image`.
fn with_flags(mut spec: Value, options: &InstallOptions) -> Value {
    let attachment = options.attach.map(|attachment| match attachment {
        options::ClusterAttachment::Webhook => Attachment::Webhook,
        options::ClusterAttachment::Impersonate => Attachment::Impersonate,
        options::ClusterAttachment::Openshift => Attachment::OpenShift,
    });
    let exposure = options.expose.map(|exposure| match exposure {
        options::Exposure::LoadBalancer => Exposure::LoadBalancer,
        options::Exposure::NodePort => Exposure::NodePort,
        options::Exposure::Ingress => Exposure::Ingress,
    });
    // In a merge patch, null removes a field. An empty flag asks for that.
    let or_removal = |text: &String| json!(Some(text).filter(|text| !text.is_empty()));
    let certificate = |name: &String| if name.is_empty() { Value::Null } else { json!({"name": name}) };
    let has_image = spec.pointer("/deployment/image").is_some();
    let image = options.image.clone().or_else(|| (!has_image).then(|| format!("{DEFAULT_REPOSITORY}:{VERSION}")));
    let patches = [
        attachment.map(|attachment| json!({"attachment": attachment})),
        image.map(|image| json!({"deployment": {"image": image}})),
        options.replicas.map(|count| json!({"deployment": {"replicas": count}})),
        exposure.map(|exposure| json!({"deployment": {"exposure": exposure}})),
        options.ingress_class.as_ref().map(|name| json!({"deployment": {"ingressClassName": or_removal(name)}})),
        options.issuer.as_ref().map(|url| json!({"issuer": or_removal(url)})),
        options.gateway.as_ref().map(|url| json!({"gateway": or_removal(url)})),
        options.gateway_forwards_all_requests.map(|forwards| json!({"gatewayForwardsAllRequests": forwards})),
        options.cluster_version.map(|keeps| json!({"clusterVersion": keeps})),
        options.certificate.as_ref().map(|name| json!({"servingCertificate": certificate(name)})),
        (!options.api_servers.is_empty()).then(|| json!({"apiServers": options.api_servers})),
    ];
    patches.iter().flatten().for_each(|patch| json_patch::merge(&mut spec, patch));
    spec
}

fn checked(written: &Value, options: &InstallOptions) -> Result<(PortcullisSpec, Workload)> {
    let spec: PortcullisSpec = serde_json::from_value(written.clone()).context("Portcullis/cluster is invalid")?;
    ensure!(
        spec.attachment != Attachment::OpenShift || (options.expose.is_none() && options.ingress_class.is_none()),
        "--expose and --ingress-class are not for OpenShift, where a Route leads to the issuer"
    );
    spec.clone().checked().map_err(|fault| anyhow!(in_terms_of_flags(fault)))?;
    let workload = spec.deployment.clone().unwrap_or_default();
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

/// Asks no cluster, so it sets only what the flags say, and holds nothing that an admin would have filled.
fn print(options: &InstallOptions, passwords: Option<&htpasswd::PasswordList>) -> Result<()> {
    let written = with_flags(json!({}), options);
    let (spec, workload) = checked(&written, options)?;
    let mut items = Foundation::new(&spec)?.into_objects();
    if let Some(passwords) = passwords {
        ensure!(
            spec.attachment != Attachment::OpenShift,
            "--dry-run cannot add --htpasswd to OpenShift's own OAuth/cluster"
        );
        items.extend(manifests::first_accounts(&passwords.saved)?);
        note("These accounts are used only by a cluster that has no OAuth/cluster yet.");
    }
    let mut installation = manifests::installation(&written);
    json_patch::merge(&mut installation, &json!({"metadata": {"annotations": {policies::PRINTED: "true"}}}));
    items.extend([installation, manifests::operator(&workload, spec.attachment)]);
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
