//! The role bindings that `user add --role` creates, and those that `user remove` takes a person out of.

use crate::objects;
use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding, RoleRef, Subject};
use kube::api::{DeleteParams, ListParams, PostParams, Preconditions, ResourceExt};
use portcullis_api::{Kind, kinds, names};
use portcullis_pki::token::sha256_hex;
use portcullis_store::bindings::{Binding, user_in};
use serde_json::{Value, json};

/// This label's value is a digest of the Identity's name, because a label could not hold the name itself.
const ACCOUNT_LABEL: &str = "portcullis.dev/account";
const ACCOUNT_DIGEST_LENGTH: usize = 40;
/// This annotation names the User that the binding was created for, because an admin may add other subjects to it.
const USER_ANNOTATION: &str = "portcullis.dev/user";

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
    let binding = new_binding(identity, user, role, namespace)?;
    create_or_join(client, &binding, &PostParams { dry_run: true, ..PostParams::default() }).await?;
    Ok(binding)
}

pub(super) async fn create(client: &kube::Client, binding: &Binding) -> Result<()> {
    create_or_join(client, binding, &PostParams::default()).await
}

fn new_binding(identity: &str, user: &str, role: &str, namespace: &str) -> Result<Binding> {
    let digest = account_digest(identity);
    let mut metadata = objects::metadata(namespace, &binding_name(user, role, &digest));
    metadata.labels = Some([(ACCOUNT_LABEL.to_owned(), digest)].into());
    metadata.annotations = Some([(USER_ANNOTATION.to_owned(), user.to_owned())].into());
    let rbac_group = kinds::CLUSTER_ROLE.group;
    let role_ref =
        RoleRef { api_group: rbac_group.to_owned(), kind: kinds::CLUSTER_ROLE.kind.to_owned(), name: role.to_owned() };
    let subjects = Some(vec![Subject {
        api_group: Some(rbac_group.to_owned()),
        kind: Kind::User.name().to_owned(),
        name: user.to_owned(),
        namespace: None,
    }]);
    if namespace.is_empty() {
        let object = objects::to_dynamic(&ClusterRoleBinding { metadata, role_ref, subjects })?;
        Ok(Binding { kind: kinds::CLUSTER_ROLE_BINDING, object })
    } else {
        let object = objects::to_dynamic(&RoleBinding { metadata, role_ref, subjects })?;
        Ok(Binding { kind: kinds::ROLE_BINDING, object })
    }
}

fn account_digest(identity: &str) -> String {
    sha256_hex(identity.as_bytes()).chars().take(ACCOUNT_DIGEST_LENGTH).collect()
}

/// The name is readable, and safe in a URL. The digest keeps apart accounts whose names come out alike.
fn binding_name(user: &str, role: &str, digest: &str) -> String {
    let sanitise = |text: &str| text.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    format!("portcullis-{:.60}-{:.60}-{digest:.8}", sanitise(user), sanitise(role))
}

/// An earlier account of the same name may have left this binding, with other subjects that an admin added. The user
/// is then added to it.
async fn create_or_join(client: &kube::Client, binding: &Binding, params: &PostParams) -> Result<()> {
    let api = objects::api(client, binding.kind, binding.namespace());
    let attempt = async || {
        match api.create(params, &binding.object).await {
            Ok(_) => return Ok(true),
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            Err(error) => return Err(error),
        }
        let mut existing = Binding { kind: binding.kind, object: api.get(binding.name()).await? };
        let has_same_role = existing.object.data.get("roleRef") == binding.object.data.get("roleRef");
        if !has_same_role || original_user(&existing).is_none() {
            return Ok(false);
        }
        let mut subjects: Vec<Value> = existing.subjects().cloned().collect();
        for subject in binding.subjects() {
            if !subjects.contains(subject) {
                subjects.push(subject.clone());
            }
        }
        set_subjects(&mut existing, &subjects);
        api.replace(binding.name(), params, &existing.object).await?;
        Ok(true)
    };
    let is_granted = objects::retry(&format!("grant {}", binding.role()), attempt).await?;
    ensure!(is_granted, "{} {} exists, and says something else; delete it first", binding.kind.kind, binding.name());
    Ok(())
}

fn set_subjects(binding: &mut Binding, subjects: &[Value]) {
    json_patch::merge(&mut binding.object.data, &json!({"subjects": subjects}));
}

/// Returns the User that `user add` created this binding for, or `None` if someone else created it.
fn original_user(binding: &Binding) -> Option<&str> {
    binding.object.annotations().get(USER_ANNOTATION).map(String::as_str)
}

/// Returns every binding that has `user` as a subject, whoever created it.
pub(super) async fn of_user(client: &kube::Client, user: &str) -> Result<Vec<Binding>> {
    let bindings = Binding::list(client, |binding| binding.users().any(|subject| subject == user)).await;
    bindings.with_context(|| format!("cannot list the role bindings of {user}"))
}

/// Returns the bindings that `user add` created for the account with this Identity.
pub(super) async fn created_for_account(client: &kube::Client, identity: &str) -> Result<Vec<Binding>> {
    let params = ListParams::default().labels(&format!("{ACCOUNT_LABEL}={}", account_digest(identity)));
    let mut bindings = Vec::new();
    for kind in [kinds::CLUSTER_ROLE_BINDING, kinds::ROLE_BINDING] {
        let api = objects::api(client, kind, "");
        let list = objects::retry(&format!("list {}", kind.plural), async || api.list(&params).await).await?;
        bindings.extend(list.into_iter().map(|object| Binding { kind, object }));
    }
    Ok(bindings)
}

/// Takes `user` out of the binding, or with `None`, the User that it was created for. A binding that ends up empty is
/// deleted only if `user add` created it for that User.
pub(super) async fn remove_subject(client: &kube::Client, binding: &Binding, user: Option<&str>) -> Result<()> {
    let Some(user) = user.or(original_user(binding)) else { return Ok(()) };
    let api = objects::api(client, binding.kind, binding.namespace());
    let attempt = async || {
        let Some(object) = api.get_opt(binding.name()).await? else { return Ok(()) };
        let mut current = Binding { kind: binding.kind, object };
        let others: Vec<Value> = current.subjects().filter(|subject| user_in(subject) != Some(user)).cloned().collect();
        if original_user(&current) == Some(user) {
            if others.is_empty() {
                let unchanged = Preconditions { resource_version: current.object.resource_version(), uid: None };
                api.delete(binding.name(), &DeleteParams::default().preconditions(unchanged)).await?;
                return Ok(());
            }
            current.object.labels_mut().remove(ACCOUNT_LABEL);
        }
        set_subjects(&mut current, &others);
        api.replace(binding.name(), &PostParams::default(), &current.object).await?;
        Ok(())
    };
    objects::retry(&format!("take {user} out of {} {}", binding.kind.kind, binding.name()), attempt).await
}

pub(super) fn describe_role(binding: &Binding) -> String {
    match binding.namespace() {
        "" => format!("role {} in the whole cluster", binding.role()),
        namespace => format!("role {} in namespace {namespace}", binding.role()),
    }
}

pub(super) fn describe(binding: &Binding) -> String {
    format!("{}, by {} {}", describe_role(binding), binding.kind.kind, binding.name())
}

pub(super) fn to_json(binding: &Binding) -> Value {
    let namespace = binding.object.namespace();
    json!({"kind": binding.kind.kind, "name": binding.name(), "namespace": namespace, "role": binding.role()})
}
