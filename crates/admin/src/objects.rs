//! Writes whole objects to a cluster, for `up`, `install` and `uninstall`.

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::core::GroupVersionKind;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::well_known::{OWNER, OWNER_LABEL};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// The field manager of all three commands. Under another name they would no longer own what they applied before.
const MANAGER: &str = "portcullis-up";
pub const RETRY_PAUSE: Duration = Duration::from_millis(200);
pub const REQUEST_DEADLINE: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(120);

pub fn object(kind: ApiKind, namespace: &str, name: &str, fields: &Value) -> Value {
    let metadata =
        if namespace.is_empty() { json!({"name": name}) } else { json!({"name": name, "namespace": namespace}) };
    let mut object = json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": metadata});
    json_patch::merge(&mut object, fields);
    object
}

pub fn secret(namespace: &str, name: &str, entries: &[(&str, &[u8])]) -> Value {
    let data: Value = entries.iter().map(|&(key, value)| (key, STANDARD.encode(value))).collect();
    object(kinds::SECRET, namespace, name, &json!({"data": data}))
}

pub fn owned(mut object: Value) -> Value {
    json_patch::merge(&mut object, &json!({"metadata": {"labels": {OWNER_LABEL: OWNER}}}));
    object
}

pub fn is_ours(object: &DynamicObject) -> bool {
    object.metadata.labels.as_ref().and_then(|labels| labels.get(OWNER_LABEL)).is_some_and(|owner| owner == OWNER)
}

/// `None` if the Secret has no such key.
pub fn secret_value(secret: &DynamicObject, key: &str) -> Option<Vec<u8>> {
    STANDARD.decode(secret.data.get("data")?.get(key)?.as_str()?).ok()
}

pub fn only_we_wrote(object: &DynamicObject, section: &str) -> bool {
    let (entries, section) = (object.metadata.managed_fields.iter().flatten(), format!("f:{section}"));
    let writers =
        entries.filter(|entry| entry.fields_v1.as_ref().is_some_and(|fields| fields.0.get(&section).is_some()));
    writers.map(|entry| entry.manager.as_deref()).eq([Some(MANAGER)])
}

/// In `namespace`, or across the cluster if that is empty.
pub fn api(client: &kube::Client, kind: ApiKind, namespace: &str) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(kind.group, "v1", kind.kind), kind.plural);
    within(client, &resource, Some(namespace).filter(|namespace| !namespace.is_empty()))
}

fn within(client: &kube::Client, resource: &ApiResource, namespace: Option<&str>) -> Api<DynamicObject> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}

/// The API that holds the object, its name, and the object.
fn locate(client: &kube::Client, object: &Value) -> Result<(Api<DynamicObject>, String, DynamicObject)> {
    let object: DynamicObject = serde_json::from_value(object.clone())?;
    let kind = GroupVersionKind::try_from(object.types.as_ref().context("an object has no kind")?)?;
    let api = within(client, &ApiResource::from_gvk(&kind), object.metadata.namespace.as_deref());
    Ok((api, object.metadata.name.clone().unwrap_or_default(), object))
}

/// `None` also if the cluster has no such kind.
pub async fn get(client: &kube::Client, kind: ApiKind, namespace: &str, name: &str) -> Result<Option<DynamicObject>> {
    let api = api(client, kind, namespace);
    persist(&format!("read {} {name}", kind.kind), async || or_absent(api.get(name).await)).await
}

pub async fn delete(client: &kube::Client, kind: ApiKind, namespace: &str, name: &str) -> Result<()> {
    let api = api(client, kind, namespace);
    let attempt = async || or_absent(api.delete(name, &Default::default()).await).map(drop);
    persist(&format!("delete {} {name}", kind.kind), attempt).await
}

pub fn or_absent<T>(answer: Result<T, kube::Error>) -> Result<Option<T>, kube::Error> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        other => other.map(Some),
    }
}

pub async fn apply(client: &kube::Client, object: &Value) -> Result<()> {
    let (api, name, object) = locate(client, object)?;
    let (params, patch) = (PatchParams::apply(MANAGER).force(), Patch::Apply(&object));
    persist(&format!("write {name}"), async || api.patch(&name, &params, &patch).await.map(drop)).await
}

/// Does nothing if the object exists.
pub async fn create(client: &kube::Client, object: &Value) -> Result<()> {
    let (api, name, object) = locate(client, object)?;
    let attempt = async || match api.create(&PostParams::default(), &object).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        other => other.map(drop),
    };
    persist(&format!("write {name}"), attempt).await
}

/// Changes a cluster-scoped object's fields, starting afresh if someone else writes meanwhile.
pub async fn edit(client: &kube::Client, kind: ApiKind, name: &str, change: impl Fn(&mut Value)) -> Result<()> {
    let api = api(client, kind, "");
    let attempt = async || {
        let mut object = api.get(name).await?;
        let before = object.data.clone();
        change(&mut object.data);
        if object.data == before {
            return Ok(());
        }
        api.replace(name, &PostParams::default(), &object).await.map(drop)
    };
    persist(&format!("write {} {name}", kind.kind), attempt).await
}

/// Retries what may pass: a new CRD is not served at once, and another API server may lag.
pub async fn persist<T>(task: &str, attempt: impl AsyncFn() -> Result<T, kube::Error>) -> Result<T> {
    let started = Instant::now();
    loop {
        let failure = match tokio::time::timeout(REQUEST_DEADLINE, attempt()).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 400 | 401 | 403 | 413 | 422) => {
                bail!("cannot {task}: {}", status.message)
            }
            Ok(Err(error)) => portcullis_pki::explain(&error),
            Err(elapsed) => elapsed.to_string(),
        };
        if started.elapsed() > PATIENCE {
            bail!("cannot {task}: {failure}");
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
