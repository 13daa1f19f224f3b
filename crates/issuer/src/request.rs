//! One request to the issuer, read within its limits.

use crate::pages;
use crate::response::{json_error, refused};
use crate::state::Issuer;
use axum::extract::FromRequest;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, Method, StatusCode};
use portcullis_identity::login::FrontProxyAssertion;
use portcullis_identity::{Context, Error, ErrorCode, Refusal, Settings};
use portcullis_replica::headers::{accept, media_type};
use portcullis_replica::{Params, Peer, body, source_address};
use std::net::Ipv6Addr;
use std::sync::Arc;

const MAX_FORM_BYTES: usize = 32 * 1024;

pub(crate) struct Request {
    pub issuer: Arc<Issuer>,
    /// Every rule of the identity core takes this.
    pub context: Context,
    pub headers: HeaderMap,
    pub query: Params,
    pub form: Params,
    peer: Option<Arc<Peer>>,
}

/// Why a request did not reach its handler.
pub(crate) struct Rejection {
    pub refusal: Refusal,
    /// A body that is too large or too slow has a status of its own.
    status: Option<StatusCode>,
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, status: None }
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let mut response = json_error(&self.refusal);
        *response.status_mut() = self.status.unwrap_or(response.status());
        response
    }
}

impl FromRequest<Arc<Issuer>> for Request {
    type Rejection = Rejection;

    async fn from_request(request: axum::extract::Request, issuer: &Arc<Issuer>) -> Result<Self, Rejection> {
        let (parts, body) = request.into_parts();
        let source = source_address(&parts.extensions).unwrap_or(Ipv6Addr::UNSPECIFIED.into());
        let mut context = Context::new(issuer.replica.core.clone(), source)?;
        let mut form = Params::default();
        if parts.method == Method::POST {
            let bytes = body::read(body, MAX_FORM_BYTES).await.map_err(|error| Rejection {
                refusal: context.refuse(Error::Malformed(error.to_string())),
                status: Some(error.status()),
            })?;
            if !bytes.is_empty() && media_type(&parts.headers) != "application/x-www-form-urlencoded" {
                let why = "the body must be application/x-www-form-urlencoded";
                return Err(context.refuse(Error::Malformed(why.to_owned())).into());
            }
            form = Params::parse(bytes);
        }
        let query = Params::of_query(&parts.uri);
        if let Some(client_id) = form.get("client_id").or(query.get("client_id")) {
            context.set_client_id(client_id);
        }
        let peer = parts.extensions.get().cloned();
        Ok(Self { issuer: issuer.clone(), context, headers: parts.headers, query, form, peer })
    }
}

impl Request {
    pub fn settings(&self) -> &Settings {
        &self.context.settings
    }

    /// Writes `error` to the audit log.
    pub fn refuse(&self, error: impl Into<Error>) -> Refusal {
        self.context.refuse(error)
    }

    pub fn malformed(&self, why: impl Into<String>) -> Refusal {
        self.refuse(Error::Malformed(why.into()))
    }

    /// RFC 6749 forbids a repeated parameter, which two readers could read in two ways.
    pub fn require_unrepeated(&self, params: &Params, names: &[&'static str]) -> Result<(), Refusal> {
        match params.repeated(names) {
            Some(name) => Err(self.refuse(Error::RepeatedParameter(name))),
            None => Ok(()),
        }
    }

    /// The account that a front proxy names, if this request comes from one.
    pub fn front_proxy_assertion(&self) -> Option<FrontProxyAssertion<'_>> {
        let chain = self.peer.as_ref().map(|peer| peer.chain()).filter(|chain| !chain.is_empty())?;
        let headers: Vec<_> = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
        FrontProxyAssertion::find(&self.context, chain, &headers)
    }

    pub fn is_from_front_proxy(&self) -> bool {
        self.front_proxy_assertion().is_some()
    }

    pub fn accepts_html(&self) -> bool {
        accept(&self.headers).contains("text/html")
    }

    /// A refusal is a page for a browser, and JSON for a program.
    pub fn respond(&self, outcome: Result<Response, Refusal>) -> Response {
        match outcome {
            Ok(response) => response,
            Err(refusal) if self.accepts_html() => self.error_page(&refusal),
            Err(refusal) => json_error(&refusal),
        }
    }

    fn error_page(&self, refusal: &Refusal) -> Response {
        let page = pages::Failure { description: &refusal.to_string() };
        // Custom pages are written for OpenShift, and know only its codes.
        let code = match refusal.error().code() {
            ErrorCode::TemporarilyUnavailable => "authentication_error",
            code => code.as_str(),
        };
        let custom = self.issuer.custom_pages.load().failure(&page, code, &self.headers);
        refused(refusal, custom.unwrap_or_else(|| pages::render(&page)))
    }
}
