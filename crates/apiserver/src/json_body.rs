//! Reads a request body as JSON.

use portcullis_replica::Status;
use serde_json::Value;

pub(crate) fn require_json(media_type: &str) -> Result<(), Status> {
    match media_type {
        "application/json" | "" => Ok(()),
        _ => Err(Status::unsupported_media_type("the body must be application/json")),
    }
}

/// The parser also limits nesting, to 127 levels.
pub(crate) fn parse_json(body: &[u8]) -> Result<Value, Status> {
    serde_json::from_slice(body).map_err(|error| Status::bad_request(format!("the body is not valid JSON: {error}")))
}
