//! The role bindings that `user add --role` creates, and those that `user remove` takes a person out of.

use crate::objects;
use anyhow::{Context, Result, anyhow, ensure};
use kube::api::{PostParams, ResourceExt};
use portcullis_api::{kinds, names};
use portcullis_store::bindings::Binding;
use serde_json::{Value, json};

/// Returns the binding to create, after a dry run has shown that it can be created. An empty `namespace` means the
/// whole cluster.
pub(super) async fn plan(
    client: &kube::Client,
    identity: &str,
    user: &str,
    role: &str,
    namespace: &str,
) -> Result<Binding> {
    names::path_segment(role).map_err(|rule| anyhow!("--role {rule}"))?;
    ensure!(
        objects::get(client, kinds::CLUSTER_ROLE, "", role).await?.is_some(),
        "--role: there is no ClusterRole {role}; the usual ones are view, edit, admin and cluster-admin"
    );
    ensure!(
        namespace.is_empty() || objects::get(client, kinds::NAMESPACE, "", namespace).await?.is_some(),
        "--namespace: there is no namespace {namespace}"
    );
    let binding = Binding::for_account(identity, user, role, namespace);
    create_or_join(client, &binding, &PostParams { dry_run: true, ..PostParams::default() }).await?;
    Ok(binding)
}

pub(super) async fn create(client: &kube::Client, binding: &Binding) -> Result<()> {
    create_or_join(client, binding, &PostParams::default()).await
}

async fn create_or_join(client: &kube::Client, binding: &Binding, params: &PostParams) -> Result<()> {
    let attempt = async || binding.create_or_join(client, params).await;
    let is_granted = objects::retry(&format!("grant {}", binding.role()), attempt).await?;
    ensure!(is_granted, "{} {} exists, and says something else; delete it first", binding.kind.kind, binding.name());
    Ok(())
}

/// Returns every binding that has `user` as a subject, whoever created it.
pub(super) async fn of_user(client: &kube::Client, user: &str) -> Result<Vec<Binding>> {
    let bindings = Binding::list(client, |binding| binding.users().any(|subject| subject == user)).await;
    bindings.with_context(|| format!("cannot list the role bindings of {user}"))
}

/// Returns the bindings that `user add` created for the account with this Identity.
pub(super) async fn created_for_account(client: &kube::Client, identity: &str) -> Result<Vec<Binding>> {
    objects::retry("list role bindings", async || Binding::created_for_account(client, identity).await).await
}

/// Takes `user` out of the binding, or with `None`, the User that it was created for.
pub(super) async fn remove_subject(client: &kube::Client, binding: &Binding, user: Option<&str>) -> Result<()> {
    let Some(user) = user.or(binding.original_user()) else { return Ok(()) };
    let attempt = async || binding.remove_user(client, user).await;
    objects::retry(&format!("take {user} out of {} {}", binding.kind.kind, binding.name()), attempt).await
}

pub(super) fn to_json(binding: &Binding) -> Value {
    let namespace = binding.object.namespace();
    json!({"kind": binding.kind.kind, "name": binding.name(), "namespace": namespace, "role": binding.role()})
}
