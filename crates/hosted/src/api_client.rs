//! A client for one cluster's API, which limits how many requests it makes at a time.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{Method, Request, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, Preconditions};
use kube::core::params::ListParams;
use portcullis_api::hosted::{ControlPlane, SETTINGS};
use portcullis_api::installation::Endpoint;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_operator::object::{items, metadata};
use portcullis_operator::{RequestError, send_with_limit};
use portcullis_pki::certificate::{KeyedCertificate, from_pem};
use portcullis_pki::explain;
use serde::Serialize;
use serde_json::Value;
use std::error::Error;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// Hundreds of control planes that start at once must not flood the API server, or open a connection each.
const MAX_REQUESTS_IN_FLIGHT: usize = 16;
/// A guest's admin controls what its API answers, so the size of an answer is limited.
const MAX_GUEST_ANSWER_BYTES: usize = 512 * 1024;
/// This is room for the metadata of 5,000 nodes.
const MAX_NODE_LIST_BYTES: usize = 64 * 1024 * 1024;

#[derive(Clone)]
pub(crate) struct ApiClient {
    pub kube: kube::Client,
    /// Every request holds one permit.
    pub in_flight: Arc<Semaphore>,
    max_answer_bytes: usize,
}

impl ApiClient {
    pub fn new(kube: kube::Client) -> Self {
        Self { kube, in_flight: Arc::new(Semaphore::new(MAX_REQUESTS_IN_FLIGHT)), max_answer_bytes: usize::MAX }
    }

    pub fn for_guests_nodes(kube: kube::Client) -> Self {
        Self { max_answer_bytes: MAX_NODE_LIST_BYTES, ..Self::new(kube) }
    }

    pub fn for_guest(kube: kube::Client) -> Self {
        Self { max_answer_bytes: MAX_GUEST_ANSWER_BYTES, ..Self::new(kube) }
    }

    pub async fn request(
        &self,
        request: Result<Request<Vec<u8>>, impl Error + 'static>,
    ) -> Result<Value, RequestError> {
        let _permit = self.in_flight.acquire().await;
        send_with_limit(&self.kube, request, self.max_answer_bytes).await.map(without_managed_fields)
    }

    /// A `PATCH` is sent as a server-side apply.
    pub async fn send(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Value, RequestError> {
        let content_type = if method == Method::PATCH { "application/apply-patch+yaml" } else { "application/json" };
        let body = serde_json::to_vec(body).map_err(|error| RequestError::other(&error))?;
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type);
        self.request(request.body(body)).await
    }

