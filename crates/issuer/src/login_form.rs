//! `/login`: the form for a name and a password.

use crate::authorize_params::AuthorizeParams;
use crate::request::Request;
use crate::response::found;
use crate::{cookies, pages, paths, second_step};
use axum::extract::Path;
use axum::response::Response;
use portcullis_api::well_known::TOKEN_REQUEST_PATH;
use portcullis_identity::factors::why_no_passkeys;
use portcullis_identity::login::{self, Method, PasswordAttempt};
use portcullis_identity::{Denial, Error, LoginProvider, Refusal};
use portcullis_replica::Params;

/// `reason` says why the form is shown again, in OpenShift's words.
pub(crate) fn send_to_form(
    request: &Request,
    provider: &LoginProvider,
    then: &AuthorizeParams,
    reason: Option<&str>,
) -> Response {
    let mut query = Params::default();
    if let Some(reason) = reason {
        query = query.with("reason", reason);
    }
    let query = query.with("then", &then.url());
    found(&format!("{}?{}", paths::login_form(request.settings(), provider), query.encode()))
}

pub(crate) async fn get(name: Option<Path<String>>, request: Request) -> Response {
    match request.query.get("then") {
        Some(then) => request.respond(show(&request, name, then)),
        // A bookmark of the bare form has nowhere to return to.
        None => found(TOKEN_REQUEST_PATH),
    }
}

pub(crate) async fn post(name: Option<Path<String>>, request: Request) -> Response {
    request.respond(submit(&request, name).await)
}

fn show(request: &Request, name: Option<Path<String>>, then: &str) -> Result<Response, Refusal> {
    let provider = provider_in_path(request, name)?;
    let then = AuthorizeParams::from_then(request, then)?.url();
    let action = paths::login_form(request.settings(), provider);
    let error = request.query.get("reason").map(explain);
    let passkey_link = why_no_passkeys(request.settings())
        .is_none()
        .then(|| format!("{}?{}", paths::PASSKEY_LOGIN, Params::default().with("then", &then).encode()));
    cookies::page_with_form(request, |csrf| {
        let page = pages::Login { provider: &provider.name, action: &action, then: &then, csrf, error, passkey_link };
        let custom = request.issuer.custom_pages.load().login(&page, request.query.text("reason"), &request.headers);
        custom.unwrap_or_else(|| pages::render(&page))
    })
}

async fn submit(request: &Request, name: Option<Path<String>>) -> Result<Response, Refusal> {
    let provider = provider_in_path(request, name)?;
    // A custom page that posts to its own address has `then` in the query, and needs no field for it.
    let then = AuthorizeParams::from_then(request, request.form.get("then").unwrap_or(request.query.text("then")))?;
    let try_again = |reason| Ok(send_to_form(request, provider, &then, Some(reason)));
    if cookies::require_own_form(request).is_err() {
        return try_again("token_expired");
    }
    // Phone keyboards add a space after a completed word.
    let user = request.form.text("username").trim();
    if user.is_empty() {
        request.malformed("username is missing");
        return try_again("user_required");
    }
    let known_browser = cookies::get(request, cookies::KNOWN_BROWSER);
    let attempt = PasswordAttempt {
        name: user,
        password: &request.form.text("password").into(),
        method: Method::Form,
        provider: Some(provider),
        known_browser_cookie: known_browser.as_deref(),
    };
    match login::with_password(&request.context, attempt).await {
        Ok(step) => second_step::continue_login(request, step, provider, user, &then),
        Err(refusal) => match refusal.error() {
            // OpenShift shows the form again for these, and custom login pages expect its reasons.
            Error::WrongPassword | Error::LoginDenied(Denial::Unmapped(_)) => {
                try_again(refusal.error().code().as_str())
            }
            Error::LoginDenied(_) => Err(refusal),
            Error::RateLimited { .. } => try_again("too_many_attempts"),
            _ => try_again("authentication_error"),
        },
    }
}

fn provider_in_path(request: &Request, name: Option<Path<String>>) -> Result<&LoginProvider, Refusal> {
    let provider = match name {
        Some(Path(name)) => request.settings().provider(&name).filter(|provider| provider.has_login_form()),
        None => paths::only_provider_with_form(request.settings()),
    };
    provider.ok_or_else(|| request.refuse(Error::UnknownProvider("this address")))
}

/// Only our own sentences are shown, so that a link cannot put words on the page.
fn explain(reason: &str) -> &'static str {
    match reason {
        "access_denied" => "That user name and password do not match.",
        "too_many_attempts" => "Too many wrong passwords have been tried. Wait a little, and try again.",
        "user_required" => "Enter your user name.",
        "token_expired" => "The form has expired, or cookies are blocked. Try again.",
        "mapping_claim_error" => {
            "Your password is right, but your user name belongs to another account. \
             Ask an administrator to map your identity to a user."
        }
        "mapping_lookup_error" => {
            "Your password is right, but your identity leads to no user. \
             Ask an administrator to map it to one, or to delete the leftover identity."
        }
        _ => "Your password could not be checked just now. Try again.",
    }
}
