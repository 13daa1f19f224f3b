//! Hands whatever credentials a request carries to the login state machine.

use crate::cookies;
use crate::request::Request;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::Secret;
use portcullis_identity::login::{self, Authenticated, LoginStep, Method, PasswordAttempt};
use portcullis_identity::{LoginProvider, Refusal};
use portcullis_replica::headers::credentials;

/// Returns `None` if the person must be asked to log in: they sent nothing, wrong credentials, or an old cookie.
///
/// Credentials, when present, decide alone. A wrong password never falls back on a session.
pub(crate) async fn authenticate(
    request: &Request,
    provider: Option<&LoginProvider>,
) -> Result<Option<LoginStep>, Refusal> {
    let context = &request.context;
    // This comes first, because a proxy that takes passwords passes them on, and they are meant for nobody else.
    if let Some(assertion) = request.front_proxy_assertion() {
        return login::with_front_proxy(context, assertion, session(request).await?).await.map(Some);
    }
    if let Some((name, password)) = basic_credentials(request)? {
        let known_browser = cookies::get(request, cookies::KNOWN_BROWSER);
        let known_browser_cookie = known_browser.as_deref();
        let attempt =
            PasswordAttempt { name: &name, password: &password, method: Method::Basic, provider, known_browser_cookie };
        return match login::with_password(context, attempt).await {
            Err(refusal) if refusal.error().is_about_credentials() => Ok(None),
            outcome => outcome.map(Some),
        };
    }
    Ok(session(request).await?.map(LoginStep::Done))
}

async fn session(request: &Request) -> Result<Option<Authenticated>, Refusal> {
    match cookies::session(request) {
        Some(cookie) => login::with_session_cookie(&request.context, &cookie).await,
        None => Ok(None),
    }
}

/// The name and password in an HTTP Basic header, if there is one.
pub(crate) fn basic_credentials(request: &Request) -> Result<Option<(String, Secret)>, Refusal> {
    let Some(encoded) = credentials(&request.headers, "Basic") else { return Ok(None) };
    let decoded = STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok()).map(Secret::from);
    match decoded.as_ref().and_then(|text| text.expose().split_once(':')) {
        Some((name, password)) => Ok(Some((name.to_owned(), password.into()))),
        None => Err(request.malformed("Basic credentials must be name:password, in UTF-8 and base64")),
    }
}
