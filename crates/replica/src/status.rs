//! Errors in the form that Kubernetes clients read.

use crate::body::BodyError;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{self as meta, StatusDetails};
use portcullis_identity::Outage;
use portcullis_store::Error as StoreError;

#[derive(Debug)]
pub struct Status {
    pub code: StatusCode,
    pub reason: &'static str,
    pub message: String,
    details: Box<StatusDetails>,
}

impl Status {
    pub fn new(code: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self { code, reason, message: message.into(), details: Box::default() }
    }

    pub fn with_details(self, details: StatusDetails) -> Self {
        Self { details: Box::new(details), ..self }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "BadRequest", message)
    }

    pub fn unauthorized() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "Unauthorized", "Unauthorized")
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "Forbidden", message)
    }

    pub fn no_such_path() -> Self {
        Self::new(StatusCode::NOT_FOUND, "NotFound", "the server could not find the requested resource")
    }

    pub fn method_not_allowed() -> Self {
        let message = "the server does not allow this method on the requested resource";
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", message)
    }

    pub fn unsupported_media_type(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "UnsupportedMediaType", message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "RequestEntityTooLarge", message)
    }

    pub fn expired(message: impl Into<String>) -> Self {
        Self::new(StatusCode::GONE, "Expired", message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", message)
    }

    /// The `Status` object that is sent to the client.
    pub fn into_object(self) -> meta::Status {
        meta::Status {
            status: Some("Failure".to_owned()),
            code: Some(self.code.as_u16().into()),
            reason: Some(self.reason.to_owned()),
            message: Some(self.message),
            details: Some(*self.details),
            ..meta::Status::default()
        }
    }
}

impl From<Outage> for Status {
    fn from(outage: Outage) -> Self {
        outage.log();
        Self::unavailable(outage.public_message())
    }
}

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::TooLarge => Self::too_large(error.to_string()),
            StoreError::Unreadable { .. } => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "InternalError", error.to_string())
            }
            other => Outage::from(other).into(),
        }
    }
}

impl From<BodyError> for Status {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::TooLarge(_) => Self::too_large(error.to_string()),
            BodyError::TooSlow | BodyError::Broken => Self::new(error.status(), "BadRequest", error.to_string()),
        }
    }
}

impl IntoResponse for Status {
    fn into_response(self) -> Response {
        let code = self.code;
        let mut response = (code, Json(self.into_object())).into_response();
        if code == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
