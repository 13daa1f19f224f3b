//! `/oauth/revoke` (RFC 7009) and `/oauth/introspect` (RFC 7662).

use crate::client_auth::authenticate_client;
use crate::request::Request;
use crate::response::or_json_error;
use axum::Json;
use axum::response::Response;
use portcullis_identity::{Refusal, grant};

pub(crate) async fn revoke(request: Request) -> Response {
    let outcome = async {
        let client = authenticate_client(&request).await?;
        grant::revoke(&request.context, &client, token(&request)?).await
    };
    or_json_error(outcome.await)
}

pub(crate) async fn introspect(request: Request) -> Response {
    let outcome = async {
        let client = authenticate_client(&request).await?;
        grant::introspect(&request.context, &client, token(&request)?).await.map(Json)
    };
    or_json_error(outcome.await)
}

fn token(request: &Request) -> Result<&str, Refusal> {
    request.form.get("token").ok_or_else(|| request.malformed("token is missing"))
}
