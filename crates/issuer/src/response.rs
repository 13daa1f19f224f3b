//! The forms that answers take.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use portcullis_identity::{Error, ErrorCode, Refusal};
use serde_json::json;

/// `oc` follows no other redirect status.
pub(crate) fn found(location: &str) -> Response {
    (StatusCode::FOUND, [(header::LOCATION, location)]).into_response()
}

/// The answer of an endpoint that only programs call.
pub(crate) fn or_json_error(outcome: Result<impl IntoResponse, Refusal>) -> Response {
    outcome.map_err(|refusal| json_error(&refusal)).into_response()
}

pub(crate) fn json_error(refusal: &Refusal) -> Response {
    let body = json!({"error": refusal.error().code().as_str(), "error_description": refusal.to_string()});
    refused(refusal, Json(body))
}

/// Gives `body` the status and the headers that go with `refusal`.
pub(crate) fn refused(refusal: &Refusal, body: impl IntoResponse) -> Response {
    let retry_after = refusal.error().retry_after_seconds().map(|seconds| [(header::RETRY_AFTER, seconds)]);
    (status_of(refusal.error()), retry_after, body).into_response()
}

fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::InvalidBearerToken => StatusCode::UNAUTHORIZED,
        Error::WrongPassword
        | Error::ProviderRefused { .. }
        | Error::LoginDenied(_)
        | Error::MissingFactor
        | Error::WrongCode
        | Error::SpentCode
        | Error::PasskeyRefused
        | Error::PasskeyAloneNotEnough
        | Error::FactorUnreadable
        | Error::StaleProof
        | Error::Forbidden(_)
        | Error::InsufficientScope
        | Error::SignedOut
        | Error::ClusterForbids(_) => StatusCode::FORBIDDEN,
        Error::NotFound(_) => StatusCode::NOT_FOUND,
        Error::Conflict(_) => StatusCode::CONFLICT,
        Error::RateLimited { .. } => StatusCode::TOO_MANY_REQUESTS,
        _ if error.code() == ErrorCode::TemporarilyUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}
