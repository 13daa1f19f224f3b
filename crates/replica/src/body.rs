//! Reads a request body within a size and a time.

use axum::body::Body;
use bytes::Bytes;
use http::StatusCode;
use http_body::Body as _;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use std::time::Duration;

pub const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the request body is larger than {0} bytes")]
    TooLarge(usize),
    #[error("the request body did not arrive within 10 seconds")]
    TooSlow,
    #[error("the request body broke off")]
    Broken,
}

impl BodyError {
    pub fn status(self) -> StatusCode {
        match self {
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Broken => StatusCode::BAD_REQUEST,
        }
    }
}

/// Refuses a body that announces more than `limit` bytes, and cuts off one that turns out to have more.
pub fn limit(body: Body, limit: usize) -> Result<Limited<Body>, BodyError> {
    let fits = usize::try_from(body.size_hint().lower()).is_ok_and(|announced| announced <= limit);
    if fits { Ok(Limited::new(body, limit)) } else { Err(BodyError::TooLarge(limit)) }
}

pub async fn read(body: Body, most: usize) -> Result<Bytes, BodyError> {
    match tokio::time::timeout(DEADLINE, limit(body, most)?.collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(BodyError::TooLarge(most)),
        Ok(Err(_)) => Err(BodyError::Broken),
        Err(_) => Err(BodyError::TooSlow),
    }
}
