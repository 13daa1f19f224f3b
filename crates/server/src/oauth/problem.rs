//! OAuth's errors. Descriptions are ours: they never repeat what the caller sent.

use super::pages;
use crate::net::body::BodyError;
use crate::replica::Outage;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderName, StatusCode, header};
use serde_json::json;
use std::time::Duration;

#[derive(Debug)]
pub(crate) struct Problem {
    pub status: StatusCode,
    retry_after_seconds: Option<u64>,
    /// The audit log has it already, or it is no decision.
    pub is_audited: bool,
    pub code: &'static str,
    pub description: String,
}

impl Problem {
    pub fn new(code: &'static str, description: impl Into<String>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            retry_after_seconds: None,
            is_audited: false,
            code,
            description: description.into(),
        }
    }

    pub fn forbidden(code: &'static str, description: impl Into<String>) -> Self {
        Self { status: StatusCode::FORBIDDEN, ..Self::new(code, description) }
    }

    pub fn unavailable(description: impl Into<String>) -> Self {
        let problem = Self::new("temporarily_unavailable", description);
        Self { status: StatusCode::SERVICE_UNAVAILABLE, retry_after_seconds: Some(1), ..problem }
    }

    pub fn too_many(what: &str, wait: Duration) -> Self {
        let seconds = wait.as_secs() + 1;
        let problem = Self::new("slow_down", format!("{what}; try again in {seconds} s"));
        Self { status: StatusCode::TOO_MANY_REQUESTS, retry_after_seconds: Some(seconds), ..problem }
    }

    #[must_use]
    pub fn audited(self) -> Self {
        Self { is_audited: true, ..self }
    }

    pub fn retry_after(&self) -> Option<[(HeaderName, u64); 1]> {
        self.retry_after_seconds.map(|seconds| [(header::RETRY_AFTER, seconds)])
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
        let custom = call.settings.custom_pages.failure(
            &page,
            if self.status.is_server_error() { "authentication_error" } else { self.code },
            &call.headers,
        );
        (self.status, self.retry_after(), custom.unwrap_or_else(|| pages::render(&page))).into_response()
    }
}

impl From<Outage> for Problem {
    fn from(outage: Outage) -> Self {
        Self::unavailable(outage.report())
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
        (self.status, self.retry_after(), Json(json!({"error": self.code, "error_description": self.description})))
            .into_response()
    }
}
