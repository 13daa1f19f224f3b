//! Installs Portcullis on the local control plane. Each start resets Portcullis's own CRDs and access rules, and
//! leaves `OAuth/cluster` alone.

use super::layout::{API, GATEWAY, ISSUER, Layout, listener};
use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::core::GroupVersionKind;
use portcullis_api::config::{Endpoint, PortcullisSpec};
use portcullis_api::crd::{self, CustomKind};
use portcullis_api::well_known::{
    API_GROUPS, API_SERVICE, CA_SECRET, CLUSTER, CLUSTER_OPERATOR, OPERATOR_NAMESPACE, SERVER_NAMESPACE,
};
use portcullis_pki::certificate::KeyedCertificate;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const BASE: &str = include_str!("../../../../deploy/base.yaml");
const MANAGER: &str = "portcullis-up";
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const REQUEST_DEADLINE: Duration = Duration::from_secs(10);
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits without limit, since a process may be down on purpose, and says so from time to time.
pub async fn await_control_plane(client: &kube::Client, logs: &str) -> Result<()> {
    let mut last_word = Instant::now();
    loop {
        let request = kube::core::Request::new("").get("readyz", &Default::default())?;
        if matches!(tokio::time::timeout(REQUEST_DEADLINE, client.request_text(request)).await, Ok(Ok(_))) {
            return Ok(());
        }
        if last_word.elapsed() > REMINDER_INTERVAL {
            crate::note(format!("kube-apiserver is not ready yet; its log and etcd's are in {logs}"));
            last_word = Instant::now();
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

pub async fn install(client: &kube::Client, layout: &Layout, authority: &KeyedCertificate) -> Result<()> {
    let base: Value = serde_saphyr::from_str(BASE).context("the built-in manifests are damaged")?;
    let base = base.get("items").and_then(Value::as_array).cloned().unwrap_or_default();
    // A Service's endpoints may not be on loopback, but an external name may.
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": API_SERVICE, "namespace": SERVER_NAMESPACE},
        "spec": {"type": "ExternalName", "externalName": "localhost"},
    });
    let ca = secret(
        OPERATOR_NAMESPACE,
        CA_SECRET,
        &[("tls.crt", authority.certificate.as_bytes()), ("tls.key", authority.key.as_bytes())],
    );
    let installation = singleton(crd::PORTCULLIS, CLUSTER, &json!(installation(layout)));
    for object in crd::definitions().into_iter().chain(base).chain([service, ca, installation]) {
        apply(client, &object).await?;
    }
    create(client, &singleton(crd::OAUTH, CLUSTER, &json!({}))).await?;
    create(client, &singleton(crd::CLUSTER_OPERATOR, CLUSTER_OPERATOR, &json!({}))).await
}

/// After a restart, kube-apiserver asks for the groups' OpenAPI before any replica is up, and then not for a minute or
/// more, during which `explain` fails. The operator registers them again as soon as a replica is ready.
pub async fn unregister_groups(client: &kube::Client) -> Result<()> {
    for name in API_GROUPS.map(|group| format!("v1.{group}")) {
        let (api, _) =
            locate(client, &json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {}}))?;
        let attempt = async || match api.delete(&name, &Default::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            other => other.map(drop),
        };
        persist(&name, attempt).await?;
    }
    Ok(())
}

fn installation(layout: &Layout) -> PortcullisSpec {
    PortcullisSpec {
        issuer: layout.url(ISSUER),
        gateway: layout.url(GATEWAY),
        api_service_port: layout.address(API).port(),
        api_servers: layout.apiservers().into_iter().map(|name| Endpoint { url: layout.url(&name), name }).collect(),
        replicas: layout
            .replicas()
            .into_iter()
            .map(|name| Endpoint { url: layout.url(&listener(&name, API)), name })
            .collect(),
        api_audiences: Vec::new(),
    }
}

pub fn singleton(kind: CustomKind, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": {"name": name}, "spec": spec})
}

pub fn secret(namespace: &str, name: &str, entries: &[(&str, &[u8])]) -> Value {
    let data: serde_json::Map<_, _> =
        entries.iter().map(|&(key, value)| (key.to_owned(), STANDARD.encode(value).into())).collect();
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "data": data})
}

/// The object, and the API that holds it.
pub fn locate(client: &kube::Client, object: &Value) -> Result<(Api<DynamicObject>, DynamicObject)> {
    let object: DynamicObject = serde_json::from_value(object.clone())?;
    let resource =
        ApiResource::from_gvk(&GroupVersionKind::try_from(object.types.as_ref().context("an object has no kind")?)?);
    let api = match &object.metadata.namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    };
    Ok((api, object))
}

pub async fn apply(client: &kube::Client, object: &Value) -> Result<()> {
    let (api, object) = locate(client, object)?;
    let (name, params, patch) = (
        object.metadata.name.as_deref().unwrap_or_default(),
        PatchParams::apply(MANAGER).force(),
        Patch::Apply(&object),
    );
    persist(name, async || api.patch(name, &params, &patch).await.map(drop)).await
}

/// Does nothing if the object exists.
pub async fn create(client: &kube::Client, object: &Value) -> Result<()> {
    let (api, object) = locate(client, object)?;
    let attempt = async || match api.create(&PostParams::default(), &object).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        other => other.map(drop),
    };
    persist(object.metadata.name.as_deref().unwrap_or_default(), attempt).await
}

/// Retries what may pass: a new CRD is not served at once, and another API server may lag.
pub async fn persist(name: &str, attempt: impl AsyncFn() -> Result<(), kube::Error>) -> Result<()> {
    let started = Instant::now();
    loop {
        let failure = match tokio::time::timeout(REQUEST_DEADLINE, attempt()).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 400 | 413 | 422) => {
                bail!("cannot write {name}: {}", status.message)
            }
            Ok(Err(error)) => portcullis_pki::explain(&error),
            Err(elapsed) => elapsed.to_string(),
        };
        if started.elapsed() > PATIENCE {
            bail!("cannot write {name}: {failure}");
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
