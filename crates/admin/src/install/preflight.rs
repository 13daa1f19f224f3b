//! Checks that are made before anything is written, so that a command does not stop halfway.

use super::options::in_terms_of_flags;
use crate::cluster::{self, ClusterOptions};
use crate::objects::{self, REQUEST_TIMEOUT};
use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apimachinery::pkg::version::Info;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::api::{Api, ListParams, PostParams};
use portcullis_api::installation::{Attachment, LOAD_BALANCER_PORTS, Origin, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::platform::{Platform, port_conflict};
use portcullis_api::well_known::{
    API_GROUPS, API_SERVICE, BUILT_IN_OPERATOR, CLUSTER, CONTROL_PLANE_LABEL, OPERATOR_NAMESPACE, SCOPES_EXTRA, SERVER,
    SERVER_NAMESPACE,
};
use portcullis_client::json::text;
use serde_json::json;

/// Kubernetes 1.32 is the first to take `--authorization-config` at `v1`.
const MIN_MINOR_VERSION_FOR_WEBHOOK: u32 = 32;
/// Kubernetes 1.30 is the first in which a pod can have a `sleep` hook.
const MIN_MINOR_VERSION: u32 = 30;

/// Only a cluster-admin can grant the operator its rights.
pub(super) async fn connect_as_cluster_admin(options: &ClusterOptions) -> Result<kube::Client> {
    let config = cluster::load(options).await?;
    let cannot_use = format!("cannot use the cluster at {}", config.cluster_url);
    let client = portcullis_store::connect(config)?;
    let any = || Some("*".to_owned());
    let everything = ResourceAttributes { verb: any(), group: any(), resource: any(), ..Default::default() };
    let review = SelfSubjectAccessReview {
        spec: SelfSubjectAccessReviewSpec { resource_attributes: Some(everything), non_resource_attributes: None },
        ..Default::default()
    };
    let api = Api::<SelfSubjectAccessReview>::all(client.clone());
    let response = tokio::time::timeout(REQUEST_TIMEOUT, api.create(&PostParams::default(), &review)).await;
    let review = match response.context(cannot_use.clone())? {
        Err(kube::Error::Api(status)) => bail!("{cannot_use}: {}", status.message),
        other => other.context(cannot_use)?,
    };
    ensure!(
        review.status.is_some_and(|status| status.allowed),
        "this takes a cluster-admin, and the kubeconfig's user is not one"
    );
    Ok(client)
}

/// What an install must know of its cluster.
pub(super) struct ClusterFacts {
    version: Info,
    pub platform: Platform,
    pub has_control_plane_nodes: bool,
}

/// The platform is recognised, unless the admin has named it.
pub(super) async fn describe_cluster(client: &kube::Client, named: Option<Platform>) -> Result<ClusterFacts> {
    let version = objects::retry("read the cluster's version", async || client.apiserver_version().await).await?;
    let first_node = async |labels: &str| {
        let nodes = objects::api(client, kinds::NODE, "");
        let list =
            objects::retry("list Nodes", async || nodes.list(&ListParams::default().labels(labels).limit(1)).await);
        anyhow::Ok(list.await?.items.pop())
    };
    let control_plane_node = first_node(CONTROL_PLANE_LABEL).await?;
    let has_control_plane_nodes = control_plane_node.is_some();
    let recognised = match Platform::of_version(&version.git_version) {
        Platform::Other if has_control_plane_nodes => Platform::of_node(&json!(control_plane_node)),
        Platform::Other => Platform::of_node(&json!(first_node("").await?)),
        platform => platform,
    };
    // Vendors also ship their builds for clusters that an admin runs, and those have control-plane Nodes.
    let recognised = if recognised.is_managed() && has_control_plane_nodes { Platform::Other } else { recognised };
    Ok(ClusterFacts { version, platform: named.unwrap_or(recognised), has_control_plane_nodes })
}

pub(super) async fn check_cluster(client: &kube::Client, spec: &PortcullisSpec, cluster: &ClusterFacts) -> Result<()> {
    check_version(&cluster.version, spec.attachment)?;
    ensure!(
        !cluster.platform.is_managed() || spec.attachment != Attachment::Webhook,
        "the webhook attachment needs kube-apiserver flags that this cluster's vendor sets; use --attach impersonate"
    );
    if cluster.has_control_plane_nodes {
        check_ports(client, spec, cluster.platform).await?;
    }
    if let Some(deployment) = objects::get(client, kinds::DEPLOYMENT, OPERATOR_NAMESPACE, BUILT_IN_OPERATOR).await?
        && let Some(refusal) = portcullis_operator::built_in_operator_refusal(&deployment.data)
    {
        bail!(refusal);
    }
    if spec.attachment == Attachment::OpenShift {
        let has_routes = api_service(client, kinds::ROUTE.group).await?.is_some();
        ensure!(has_routes, "--attach openshift needs Routes, and this cluster has none");
        return Ok(());
    }
    for group in API_GROUPS {
        let Some(existing) = api_service(client, group).await? else { continue };
        let service = existing.spec.and_then(|spec| spec.service?.name);
        ensure!(
            service.as_deref() == Some(API_SERVICE),
            "another server serves {group} here; on OpenShift, use --attach openshift"
        );
    }
    if spec.cluster_version {
        let crd = objects::get(client, kinds::CRD, "", &kinds::CLUSTER_VERSION.resource()).await?;
        ensure!(
            crd.as_ref().is_none_or(objects::is_ours),
            "--cluster-version: the cluster has a ClusterVersion CRD that is not ours"
        );
    }
    Ok(())
}

async fn check_ports(client: &kube::Client, spec: &PortcullisSpec, platform: Platform) -> Result<()> {
    let slice: Option<EndpointSlice> = objects::get_namespaced(client, "default", "kubernetes").await?;
    let Some(api_port) = slice.and_then(|slice| slice.ports?.first()?.port?.try_into().ok()) else { return Ok(()) };
    let service = objects::get(client, kinds::SERVICE, SERVER_NAMESPACE, SERVER).await?.map(|service| service.data);
    if let Some(fault) = port_conflict(platform, spec, spec.ports(LOAD_BALANCER_PORTS), api_port, service.as_ref()) {
        bail!(in_terms_of_flags(fault));
    }
    Ok(())
}

fn check_version(version: &Info, attachment: Attachment) -> Result<()> {
    let required = if attachment == Attachment::Webhook { MIN_MINOR_VERSION_FOR_WEBHOOK } else { MIN_MINOR_VERSION };
    // Managed clusters report minor versions such as `32+`.
    if let Ok(minor) = version.minor.trim_end_matches('+').parse::<u32>()
        && minor < required
    {
        let on_openshift = if attachment == Attachment::OpenShift { ", which is OpenShift 4.17 or later" } else { "" };
        bail!(
            "the cluster runs Kubernetes {}, and this needs 1.{required} or later{on_openshift}",
            version.git_version
        );
    }
    Ok(())
}

async fn api_service(client: &kube::Client, group: &str) -> Result<Option<APIService>> {
    objects::get_cluster_scoped(client, &format!("v1.{group}")).await
}

/// Fails if the kubeconfig uses one of our tokens or our gateway, because `uninstall` would then cut itself off halfway.
pub(super) async fn require_independent_kubeconfig(client: &kube::Client, options: &ClusterOptions) -> Result<()> {
    let extra = cluster::caller(client).await?.extra.unwrap_or_default();
    let uses_our_token = extra.contains_key(SCOPES_EXTRA);

    let gateway = gateway_origin(client).await?;
    let server = Origin::parse(&cluster::load(options).await?.cluster_url.to_string());
    let uses_our_gateway = gateway.is_some() && gateway == server;
    ensure!(
        !uses_our_token && !uses_our_gateway,
        "this kubeconfig works only while Portcullis does; use one with a client certificate for kube-apiserver's own address"
    );
    Ok(())
}

async fn gateway_origin(client: &kube::Client) -> Result<Option<Origin>> {
    let Some(installation) = objects::get(client, kinds::PORTCULLIS, "", CLUSTER).await? else { return Ok(None) };
    // On OpenShift there is no gateway, and people log in at kube-apiserver's own address.
    if text(&installation.data, "/spec/attachment") == "openshift" {
        return Ok(None);
    }
    Ok(Origin::parse(text(&installation.data, "/status/gateway")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_attachment_refuses_the_versions_before_its_first() {
        let check = |minor: &str, attachment| {
            let version = Info { minor: minor.to_owned(), git_version: format!("v1.{minor}"), ..Info::default() };
            check_version(&version, attachment).map_err(|error| error.to_string())
        };
        assert!(check("29", Attachment::OpenShift).unwrap_err().ends_with("OpenShift 4.17 or later"));
        assert!(check("29+", Attachment::Impersonate).unwrap_err().ends_with("needs 1.30 or later"));
        assert!(check("31", Attachment::Webhook).unwrap_err().ends_with("needs 1.32 or later"));
        for (minor, attachment) in
            [("30", Attachment::OpenShift), ("30+", Attachment::Impersonate), ("32", Attachment::Webhook)]
        {
            assert_eq!(check(minor, attachment), Ok(()));
        }
    }
}
