//! One request to the cluster, within a deadline.

use http::{Method, Request, header};
use http_body_util::{BodyExt, Limited};
use portcullis_pki::explain;
use serde_json::Value;
use std::error::Error;
use std::time::Duration;

/// A leader stops writing 5 s before its lease can be taken over, so its last write has ended by then.
const DEADLINE: Duration = Duration::from_secs(5);
const MAX_ERROR_CHARACTERS: usize = 2000;

#[derive(Clone, Debug, PartialEq)]
pub struct RequestError {
    /// The HTTP status, if there was an answer.
    pub code: Option<u16>,
    pub message: String,
}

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

pub(crate) async fn send(
    client: &kube::Client,
    request: Result<Request<Vec<u8>>, impl Error + 'static>,
) -> Result<Value, RequestError> {
    send_with_limit(client, request, usize::MAX).await
}

/// Limits the size of the answer, for a server that someone else controls.
pub async fn send_with_limit(
    client: &kube::Client,
    request: Result<Request<Vec<u8>>, impl Error + 'static>,
    max_bytes: usize,
) -> Result<Value, RequestError> {
    let request = request.map_err(|error| RequestError::other(&error))?;
    let exchange = async {
        let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
        let body = Limited::new(body, max_bytes).collect().await.map_err(|error| RequestError::other(&*error))?;
        Ok::<_, RequestError>((head.status, body.to_bytes()))
    };
    let too_slow = |_| RequestError { code: None, message: "no answer in time".to_owned() };
    let (status, body) = tokio::time::timeout(DEADLINE, exchange).await.map_err(too_slow)??;
    let answer = serde_json::from_slice::<Value>(&body);
    if status.is_success() {
        return answer.map_err(|error| RequestError::other(&error));
    }
    let code = status.as_u16();
    let raw = String::from_utf8_lossy(&body);
    let why = answer.as_ref().ok().and_then(|status| status.get("message")?.as_str()).unwrap_or(&raw).trim();
    Err(RequestError { code: Some(code), message: format!("{code} {why:.MAX_ERROR_CHARACTERS$}") })
}

pub(crate) async fn send_json(
    client: &kube::Client,
    method: Method,
    path: &str,
    body: &Value,
) -> Result<Value, RequestError> {
    let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, "application/json");
    send(client, request.body(body.to_string().into_bytes())).await
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn ask(status: u16, body: String) -> Result<Value, RequestError> {
        let answer = move |_| {
            std::future::ready(
                http::Response::builder().status(status).body(kube::client::Body::from(body.clone().into_bytes())),
            )
        };
        let client = kube::Client::new(tower::service_fn(answer), "default");
        send_with_limit(&client, Request::get("/").body(Vec::new()), 10_000).await
    }

    #[tokio::test]
    async fn neither_an_answer_nor_an_error_can_be_of_any_size() {
        assert_eq!(ask(200, "7".into()).await.unwrap(), 7);
        assert_eq!(ask(409, r#"{"message": "taken"}"#.into()).await.unwrap_err().message, "409 taken");
        assert_eq!(ask(500, "x".repeat(9000)).await.unwrap_err().message.len(), "500 ".len() + MAX_ERROR_CHARACTERS);
        for status in [200, 500] {
            assert!(ask(status, " ".repeat(10_001)).await.unwrap_err().message.contains("limit"));
        }
    }
}
