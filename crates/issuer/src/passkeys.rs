//! The one script that any page has, and `/passkey`, where a person logs in without a password.

use crate::authorize_params::AuthorizeParams;
use crate::cookies;
use crate::pages::render;
use crate::request::Request;
use crate::response::{found, refused};
use askama::Template;
use axum::response::{IntoResponse, Response};
use http::header;
use portcullis_identity::factors::{PasskeyAnswer, PasskeyPrompt};
use portcullis_identity::{Refusal, login};

pub(crate) const SCRIPT: &str = include_str!("../templates/passkey.js");
/// The script may run, but can neither make a request nor turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

#[derive(Template)]
#[template(path = "passkey_login.html")]
struct PasskeyLogin<'a> {
    passkey: PasskeyPrompt,
    then: &'a str,
    csrf: &'a str,
    error: Option<String>,
}

/// For a page that has the macro `passkey_button`.
pub(crate) fn allow_script(response: Response) -> Response {
    ([(header::CONTENT_SECURITY_POLICY, POLICY)], response).into_response()
}

/// What the script has put in the form, if it has.
pub(crate) fn answer_in(request: &Request) -> Option<PasskeyAnswer<'_>> {
    Some(PasskeyAnswer { state: request.form.text("passkey_state"), response: request.form.get("passkey")? })
}

pub(crate) async fn get(request: Request) -> Response {
    let then = AuthorizeParams::from_then(&request, request.query.text("then"));
    request.respond(then.and_then(|then| show(&request, &then, None)))
}

pub(crate) async fn post(request: Request) -> Response {
    request.respond(submit(&request).await)
}

fn show(request: &Request, then: &AuthorizeParams, error: Option<String>) -> Result<Response, Refusal> {
    let passkey = login::begin_with_passkey(&request.context)?;
    let page = |csrf: &str| allow_script(render(&PasskeyLogin { passkey, then: &then.url(), csrf, error }));
    cookies::page_with_form(request, page)
}

async fn submit(request: &Request) -> Result<Response, Refusal> {
    cookies::require_own_form(request)?;
    let then = AuthorizeParams::from_then(request, request.form.text("then"))?;
    let answer = answer_in(request).ok_or_else(|| request.malformed("passkey is missing"))?;
    match login::with_passkey(&request.context, answer).await {
        Ok(login) => cookies::keep_login(request, &login, found(&then.url())),
        Err(refusal) => Ok(refused(&refusal, show(request, &then, Some(refusal.to_string()))?)),
    }
}
