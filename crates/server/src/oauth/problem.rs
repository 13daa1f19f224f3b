//! OAuth's errors. Descriptions are ours: they never repeat what the caller sent.

use super::pages;
use crate::net::body::BodyError;
use crate::replica::Outage;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde_json::json;

#[derive(Debug)]
pub(super) struct Problem {
    status: StatusCode,
    pub code: &'static str,
    pub description: String,
}

impl Problem {
    pub fn new(code: &'static str, description: impl Into<String>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, code, description: description.into() }
    }

    pub fn invalid_request(description: impl Into<String>) -> Self {
        Self::new("invalid_request", description)
    }

    pub fn invalid_grant(description: &str) -> Self {
        Self::new("invalid_grant", description)
    }

    pub fn access_denied(description: impl Into<String>) -> Self {
        Self::new("access_denied", description)
    }

    pub fn unauthorized_client(description: &str) -> Self {
        Self::new("unauthorized_client", description)
    }

    pub fn repeated(parameter: &str) -> Self {
        Self::invalid_request(format!("{parameter} is given more than once"))
    }

    pub fn page(&self, call: &super::Call) -> Response {
        let page = pages::Failure { description: &self.description };
        let custom = call.settings.custom_pages.failure(&page, self.code, &call.headers);
        (self.status, custom.unwrap_or_else(|| pages::render(&page))).into_response()
    }
}

impl From<Outage> for Problem {
    fn from(outage: Outage) -> Self {
        Self { status: StatusCode::SERVICE_UNAVAILABLE, code: "temporarily_unavailable", description: outage.report() }
    }
}

impl From<portcullis_store::Error> for Problem {
    fn from(error: portcullis_store::Error) -> Self {
        Outage::from(error).into()
    }
}

impl From<portcullis_pki::Error> for Problem {
    fn from(error: portcullis_pki::Error) -> Self {
        Outage::from(error).into()
    }
}

impl From<BodyError> for Problem {
    fn from(error: BodyError) -> Self {
        Self { status: error.status(), ..Self::invalid_request(error.to_string()) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let retry = (self.status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "1")]);
        (self.status, retry, Json(json!({"error": self.code, "error_description": self.description}))).into_response()
    }
}
