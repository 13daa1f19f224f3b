//! Reads a request body with limits on its size and on how long it may take.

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

/// Refuses a body that announces more than `max_bytes`, and cuts off one that turns out to have more.
pub fn limit(body: Body, max_bytes: usize) -> Result<Limited<Body>, BodyError> {
    let fits = usize::try_from(body.size_hint().lower()).is_ok_and(|announced| announced <= max_bytes);
    if fits { Ok(Limited::new(body, max_bytes)) } else { Err(BodyError::TooLarge(max_bytes)) }
}

pub async fn read(body: Body, max_bytes: usize) -> Result<Bytes, BodyError> {
    match tokio::time::timeout(DEADLINE, limit(body, max_bytes)?.collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(BodyError::TooLarge(max_bytes)),
        Ok(Err(_)) => Err(BodyError::Broken),
        Err(_) => Err(BodyError::TooSlow),
    }
}