    /// Returns `None` if the object does not exist.
    pub async fn get(&self, path: &str) -> Result<Option<Value>, RequestError> {
        match self.request(Request::get(path).body(Vec::new())).await {
            Err(error) if error.code == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn get_named(&self, kind: ApiKind, namespace: &str, name: &str) -> Result<Option<Value>, RequestError> {
        self.get(&format!("{}/{name}", kind.path(namespace))).await
    }

    pub async fn list(&self, collection: &str, label_selector: &str) -> Result<Vec<Value>, RequestError> {
        let request = kube::core::Request::new(collection).list(&ListParams::default().labels(label_selector));
        let list = self.request(request).await?;
        Ok(items(&list, "/items").iter().cloned().map(without_managed_fields).collect())
    }

    /// Creates the object, or updates it if it has a resource version. Returns the stored object, or `None` if someone
    /// else has created, changed or deleted it in the meantime.
    pub async fn create_or_update(&self, collection: &str, object: &Value) -> Result<Option<Value>, RequestError> {
        let is_new = metadata(object, "resourceVersion").is_empty();
        let answer = if is_new {
            self.send(Method::POST, collection, object).await
        } else {
            self.send(Method::PUT, &format!("{collection}/{}", metadata(object, "name")), object).await
        };
        match answer {
            Err(error) if error.code == Some(409) || (error.code == Some(404) && !is_new) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Deletes the object only if it has this UID. It is no error if that object is already gone.
    pub async fn delete(&self, path: &str, uid: &str) -> Result<(), RequestError> {
        let preconditions = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
        let options = DeleteOptions { preconditions: Some(preconditions), ..DeleteOptions::default() };
        match self.send(Method::DELETE, path, &options).await {
            Err(error) if !matches!(error.code, Some(404 | 409)) => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns the only HostedControlPlane in a namespace: first parsed and with its settings applied, then as JSON.
    pub async fn control_plane_in(&self, namespace: &str) -> Result<(ControlPlane, Value), String> {
        portcullis_api::names::dns_subdomain(namespace).map_err(|rule| format!("the namespace {rule}"))?;
        let found = self
            .list(&kinds::HOSTED_CONTROL_PLANE.path(namespace), "")
            .await
            .map_err(|error| format!("cannot list HostedControlPlanes in {namespace}: {}", error.message))?;
        let [object] = <[Value; 1]>::try_from(found)
            .map_err(|found| format!("namespace {namespace} has {} HostedControlPlanes, not one", found.len()))?;
        Ok((self.with_settings(ControlPlane::of(&object)).await?, object))
    }

    /// Reads the control plane's ConfigMap of settings, and applies it.
    pub async fn with_settings(&self, control_plane: ControlPlane) -> Result<ControlPlane, String> {
        let namespace = &control_plane.namespace;
        let settings = self
            .get_named(kinds::CONFIG_MAP, namespace, SETTINGS)
            .await
            .map_err(|error| format!("ConfigMap {namespace}/{SETTINGS} cannot be read: {}", error.message))?;
        Ok(control_plane.with_settings(settings.as_ref()))
    }
}

/// Makes a client that trusts only `authority`. It has connections of its own, which close when it is dropped.
pub(crate) fn connect(
    server: &Endpoint,
    authority: &str,
    client_certificate: Option<&KeyedCertificate>,
) -> Result<kube::Client, String> {
    let mut config = kube::Config::new(server.url.parse().map_err(|error| explain(&error))?);
    let roots = from_pem(authority).map_err(|error| explain(&error))?;
    config.root_cert = Some(roots.iter().map(|root| root.to_vec()).collect());
    if !server.server_name.is_empty() {
        config.tls_server_name = Some(server.server_name.clone());
    }
    if let Some(KeyedCertificate { certificate, key }) = client_certificate {
        config.auth_info.client_certificate_data = Some(STANDARD.encode(certificate));
        config.auth_info.client_key_data = Some(STANDARD.encode(key).into());
    }
    portcullis_store::connect(config).map_err(|error| explain(&error))
}

/// Saves memory. The API server keeps an object's `managedFields` when an update leaves them out. The settings keep
/// theirs, which show who wrote them.
fn without_managed_fields(mut object: Value) -> Value {
    if metadata(&object, "name") != SETTINGS
        && let Some(Value::Object(metadata)) = object.get_mut("metadata")
    {
        metadata.remove("managedFields");
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    /// Asks a guest on loopback, which answers with the number 7 in this many bytes.
    async fn ask_guest(bytes: usize) -> Result<Option<Value>, RequestError> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut socket, _) = listener.accept().await.unwrap();
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(socket.read_u8().await.unwrap());
            }
            let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {bytes}\r\n\r\n{}7", " ".repeat(bytes - 1));
            socket.write_all(response.as_bytes()).await.unwrap();
        });
        let kube = portcullis_store::connect(kube::Config::new(url.parse().unwrap())).unwrap();
        ApiClient::for_guest(kube).get("/version").await
    }

    #[tokio::test]
    async fn a_guests_answer_may_have_512_kib() {
        assert_eq!(ask_guest(512 << 10).await, Ok(Some(Value::from(7))));
        let fault = ask_guest((512 << 10) + 1).await.unwrap_err().message;
        assert!(fault.contains("limit"), "{fault}");
    }
}
