//! Reads and sets cookies, and guards forms against forgery with one of them.

use crate::request::Request;
use axum::response::{AppendHeaders, IntoResponse, Response};
use cookie::time::Duration;
use cookie::{Cookie, CookieBuilder, SameSite};
use http::header;
use portcullis_api::Secret;
use portcullis_identity::login::{self, Authenticated, KNOWN_BROWSER_DAYS, MAX_SESSION_COOKIE_BYTES};
use portcullis_identity::{Error, LoginProvider, Refusal};
use portcullis_pki::token::{RANDOM_LENGTH, random_text};

const SESSION: &str = "ssn";
/// This holds the end of a session that is too large for one cookie.
const SESSION_REST: &str = "ssn2";
pub(crate) const KNOWN_BROWSER: &str = "known";
pub(crate) const CSRF: &str = "csrf";
pub(crate) const CONSOLE: &str = "console";

/// Browsers drop a cookie of more than 4,096 bytes, and some count its name and attributes.
const MAX_VALUE_BYTES: usize = 4000;
const _: () = assert!(MAX_SESSION_COOKIE_BYTES <= 2 * MAX_VALUE_BYTES);
/// This ends a [`SESSION`] that continues in [`SESSION_REST`], so that a leftover rest cannot spoil a whole session. No
/// sealed value contains it.
const CONTINUED: char = '.';

/// Browsers let no other host set a `__Host-` cookie, so a sibling under the apps domain cannot plant a session.
/// Browsers always send `Sec-Fetch-Mode`. Scripts, which cannot be attacked that way, get OpenShift's plain names.
fn full_name(request: &Request, name: &str) -> String {
    if request.headers.contains_key("sec-fetch-mode") { format!("__Host-{name}") } else { name.to_owned() }
}

pub(crate) fn get(request: &Request, name: &str) -> Option<String> {
    let name = full_name(request, name);
    let lines = request.headers.get_all(header::COOKIE).into_iter();
    let mut cookies = lines.flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes()))).flatten();
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

fn build(request: &Request, name: &str, value: &str) -> CookieBuilder<'static> {
    let cookie = Cookie::build((full_name(request, name), value.to_owned()));
    cookie.path("/").http_only(true).secure(true).same_site(SameSite::Lax)
}

fn attach(cookie: &CookieBuilder<'_>, response: Response) -> Response {
    (AppendHeaders([(header::SET_COOKIE, cookie.to_string())]), response).into_response()
}

pub(crate) fn set(request: &Request, name: &str, value: &str, response: Response) -> Response {
    attach(&build(request, name, value), response)
}

pub(crate) fn remove(request: &Request, name: &str, response: Response) -> Response {
    attach(&build(request, name, "").removal(), response)
}

/// Keeps `login` for the browser's next request.
pub(crate) fn keep_login(request: &Request, login: &Authenticated, response: Response) -> Result<Response, Refusal> {
    let sealed = login::session_cookie(&request.context, login)?;
    Ok(match sealed.split_at_checked(MAX_VALUE_BYTES).filter(|(_, rest)| !rest.is_empty()) {
        Some((start, rest)) => {
            let response = set(request, SESSION, &format!("{start}{CONTINUED}"), response);
            set(request, SESSION_REST, rest, response)
        }
        None => remove_session_rest(request, set(request, SESSION, &sealed, response)),
    })
}

/// The sealed login that [`keep_login`] left in this browser.
pub(crate) fn session(request: &Request) -> Option<String> {
    let first = get(request, SESSION)?;
    match first.strip_suffix(CONTINUED) {
        Some(start) => Some(format!("{start}{}", get(request, SESSION_REST)?)),
        None => Some(first),
    }
}

pub(crate) fn remove_session(request: &Request, response: Response) -> Response {
    remove_session_rest(request, remove(request, SESSION, response))
}

fn remove_session_rest(request: &Request, response: Response) -> Response {
    if get(request, SESSION_REST).is_some() { remove(request, SESSION_REST, response) } else { response }
}

/// Keeps `login`, and marks the browser as one that has logged in to `account`.
pub(crate) fn start_session(
    request: &Request,
    login: &Authenticated,
    provider: &LoginProvider,
    account: &str,
    response: Response,
) -> Result<Response, Refusal> {
    let response = keep_login(request, login, response)?;
    let known = login::known_browser_cookie(&request.context, provider, account)?;
    Ok(attach(&build(request, KNOWN_BROWSER, &known).max_age(Duration::days(KNOWN_BROWSER_DAYS)), response))
}

/// The browser's CSRF token, if it has one in the form that we give.
pub(crate) fn csrf_token(request: &Request) -> Option<String> {
    let is_base64url = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    get(request, CSRF).filter(|token| token.len() == RANDOM_LENGTH && token.bytes().all(is_base64url))
}

/// An existing token is kept, for the sake of the browser's other tabs.
pub(crate) fn csrf_token_or_new(request: &Request) -> Result<String, Refusal> {
    csrf_token(request).map_or_else(random_text, Ok).map_err(|error| request.refuse(error))
}

/// Answers with a page that has a form. `render` is given the value for the form's `csrf` field.
pub(crate) fn page_with_form(request: &Request, render: impl FnOnce(&str) -> Response) -> Result<Response, Refusal> {
    let token = csrf_token_or_new(request)?;
    Ok(set(request, CSRF, &token, render(&token)))
}

/// Fails unless the form came from one of our pages, in this browser.
pub(crate) fn require_own_form(request: &Request) -> Result<(), Refusal> {
    let host = request.headers.get(header::HOST).map(|host| host.as_bytes());
    let is_same_origin = match request.headers.get(header::ORIGIN) {
        Some(origin) => host.is_some() && origin.as_bytes().strip_prefix(b"https://") == host,
        None => true,
    };
    let has_token = csrf_token(request).is_some_and(|token| Secret::from(token) == request.form.text("csrf").into());
    // A front proxy serves our pages under a host of its own.
    if has_token && (is_same_origin || request.is_from_front_proxy()) {
        Ok(())
    } else {
        Err(request.refuse(Error::ForeignForm))
    }
}
