//! The person whose request the gateway answers, and requests to the cluster that are made as that person.

use crate::gateway::Gateway;
use crate::gateway::unauthorized;
use crate::{impersonation, impersonation_headers, tokens};
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use portcullis_identity::Outage;
use portcullis_identity::cluster::UserInfo;
use portcullis_identity::review::{ScopeEnforcer, review};
use portcullis_replica::headers::{credentials, media_type};
use portcullis_replica::{Params, Replica, RequestAttributes, Status, authz, drop_nulls, source_address};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) const JSON: &str = "application/json";
const MAX_RESPONSE_BYTES: usize = 16 * 1024 * 1024;
/// Clients act on these reasons. For any other, they go by the status code.
const KNOWN_REASONS: [&str; 8] =
    ["AlreadyExists", "BadRequest", "Conflict", "Expired", "Forbidden", "Invalid", "NotFound", "Unauthorized"];

/// Returns `None` unless the request's only credential is a token of ours in its `Authorization` header.
pub(super) async fn token_holder(gateway: &Gateway, headers: &HeaderMap) -> Result<Option<UserInfo>, Status> {
    let Some(token) = tokens::find_our_token(headers, false)? else { return Ok(None) };
    if credentials(headers, "Bearer").is_none() || !tokens::is_only_credential(headers, &token) {
        return Ok(None);
    }
    let core = &gateway.replica.core;
    let enforcer = ScopeEnforcer::at_gateway(&*core.settings()?);
    review(core, &token, enforcer).await?.map(Some).map_err(unauthorized)
}

pub(super) struct Caller<'a> {
    gateway: &'a Gateway,
    /// The holder of the token, or the target of their `--as`.
    pub user: UserInfo,
    pub request: Parts,
}

impl<'a> Caller<'a> {
    pub async fn new(gateway: &'a Gateway, holder: UserInfo, request: Parts) -> Result<Self, Status> {
        let target = impersonation::impersonated_user(&gateway.replica, &holder, &request).await?;
        Ok(Self { gateway, user: impersonation::with_implicit_groups(target.unwrap_or(holder)), request })
    }

    pub fn replica(&self) -> &Replica {
        &self.gateway.replica
    }

    pub fn query(&self) -> Params {
        Params::of_query(&self.request.uri)
    }

    /// `path`, with the query of the caller's own request.
    pub fn with_query(&self, path: &str) -> String {
        format!("{path}?{}", self.request.uri.query().unwrap_or_default())
    }

    pub fn parse_json<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, Status> {
        if !["", JSON].contains(&media_type(&self.request.headers).as_str()) {
            return Err(Status::unsupported_media_type("the gateway accepts this kind only as application/json"));
        }
        let malformed = |error| Status::bad_request(format!("the request body is malformed: {error}"));
        let mut object = serde_json::from_slice(body).map_err(malformed)?;
        drop_nulls(&mut object);
        serde_json::from_value(object).map_err(malformed)
    }

    /// Whether both the token's scopes and the cluster's authorizers allow `action`.
    pub async fn may(&self, action: &RequestAttributes) -> Result<bool, Outage> {
        authz::allows(self.replica(), &self.user, action).await
    }

    pub async fn require_scope(&self, action: &RequestAttributes) -> Result<(), Status> {
        impersonation::require_scope(self.replica(), &self.user, action, source_address(&self.request.extensions)).await
    }

    pub async fn require(&self, action: &RequestAttributes) -> Result<(), Status> {
        self.require_scope(action).await?;
        if self.may(action).await? {
            return Ok(());
        }
        Err(Status::forbidden(format!("forbidden: User {:?} cannot {}", self.user.username, action.describe())))
    }

    /// A request with the caller's token and `--as`, which asks for JSON.
    pub fn new_request(&self, method: Method, path: &str, body: Body) -> Result<Request, Status> {
        let own_headers = &self.request.headers;
        let kept = own_headers.iter().filter(|(name, _)| [header::AUTHORIZATION, header::USER_AGENT].contains(name));
        let mut builder = Request::builder().method(method).uri(path);
        for (name, value) in kept.chain(impersonation_headers::requested_headers(own_headers)) {
            builder = builder.header(name, value);
        }
        let builder = builder.header(header::ACCEPT, JSON).header(header::CONTENT_TYPE, JSON);
        let mut request = builder.body(body).map_err(|_| Status::bad_request("malformed URL"))?;
        request.extensions_mut().clone_from(&self.request.extensions);
        Ok(request)
    }

    /// Forwards a request with all the checks that the caller's own would get. Any answer but a success is an error.
    pub async fn send(&self, request: Request) -> Result<Response, Status> {
        let response = Box::pin(self.gateway.forward(request)).await?;
        let code = response.status();
        if code.is_success() {
            return Ok(response);
        }
        let failure: meta::Status = serde_json::from_slice(&read_body(response.into_body()).await?).unwrap_or_default();
        let message = failure.message.unwrap_or_else(|| format!("kube-apiserver answered {code}"));
        if code == StatusCode::TOO_MANY_REQUESTS {
            return Err(Status::unavailable(message));
        }
        let reason = KNOWN_REASONS.into_iter().find(|known| failure.reason.as_deref() == Some(known));
        Err(Status::new(code, reason.unwrap_or_default(), message).with_details(failure.details.unwrap_or_default()))
    }

    pub async fn get(&self, path: &str) -> Result<Value, Status> {
        self.call(Method::GET, path, Body::empty()).await
    }

    pub async fn post(&self, path: &str, object: &Value) -> Result<Value, Status> {
        self.call(Method::POST, path, object.to_string().into()).await
    }

    async fn call(&self, method: Method, path: &str, body: Body) -> Result<Value, Status> {
        let response = self.send(self.new_request(method, path, body)?).await?;
        Ok(serde_json::from_slice(&read_body(response.into_body()).await?).map_err(Outage::cluster)?)
    }
}

pub(super) async fn read_body(body: Body) -> Result<Bytes, Status> {
    axum::body::to_bytes(body, MAX_RESPONSE_BYTES).await.map_err(|_| {
        let message = "kube-apiserver's answer broke off, or was larger than 16 MiB";
        Status::new(StatusCode::BAD_GATEWAY, "InternalError", message)
    })
}
