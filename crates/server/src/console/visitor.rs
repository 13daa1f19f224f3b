//! Someone who is signed in to the console, and their requests to the cluster.

use super::sign_in;
use crate::apiserver::drop_nulls;
use crate::net::body;
use crate::oauth::{Call, Problem};
use crate::replica::Outage;
use crate::review::UserInfo;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use http::{Method, StatusCode, header};
use portcullis_api::Secret;
use portcullis_api::config::section;
use portcullis_api::kinds::ApiKind;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::net::SocketAddr;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(8);
const MAX_ANSWER_BYTES: usize = 8 * 1024 * 1024;

pub(super) struct Visitor<'a> {
    pub call: &'a Call,
    pub token: Secret,
    pub user: UserInfo,
}

pub(super) enum Trouble {
    SignedOut,
    /// Each with a sentence for the visitor.
    Forbidden(String),
    Down(String),
}

impl From<Outage> for Trouble {
    fn from(outage: Outage) -> Self {
        Self::Down(outage.report())
    }
}

impl From<Problem> for Trouble {
    fn from(problem: Problem) -> Self {
        Self::Down(problem.description)
    }
}

impl From<Trouble> for Problem {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::SignedOut => Self::forbidden("access_denied", "you are no longer signed in to the console"),
            Trouble::Forbidden(why) => Self::forbidden("access_denied", why),
            Trouble::Down(why) => Self::unavailable(why),
        }
    }
}

impl<'a> Visitor<'a> {
    pub async fn of(call: &'a Call) -> Result<Self, Trouble> {
        let token = sign_in::token(call).ok_or(Trouble::SignedOut)?;
        let verdict = call.issuer.replica.review(token.expose(), call.settings.enforcer()).await?;
        Ok(Self { call, user: verdict.map_err(|_| Trouble::SignedOut)?, token })
    }

    /// What does not exist reads as its default.
    pub async fn get<T: Default + DeserializeOwned>(&self, path: &str) -> Result<T, Trouble> {
        self.send(Method::GET, path, None).await
    }

    /// The `spec` or `status` of an object that is not in a namespace. What cannot be parsed reads as its default.
    pub async fn part_of<T: Default + DeserializeOwned>(
        &self,
        kind: ApiKind,
        name: &str,
        part: &str,
    ) -> Result<T, Trouble> {
        Ok(section(&self.get(&format!("{}/{name}", kind.path(""))).await?, part).unwrap_or_default())
    }

    pub async fn send<T: Default + DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        json: Option<Value>,
    ) -> Result<T, Trouble> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token.expose()))
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, "portcullis-console")
            .extension(ConnectInfo(SocketAddr::new(self.call.source, 0)))
            .body(json.map_or_else(Body::empty, |json| json.to_string().into()));
        let down = |why: &str| Trouble::Down(why.to_owned());
        let exchange = async {
            let request = request.map_err(|_| Trouble::Forbidden("that is not a valid name".to_owned()))?;
            let response = self.call.issuer.gateway.forward(request).await.map_err(|status| match status.code {
                StatusCode::UNAUTHORIZED => Trouble::SignedOut,
                StatusCode::FORBIDDEN => Trouble::Forbidden(status.message),
                _ => Trouble::Down(status.message),
            })?;
            let status = response.status();
            let bytes = body::read(response.into_body(), MAX_ANSWER_BYTES).await;
            Ok::<_, Trouble>((status, bytes.map_err(|_| down("the cluster's answer broke off, or was over 8 MiB"))?))
        };
        match tokio::time::timeout(DEADLINE, exchange)
            .await
            .map_err(|_| down("the cluster's API does not answer"))??
        {
            (status, bytes) if status.is_success() => {
                let read = serde_json::from_slice(&bytes).and_then(|mut answer| {
                    drop_nulls(&mut answer);
                    serde_json::from_value(answer)
                });
                read.map_err(|_| down("the cluster's answer could not be read"))
            }
            // One that names no object means that the whole API is missing, and a revocation has not happened.
            (StatusCode::NOT_FOUND, bytes) if names_an_object(&bytes) => Ok(T::default()),
            (StatusCode::FORBIDDEN, bytes) => {
                let status: Value = serde_json::from_slice(&bytes).unwrap_or_default();
                Err(Trouble::Forbidden(status.get("message").and_then(Value::as_str).unwrap_or_default().to_owned()))
            }
            // The token is good here, so signing in again would only go round in a circle.
            (StatusCode::UNAUTHORIZED, _) => Err(down("the cluster's API does not accept Portcullis's tokens")),
            (status, _) => Err(Trouble::Down(format!("the cluster's API answers {status}"))),
        }
    }
}

fn names_an_object(status: &[u8]) -> bool {
    serde_json::from_slice::<Value>(status).is_ok_and(|status| status.pointer("/details/name").is_some())
}
