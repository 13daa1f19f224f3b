//! `/logout`: ends the browser's session at the issuer, and no token.

use crate::request::Request;
use crate::response::found;
use crate::{cookies, pages};
use axum::response::Response;

/// This needs no CSRF token, because OpenShift's console posts here from its own origin without one.
pub(crate) async fn post(request: Request) -> Response {
    let then = request.form.get("then").or(request.query.get("then"));
    let response = match then.filter(|then| is_server_relative(then)) {
        Some(then) => found(then),
        None => pages::render(&pages::LoggedOut),
    };
    cookies::remove(&request, cookies::SESSION, response)
}

/// Browsers read `//host` and `/\host` as another site, and skip tabs and line breaks while they do.
fn is_server_relative(target: &str) -> bool {
    target.starts_with('/')
        && !target.starts_with("//")
        && target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}
