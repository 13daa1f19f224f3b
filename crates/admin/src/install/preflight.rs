//! Refuses, before anything is written, what could only be half done.

use crate::cluster::ClusterOptions;
use crate::objects::{self, REQUEST_DEADLINE};
use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::api::DynamicObject;
use portcullis_api::installation::{Attachment, Origin, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::well_known::{
    API_GROUPS, API_SERVICE, BUILT_IN_OPERATOR, CLUSTER, OPERATOR_NAMESPACE, SCOPES_EXTRA,
};
use serde_json::json;

/// For `--authorization-config` at `v1`.
const OLDEST_FOR_WEBHOOK: u32 = 32;
/// For a pod's `sleep` hook.
const OLDEST: u32 = 30;

/// A client with every right: granting the operator its own takes that.
pub(super) async fn connect(options: &ClusterOptions) -> Result<kube::Client> {
    let config = crate::cluster::load(options).await?;
    let unreachable = format!("cannot use the cluster at {}", config.cluster_url);
    let client = kube::Client::try_from(config)?;
    let question = json!({"spec": {"resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}});
    let (api, question) =
        (kube::Api::<SelfSubjectAccessReview>::all(client.clone()), serde_json::from_value(question)?);
    let answer = tokio::time::timeout(REQUEST_DEADLINE, api.create(&Default::default(), &question)).await;
    let answer = match answer.context(unreachable.clone())? {
        Err(kube::Error::Api(status)) => bail!("{unreachable}: {}", status.message),
        other => other.context(unreachable)?,
    };
    ensure!(
        answer.status.is_some_and(|status| status.allowed),
        "this takes a cluster-admin, and the kubeconfig's user is not one"
    );
    Ok(client)
}

pub(super) async fn check(client: &kube::Client, spec: &PortcullisSpec) -> Result<()> {
    let is_openshift = spec.attachment == Attachment::OpenShift;
    let version = objects::persist("read the cluster's version", async || client.apiserver_version().await).await?;
    let oldest = if spec.attachment == Attachment::Webhook { OLDEST_FOR_WEBHOOK } else { OLDEST };
    ensure!(
        version.minor.trim_end_matches('+').parse().ok().is_none_or(|minor: u32| minor >= oldest),
        "the cluster runs Kubernetes {}, and this needs 1.{oldest} or later",
        version.git_version
    );
    let built_in = objects::get(client, kinds::DEPLOYMENT, OPERATOR_NAMESPACE, BUILT_IN_OPERATOR).await?;
    if let Some(refusal) = built_in.and_then(|found| portcullis_operator::built_in_operator_refusal(&found.data)) {
        bail!(refusal);
    }
    let registration = async |group: &str| objects::get(client, kinds::API_SERVICE, "", &format!("v1.{group}")).await;
    if is_openshift {
        ensure!(
            registration(kinds::ROUTE.group).await?.is_some(),
            "--attach openshift needs Routes, and this cluster has none"
        );
        return Ok(());
    }
    for group in API_GROUPS {
        let is_taken = registration(group)
            .await?
            .is_some_and(|found| portcullis_client::json::text(&found.data, "/spec/service/name") != API_SERVICE);
        ensure!(!is_taken, "another server serves {group} here; on OpenShift, use --attach openshift");
    }
    if spec.cluster_version {
        let definition = objects::get(client, kinds::CRD, "", &kinds::CLUSTER_VERSION.resource()).await?;
        ensure!(
            definition.as_ref().is_none_or(objects::is_ours),
            "--cluster-version: the cluster has a ClusterVersion CRD that is not ours"
        );
    }
    Ok(())
}

/// `uninstall` would cut off its own connection halfway.
pub(super) async fn check_independence(client: &kube::Client, options: &ClusterOptions) -> Result<()> {
    let api = kube::Api::<SelfSubjectReview>::all(client.clone());
    let review =
        objects::persist("ask who you are", async || api.create(&Default::default(), &Default::default()).await)
            .await?;
    let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
    let installation = objects::get(client, kinds::PORTCULLIS, "", CLUSTER).await?;
    let has_gateway =
        |found: &DynamicObject| portcullis_client::json::text(&found.data, "/spec/attachment") != "openshift";
    let gateway = installation
        .filter(has_gateway)
        .and_then(|found| Origin::parse(portcullis_client::json::text(&found.data, "/status/gateway")));
    let server = Origin::parse(&crate::cluster::load(options).await?.cluster_url.to_string());
    ensure!(
        !user.extra.unwrap_or_default().contains_key(SCOPES_EXTRA) && (gateway.is_none() || gateway != server),
        "this kubeconfig works only while Portcullis does; use one with a client certificate for kube-apiserver's own address"
    );
    Ok(())
}
