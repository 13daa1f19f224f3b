//! Someone who is signed in to the console, and their requests to the cluster.

use super::error::ConsoleError;
use super::page::Page;
use crate::cookies;
use crate::request::Request;
use axum::body::{Body, Bytes};
use axum::extract::ConnectInfo;
use axum::response::Response;
use futures::future::{BoxFuture, try_join_all};
use http::{HeaderValue, Method, StatusCode, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use portcullis_api::Secret;
use portcullis_api::config::section;
use portcullis_api::kinds::ApiKind;
use portcullis_api::people::{ChangeReport, ReportedEvent};
use portcullis_api::well_known::CLUSTER;
use portcullis_identity::account::Session;
use portcullis_identity::cluster::{Action, UserInfo};
use portcullis_identity::review::{ScopeEnforcer, review};
use portcullis_identity::{Caller, console_session, history};
use portcullis_pki::token::object_name;
use portcullis_replica::{Status, body, drop_nulls};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::net::SocketAddr;
use std::time::Duration;

pub(super) const OWN_TOKENS: &str = "/apis/oauth.openshift.io/v1/useroauthaccesstokens";
/// A write is tried this often while others write first.
pub(super) const ATTEMPTS: usize = 10;
pub(super) const DEADLINE: Duration = Duration::from_secs(8);
const MAX_ANSWER_BYTES: usize = 32 * 1024 * 1024;

pub(super) struct Visitor<'a> {
    pub request: &'a Request,
    pub token: Secret,
    pub user: UserInfo,
    /// The same person, for the rules of the identity core.
    pub caller: Caller,
}

/// Returns the path of one object in a collection.
pub(super) fn path_of(collection: &str, name: &str) -> String {
    format!("{collection}/{}", utf8_percent_encode(name, NON_ALPHANUMERIC))
}

fn unavailable(why: &str) -> ConsoleError {
    ConsoleError::Unavailable(why.to_owned())
}

impl<'a> Visitor<'a> {
    pub async fn of(request: &'a Request) -> Result<Self, ConsoleError> {
        let cookie = cookies::get(request, cookies::CONSOLE).ok_or(ConsoleError::SignedOut)?;
        let token = console_session::token_in(&request.context, &cookie).ok_or(ConsoleError::SignedOut)?;
        let verdict =
            review(&request.context.core, token.expose(), ScopeEnforcer::at_gateway(request.settings())).await?;
        let user = verdict.map_err(|_| ConsoleError::SignedOut)?;
        Ok(Self { request, caller: Caller::new(&request.context, &user)?, user, token })
    }

    /// The name of the OAuthAccessToken with which they are signed in.
    pub fn token_name(&self) -> String {
        object_name(self.token.expose()).unwrap_or_default()
    }

    /// The same person, for the rules about their own account.
    pub async fn session(&self) -> Result<Session, ConsoleError> {
        Ok(Session::of(&self.request.context, self.token.expose()).await?)
    }

    pub async fn delete_token(&self, name: &str) -> Result<(), ConsoleError> {
        self.send::<Value>(Method::DELETE, &path_of(OWN_TOKENS, name), None).await.map(drop)
    }

    /// The entries of the menu that they may see.
    pub async fn menu(&self) -> Result<Vec<Page>, ConsoleError> {
        let entries: Vec<Page> = Page::ALL.into_iter().filter(|page| page.section() == *page).collect();
        let answers = try_join_all(entries.iter().copied().map(|page| self.may_see(page))).await?;
        Ok(entries.into_iter().zip(answers).filter_map(|(page, may_see)| may_see.then_some(page)).collect())
    }

    async fn may_see(&self, page: Page) -> Result<bool, ConsoleError> {
        match page.right(&self.request.settings().bundle) {
            Some(action) => self.may(action).await,
            None => Ok(true),
        }
    }

