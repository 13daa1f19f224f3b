//! The role bindings that `add --role` makes, and those that `remove` takes a person out of.

use crate::objects;
use anyhow::{Context, Result, anyhow, ensure};
use kube::api::{DeleteParams, ListParams, PostParams, Preconditions};
use portcullis_api::{Kind, kinds, names};
use portcullis_pki::token::sha256_hex;
use portcullis_store::bindings::{Binding, user_in};
use serde_json::{Value, json};

/// Its value is a digest of the Identity's name, which a label could not hold.
const LABEL: &str = "portcullis.dev/account";
const LABEL_LENGTH: usize = 40;
/// The User that the binding was made for, since an admin may add others to it.
const USER_ANNOTATION: &str = "portcullis.dev/user";

fn label(identity: &str) -> String {
    sha256_hex(identity.as_bytes()).chars().take(LABEL_LENGTH).collect()
}

/// Writes nothing, and fails if the binding could not be made.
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
    let label = label(identity);
    let kind = if namespace.is_empty() { kinds::CLUSTER_ROLE_BINDING } else { kinds::ROLE_BINDING };
    let fields = json!({
        "metadata": {"labels": {LABEL: label}, "annotations": {USER_ANNOTATION: user}},
        "roleRef": {"apiGroup": kind.group, "kind": kinds::CLUSTER_ROLE.kind, "name": role},
        "subjects": [{"apiGroup": kind.group, "kind": Kind::User.name(), "name": user}],
    });
    let object = objects::object(kind, namespace, &name(user, role, &label), &fields);
    let binding = Binding { kind, object: serde_json::from_value(object)? };
    post(client, &binding, true).await?;
    Ok(binding)
}

pub(super) async fn create(client: &kube::Client, binding: &Binding) -> Result<()> {
    post(client, binding, false).await
}

/// One that a namesake has left is joined, since an admin may have added others to it.
async fn post(client: &kube::Client, binding: &Binding, dry_run: bool) -> Result<()> {
    let api = objects::api(client, binding.kind, binding.namespace());
    let params = PostParams { dry_run, ..PostParams::default() };
    let attempt = async || {
        let mut held = match api.create(&params, &binding.object).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => {
                Binding { kind: binding.kind, object: api.get(binding.name()).await? }
            }
            other => return other.map(|_| true),
        };
        if held.object.data.get("roleRef") != binding.object.data.get("roleRef") || made_for_user(&held).is_none() {
            return Ok(false);
        }
        let lacking = binding.subjects().filter(|subject| !held.subjects().any(|listed| listed == *subject));
        let subjects = json!({"subjects": Vec::from_iter(held.subjects().chain(lacking))});
        json_patch::merge(&mut held.object.data, &subjects);
        api.replace(binding.name(), &params, &held.object).await.map(|_| true)
    };
    let is_granted = objects::persist(&format!("grant {}", binding.role()), attempt).await?;
    ensure!(is_granted, "{} {} exists, and says something else; delete it first", binding.kind.kind, binding.name());
    Ok(())
}

fn made_for_user(binding: &Binding) -> Option<&str> {
    binding.object.metadata.annotations.as_ref()?.get(USER_ANNOTATION).map(String::as_str)
}

/// Every binding that lists `user`, whoever made it.
pub(super) async fn naming(client: &kube::Client, user: &str) -> Result<Vec<Binding>> {
    let listed = Binding::list(client, |binding| binding.users().any(|listed| listed == user)).await;
    listed.with_context(|| format!("cannot list the role bindings of {user}"))
}

/// Those that `add` made for one account.
pub(super) async fn made_for(client: &kube::Client, identity: &str) -> Result<Vec<Binding>> {
    let params = ListParams::default().labels(&format!("{LABEL}={}", label(identity)));
    let mut found = Vec::new();
    for kind in [kinds::CLUSTER_ROLE_BINDING, kinds::ROLE_BINDING] {
        let api = objects::api(client, kind, "");
        let list = objects::persist(&format!("list {}", kind.plural), async || api.list(&params).await).await?;
        found.extend(list.into_iter().map(|object| Binding { kind, object }));
    }
    Ok(found)
}

/// Takes `user` out, or else the User that `add` made it for. Only a binding that `add` made is deleted when empty.
pub(super) async fn withdraw(client: &kube::Client, binding: &Binding, user: Option<&str>) -> Result<()> {
    let api = objects::api(client, binding.kind, binding.namespace());
    let Some(user) = user.or(made_for_user(binding)) else { return Ok(()) };
    let attempt = async || {
        let Some(object) = api.get_opt(binding.name()).await? else { return Ok(()) };
        let mut held = Binding { kind: binding.kind, object };
        let others: Vec<_> = held.subjects().filter(|subject| user_in(subject) != Some(user)).cloned().collect();
        if made_for_user(&held) == Some(user) {
            if others.is_empty() {
                let unchanged = Preconditions { resource_version: held.object.metadata.resource_version, uid: None };
                return api.delete(binding.name(), &DeleteParams::default().preconditions(unchanged)).await.map(drop);
            }
            held.object.metadata.labels.get_or_insert_default().remove(LABEL);
        }
        json_patch::merge(&mut held.object.data, &json!({"subjects": others}));
        api.replace(binding.name(), &PostParams::default(), &held.object).await.map(drop)
    };
    objects::persist(&format!("take {user} out of {} {}", binding.kind.kind, binding.name()), attempt).await
}

pub(super) fn describe(binding: &Binding) -> String {
    match binding.namespace() {
        "" => format!("role {} in the whole cluster", binding.role()),
        namespace => format!("role {} in namespace {namespace}", binding.role()),
    }
}

pub(super) fn describe_whole(binding: &Binding) -> String {
    format!("{}, by {} {}", describe(binding), binding.kind.kind, binding.name())
}

pub(super) fn json(binding: &Binding) -> Value {
    let namespace = &binding.object.metadata.namespace;
    json!({"kind": binding.kind.kind, "name": binding.name(), "namespace": namespace, "role": binding.role()})
}

/// Readable, and safe in a URL. The digest keeps apart accounts whose names come out alike.
fn name(user: &str, role: &str, label: &str) -> String {
    let plain = |text: &str| text.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    format!("portcullis-{:.60}-{:.60}-{label:.8}", plain(user), plain(role))
}
