//! `/logout`: ends the browser's session at the issuer, and no token.

use crate::request::Request;
use crate::response::found;
use crate::{cookies, pages};
use axum::response::Response;
use portcullis_api::redirect;

/// This needs no CSRF token, because OpenShift's console posts here from its own origin without one.
pub(crate) async fn post(request: Request) -> Response {
    let then = request.form.get("then").or(request.query.get("then"));
    let response = match then.and_then(|then| destination(then, &request.settings().bundle.console_url)) {
        Some(destination) => found(&destination),
        None => pages::render(&pages::LoggedOut),
    };
    cookies::remove_session(&request, response)
}

/// A logout may lead to a page of ours, or back to OpenShift's console.
fn destination(then: &str, console_url: &str) -> Option<String> {
    if is_server_relative(then) {
        return Some(then.to_owned());
    }
    redirect::resolve(&[console_url.to_owned()], Some(then)).ok().map(String::from)
}

/// Browsers read `//host` and `/\host` as another site, and skip tabs and line breaks while they do.
fn is_server_relative(target: &str) -> bool {
    target.starts_with('/')
        && !target.starts_with("//")
        && target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logout_returns_only_to_our_own_pages_and_to_the_console() {
        let console = "https://console.apps.example";
        for allowed in ["/oauth/token/request", "https://console.apps.example/", "https://console.apps.example/k8s?a=1"]
        {
            assert_eq!(destination(allowed, console).as_deref(), Some(allowed));
        }
        for refused in [
            "http://console.apps.example/",
            "https://console.apps.example:8443/",
            "https://console.apps.example.other.example/",
            "https://console.apps.example@other.example/",
            "//console.apps.example/",
            "/\\other.example",
            "",
        ] {
            assert_eq!(destination(refused, console), None, "{refused}");
        }
        assert_eq!(destination("https://console.apps.example/", ""), None);
    }
}