    /// Whether the cluster would allow them this request.
    pub async fn may(&self, Action { verb, group, resource, name }: Action<'_>) -> Result<bool, ConsoleError> {
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "name": name});
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let answer: Value = self.send(Method::POST, path, Some(review)).await?;
        Ok(answer.pointer("/status/allowed") == Some(&Value::Bool(true)))
    }

    /// An object that does not exist reads as its default.
    pub async fn get<T: Default + DeserializeOwned>(&self, path: &str) -> Result<T, ConsoleError> {
        self.send(Method::GET, path, None).await
    }

    /// The `spec` or `status` of an object that is not in a namespace. One that cannot be parsed reads as its default.
    pub async fn get_section<T: Default + DeserializeOwned>(
        &self,
        kind: ApiKind,
        name: &str,
        field: &str,
    ) -> Result<T, ConsoleError> {
        Ok(section(&self.get(&format!("{}/{name}", kind.path(""))).await?, field).unwrap_or_default())
    }

    /// Whether they may change the object of this kind that is named `cluster`.
    pub async fn may_patch(&self, kind: ApiKind) -> Result<bool, ConsoleError> {
        self.may(Action { verb: "patch", group: kind.group, resource: kind.plural, name: CLUSTER }).await
    }

    /// Changes the spec of the object named `cluster`, by the merge patch that `patch_for` makes for the whole object.
    /// If someone else writes meanwhile, the object is read again.
    pub async fn patch_spec(
        &self,
        kind: ApiKind,
        patch_for: impl Fn(&Value) -> Result<Value, ConsoleError>,
    ) -> Result<(), ConsoleError> {
        let path = path_of(&kind.path(""), CLUSTER);
        for _ in 0..ATTEMPTS {
            let object: Value = self.get(&path).await?;
            let version = object.pointer("/metadata/resourceVersion");
            let version = version.ok_or_else(|| ConsoleError::Invalid(format!("{}/cluster is missing", kind.kind)))?;
            let patch = json!({"metadata": {"resourceVersion": version}, "spec": patch_for(&object)?});
            // Without this, the cluster would drop a field that it does not know, and report success.
            match self.send::<Value>(Method::PATCH, &format!("{path}?fieldValidation=Strict"), Some(patch)).await {
                Err(ConsoleError::Conflict(_)) => {}
                outcome => return outcome.map(drop),
            }
        }
        Err(ConsoleError::Conflict(format!("{}/cluster keeps changing; try again", kind.kind)))
    }

    /// Adds a change that has been made to the history. If that fails, this returns a sentence that says so.
    pub async fn report(&self, event: ReportedEvent, user: &str, detail: &str) -> Option<String> {
        let report = ChangeReport { event, user: user.to_owned(), detail: detail.to_owned() };
        let refusal = history::report(&self.caller, &report).await.err()?;
        Some(format!("The change is not in the history: {refusal}."))
    }

    pub async fn send<T: Default + DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<T, ConsoleError> {
        let answer = tokio::time::timeout(DEADLINE, self.exchange(method, path, body)).await;
        let (status, bytes) = answer.map_err(|_| unavailable("the cluster's API does not answer"))??;
        let mut answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let message = |answer: &Value| answer.get("message").and_then(Value::as_str).unwrap_or_default().to_owned();
        match status {
            _ if status.is_success() && answer.is_object() => {
                drop_nulls(&mut answer);
                serde_json::from_value(answer).map_err(|_| unavailable("the cluster's answer could not be read"))
            }
            _ if status.is_success() => Err(unavailable("the cluster's answer could not be read")),
            // A 404 that names no object means that the whole API is missing, so a revocation has not happened.
            StatusCode::NOT_FOUND if answer.pointer("/details/name").is_some() => Ok(T::default()),
            StatusCode::FORBIDDEN => Err(ConsoleError::Forbidden(message(&answer))),
            StatusCode::CONFLICT => Err(ConsoleError::Conflict(message(&answer))),
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY => {
                Err(ConsoleError::Invalid(message(&answer)))
            }
            // The token is good here, so signing in again would only go round in a circle.
            StatusCode::UNAUTHORIZED => Err(unavailable("the cluster's API does not accept Portcullis's tokens")),
            _ => Err(unavailable(&format!("the cluster's API answers {status}"))),
        }
    }

    /// Returns a function that sends a request through the gateway, with the visitor's token and address.
    pub fn gateway(&self) -> impl Fn(http::Request<Body>) -> BoxFuture<'static, Result<Response, Status>> + use<> {
        let (issuer, source) = (self.request.issuer.clone(), SocketAddr::new(self.request.context.source, 0));
        let credentials = HeaderValue::try_from(format!("Bearer {}", self.token.expose()));
        move |mut request| {
            let Ok(credentials) = &credentials else { return Box::pin(async { Err(Status::unauthorized()) }) };
            request.headers_mut().insert(header::AUTHORIZATION, credentials.clone());
            request.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static("portcullis-console"));
            request.extensions_mut().insert(ConnectInfo(source));
            (issuer.cluster_api)(request)
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<(StatusCode, Bytes), ConsoleError> {
        let media_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, media_type)
            .body(body.map_or_else(Body::empty, |json| json.to_string().into()))
            .map_err(|_| ConsoleError::Forbidden("that is not a valid name".to_owned()))?;
        let response = self.gateway()(request).await.map_err(|status| match status.code {
            StatusCode::UNAUTHORIZED => ConsoleError::SignedOut,
            StatusCode::FORBIDDEN => ConsoleError::Forbidden(status.message),
            _ => ConsoleError::Unavailable(status.message),
        })?;
        let status = response.status();
        let bytes = body::read(response.into_body(), MAX_ANSWER_BYTES).await;
        Ok((status, bytes.map_err(|_| unavailable("the cluster's answer broke off, or was over 32 MiB"))?))
    }
}
