//! One request to the cluster, within a deadline.

use crate::snapshot::RequestError;
use http::{Method, Request, header};
use portcullis_pki::explain;
use serde_json::Value;
use std::error::Error;
use std::time::Duration;

/// With the lease's own figures, this ends a write before another operator may begin.
const DEADLINE: Duration = Duration::from_secs(5);

impl RequestError {
    pub fn other(error: &(dyn Error + 'static)) -> Self {
        Self { code: None, message: explain(error) }
    }
}

impl From<kube::Error> for RequestError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                Self { code: Some(status.code), message: format!("{} {}", status.code, status.message.trim()) }
            }
            other => Self::other(&other),
        }
    }
}

pub(crate) async fn within(
    client: &kube::Client,
    request: Result<Request<Vec<u8>>, impl Error + 'static>,
) -> Result<Value, RequestError> {
    let answer = client.request_text(request.map_err(|error| RequestError::other(&error))?);
    let too_slow = |_| RequestError { code: None, message: "no answer in time".to_owned() };
    let text = tokio::time::timeout(DEADLINE, answer).await.map_err(too_slow)??;
    serde_json::from_str(&text).map_err(|error| RequestError::other(&error))
}

pub(super) async fn send(
    client: &kube::Client,
    method: Method,
    path: &str,
    body: &Value,
) -> Result<Value, RequestError> {
    let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, "application/json");
    within(client, request.body(body.to_string().into_bytes())).await
}
