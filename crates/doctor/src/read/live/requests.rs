//! Requests to the cluster's API, and the objects that they return.

use crate::read::objects::fields::{items, text};
use portcullis_api::kinds::ApiKind;
use portcullis_pki::explain;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(6);
pub(super) const MAX_OBJECTS_PER_LIST: usize = 1000;
pub(super) const TIMED_OUT: &str = "no answer in time";

#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    /// The API server answered with an error.
    #[error("{message}")]
    Status { code: u16, message: String },
    #[error("{0}")]
    Transport(String),
    #[error("{TIMED_OUT}")]
    TimedOut,
}

impl RequestError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Status { code: 404, .. })
    }
}

pub(super) async fn get(client: &kube::Client, path: &str) -> Result<String, RequestError> {
    let request =
        http::Request::get(path).body(Vec::new()).map_err(|error| RequestError::Transport(explain(&error)))?;
    let read = async {
        let mut body = Vec::new();
        futures::io::copy_buf(client.request_stream(request).await?, &mut body)
            .await
            .map_err(|error| kube::Error::Service(error.into()))?;
        Ok(body)
    };
    match tokio::time::timeout(DEADLINE, read).await {
        // A log can hold any bytes, and can be cut in the middle of a character.
        Ok(Ok(body)) => Ok(String::from_utf8_lossy(&body).into_owned()),
        Ok(Err(kube::Error::Api(status))) => Err(RequestError::Status { code: status.code, message: status.message }),
        Ok(Err(error)) => Err(RequestError::Transport(explain(&error))),
        Err(_) => Err(RequestError::TimedOut),
    }
}

/// An answer that is not JSON gives null.
pub(super) async fn get_json(client: &kube::Client, path: &str) -> Result<Value, RequestError> {
    let body = get(client, path).await?;
    Ok(serde_json::from_str(&body).unwrap_or_default())
}

/// A request for one object, or for all the objects of a kind. The namespace is empty for a cluster-scoped kind.
pub(super) struct Query {
    kind: ApiKind,
    namespace: String,
    path: String,
}

impl Query {
    pub fn one(kind: ApiKind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), path: format!("{}/{name}", kind.path(namespace)) }
    }

    pub fn all(kind: ApiKind, namespace: &str) -> Self {
        let path = format!("{}?limit={MAX_OBJECTS_PER_LIST}", kind.path(namespace));
        Self { kind, namespace: namespace.to_owned(), path }
    }
}

/// The results of some queries.
#[derive(Default)]
pub(super) struct Snapshot {
    pub objects: BTreeMap<ApiKind, Vec<Value>>,
    pub errors: Vec<(ApiKind, RequestError)>,
    /// The kind and the namespace of each list that has more objects than were kept.
    pub truncated_lists: Vec<(ApiKind, String)>,
}

impl Snapshot {
    /// Makes all the requests at once, so that a cluster that does not answer costs only one deadline.
    pub async fn fetch(client: &kube::Client, queries: &[Query]) -> Self {
        let answers = futures::future::join_all(queries.iter().map(|query| get_json(client, &query.path))).await;
        let mut snapshot = Self::default();
        for (query, answer) in queries.iter().zip(answers) {
            match answer {
                Ok(list) if list.get("items").is_some() => {
                    let sent = items(&list, "/items");
                    // A server that keeps to the limit offers a next page, and one that ignores it sends too many.
                    if !text(&list, "/metadata/continue").is_empty() || sent.len() > MAX_OBJECTS_PER_LIST {
                        snapshot.truncated_lists.push((query.kind, query.namespace.clone()));
                    }
                    let kept = sent.iter().take(MAX_OBJECTS_PER_LIST).cloned();
                    snapshot.objects.entry(query.kind).or_default().extend(kept);
                }
                Ok(object) => snapshot.objects.entry(query.kind).or_default().push(object),
                Err(error) => snapshot.errors.push((query.kind, error)),
            }
        }
        snapshot
    }

    pub fn all(&self, kind: ApiKind) -> &[Value] {
        self.objects.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// Returns null if there is no object of this kind.
    pub fn first(&self, kind: ApiKind) -> &Value {
        self.all(kind).first().unwrap_or(&Value::Null)
    }

    pub fn error(&self, kind: ApiKind) -> Option<&RequestError> {
        self.errors.iter().find(|(failed, _)| *failed == kind).map(|(_, error)| error)
    }

    /// Whether the API server answered any request, even with an error.
    pub fn has_any_answer(&self) -> bool {
        !self.objects.is_empty() || self.errors.iter().any(|(_, error)| matches!(error, RequestError::Status { .. }))
    }
}
