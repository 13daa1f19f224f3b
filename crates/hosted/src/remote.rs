//! Requests to one cluster, only so many at a time.

use http::{Method, Request, header};
use kube::core::params::ListParams;
use portcullis_api::hosted::ControlPlane;
use portcullis_api::kinds;
use portcullis_operator::object::{items, metadata};
use portcullis_operator::{RequestError, send_with_limit};
use serde_json::{Value, json};
use std::error::Error;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// Hundreds of control planes starting at once must not flood the API server, or open a connection each.
const MOST_IN_FLIGHT: usize = 16;
/// A guest's admin decides what its API answers.
const MOST_GUEST_BYTES: usize = 512 * 1024;

#[derive(Clone)]
pub(super) struct Remote {
    pub client: kube::Client,
    pub turns: Arc<Semaphore>,
    most_bytes: usize,
}

impl Remote {
    pub fn new(client: kube::Client) -> Self {
        Self { client, turns: Arc::new(Semaphore::new(MOST_IN_FLIGHT)), most_bytes: usize::MAX }
    }

    pub fn guest(client: kube::Client) -> Self {
        Self { most_bytes: MOST_GUEST_BYTES, ..Self::new(client) }
    }

    pub async fn ask(&self, request: Result<Request<Vec<u8>>, impl Error + 'static>) -> Result<Value, RequestError> {
        let _turn = self.turns.acquire().await;
        send_with_limit(&self.client, request, self.most_bytes).await.map(slim)
    }

    pub async fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value, RequestError> {
        let media = if method == Method::PATCH { "application/apply-patch+yaml" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, media);
        self.ask(request.body(body.to_string().into_bytes())).await
    }

    pub async fn get(&self, path: &str) -> Result<Option<Value>, RequestError> {
        match self.ask(Request::get(path).body(Vec::new())).await {
            Err(error) if error.code == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn list(&self, collection: &str, labels: &str) -> Result<Vec<Value>, RequestError> {
        let list = self.ask(kube::core::Request::new(collection).list(&ListParams::default().labels(labels))).await?;
        Ok(items(&list, "/items").iter().cloned().map(slim).collect())
    }

    /// Creates the object, or replaces the version that it names. `None` if someone else has written meanwhile.
    pub async fn put(&self, collection: &str, object: &Value) -> Result<Option<Value>, RequestError> {
        let is_new = metadata(object, "resourceVersion").is_empty();
        let answer = match is_new {
            true => self.send(Method::POST, collection, object).await,
            false => self.send(Method::PUT, &format!("{collection}/{}", metadata(object, "name")), object).await,
        };
        match answer {
            Err(error) if error.code == Some(409) || (error.code == Some(404) && !is_new) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn delete(&self, path: &str, uid: &str) -> Result<(), RequestError> {
        match self.send(Method::DELETE, path, &json!({"preconditions": {"uid": uid}})).await {
            Err(error) if !matches!(error.code, Some(404 | 409)) => Err(error),
            _ => Ok(()),
        }
    }

    /// The one HostedControlPlane in a namespace, and the object itself.
    pub async fn control_plane_in(&self, namespace: &str) -> Result<(ControlPlane, Value), String> {
        portcullis_api::names::dns_subdomain(namespace).map_err(|rule| format!("the namespace {rule}"))?;
        let found = self.list(&kinds::HOSTED_CONTROL_PLANE.path(namespace), "").await;
        let found =
            found.map_err(|error| format!("cannot list HostedControlPlanes in {namespace}: {}", error.message))?;
        match <[Value; 1]>::try_from(found) {
            Ok([object]) => Ok((ControlPlane::of(&object), object)),
            Err(found) => Err(format!("namespace {namespace} has {} HostedControlPlanes, not one", found.len())),
        }
    }
}

/// An update that lacks `managedFields` leaves them as they are.
fn slim(mut object: Value) -> Value {
    object.get_mut("metadata").and_then(Value::as_object_mut).and_then(|metadata| metadata.remove("managedFields"));
    object
}
