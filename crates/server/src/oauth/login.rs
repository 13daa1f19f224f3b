//! The provider chooser, the login form, and logout.

use super::authenticate::{Attempt, Method};
use super::authorize::Resumption;
use super::problem::Problem;
use super::{Call, callback, found, pages};
use crate::login_provider::LoginProvider;
use crate::net::params::Params;
use axum::extract::Path;
use axum::response::Response;
use http::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use portcullis_api::well_known::TOKEN_REQUEST_PATH;

pub(super) const NO_PROVIDERS: &str =
    "No identity provider is configured. An administrator can add one to OAuth/cluster.";
/// As Go escapes a path, since providers hold OpenShift's spelling of our callback.
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b':')
    .remove(b'~')
    .remove(b'@')
    .remove(b'&')
    .remove(b'+')
    .remove(b'=')
    .remove(b'$');

const NO_WAY_IN: &str = "No identity provider has a login page. Log in with oc login.";

/// Sends someone who is not logged in to their provider, or lets them choose among several.
pub(super) async fn invite(
    call: &Call,
    chosen: Option<&LoginProvider>,
    then: &Resumption,
) -> Result<Response, Problem> {
    let at_proxy = |provider: &LoginProvider| provider.source.front_proxy()?.login_url(&then.absolute(call)?);
    let all = call.settings.providers.iter().map(AsRef::as_ref);
    let mut candidates: Vec<&LoginProvider> = chosen.map_or_else(|| all.collect(), |provider| vec![provider]);
    candidates.retain(|it| it.has_form() || it.source.redirects().is_some() || at_proxy(it).is_some());
    match candidates.as_slice() {
        [] => Err(Problem::access_denied(if call.settings.providers.is_empty() { NO_PROVIDERS } else { NO_WAY_IN })),
        [provider] => match (provider.source.redirects(), at_proxy(provider)) {
            (Some(redirects), _) => callback::depart(call, provider, redirects, then).await,
            (None, Some(url)) => Ok(found(url.as_str())),
            (None, None) => Ok(to_form(call, provider, then, None)),
        },
        several => {
            let link = |name: &str| Resumption(then.0.clone().with("idp", name)).url();
            let choices = several.iter().map(|provider| (provider.name.as_str(), link(&provider.name))).collect();
            let page = pages::Chooser { choices };
            Ok(call.settings.custom_pages.chooser(&page, &call.headers).unwrap_or_else(|| pages::render(&page)))
        }
    }
}

pub(super) fn path_segment(provider: &LoginProvider) -> String {
    utf8_percent_encode(&provider.name, ESCAPED_IN_PATH).to_string()
}

fn only_form(call: &Call) -> Option<&LoginProvider> {
    let mut forms = call.settings.providers.iter().filter(|provider| provider.has_form());
    forms.next().filter(|_| forms.next().is_none()).map(AsRef::as_ref)
}

fn form_path(call: &Call, provider: &LoginProvider) -> String {
    if only_form(call).is_some() { "/login".to_owned() } else { format!("/login/{}", path_segment(provider)) }
}

fn to_form(call: &Call, provider: &LoginProvider, then: &Resumption, reason: Option<&str>) -> Response {
    let params = reason.into_iter().fold(Params::default(), |params, reason| params.with("reason", reason));
    found(&format!("{}?{}", form_path(call, provider), params.with("then", &then.url()).encode()))
}

fn provider_at(call: &Call, name: Option<Path<String>>) -> Result<&LoginProvider, Problem> {
    let provider =
        name.map_or_else(|| only_form(call), |Path(name)| call.settings.provider(&name).filter(|it| it.has_form()));
    provider.ok_or_else(|| Problem::invalid_request("this address names no identity provider"))
}

/// Only our own sentences are shown, so that a link cannot put words on the page.
fn explain(reason: &str) -> &'static str {
    match reason {
        "access_denied" => "That user name and password do not match.",
        "too_many_attempts" => "Too many wrong passwords have been tried. Wait ten seconds, and try again.",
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

pub(super) async fn get(name: Option<Path<String>>, call: Call) -> Response {
    // A bookmark of the bare form has nowhere to return to.
    let Some(then) = call.query.get("then") else { return found(TOKEN_REQUEST_PATH) };
    call.answer(provider_at(&call, name).and_then(|provider| {
        let (then, action) = (Resumption::parse(then)?.url(), form_path(&call, provider));
        let error = call.query.get("reason").map(explain);
        call.form_page(|csrf| {
            let page = pages::Login { provider: &provider.name, action: &action, then: &then, csrf, error };
            let custom = call.settings.custom_pages.login(&page, call.query.text("reason"), &call.headers);
            custom.unwrap_or_else(|| pages::render(&page))
        })
    }))
}

pub(super) async fn post(name: Option<Path<String>>, call: Call) -> Response {
    call.answer(submit(&call, name).await)
}

async fn submit(call: &Call, name: Option<Path<String>>) -> Result<Response, Problem> {
    let provider = provider_at(call, name)?;
    let then = Resumption::parse(call.form.text("then"))?;
    let retry = |reason| Ok(to_form(call, provider, &then, Some(reason)));
    if !call.form_is_ours() {
        return retry("token_expired");
    }
    // Phone keyboards add a space after a completed word.
    let (user, password) = (call.form.text("username").trim(), call.form.text("password").into());
    if user.is_empty() {
        return retry("user_required");
    }
    match call.check_password(Some(provider), Method::Form, user, &password).await {
        Ok(Attempt::Known(person)) => {
            call.mark_as_known(provider, user, call.start_session(&person, found(&then.url()))?)
        }
        Ok(Attempt::Anonymous) => retry("access_denied"),
        Ok(Attempt::Unmapped(fault)) => retry(fault.reason()),
        Ok(Attempt::Denied(why)) => Err(Problem::forbidden("access_denied", why).audited()),
        Err(problem) => {
            call.audit_problem(&problem);
            retry(if problem.status == StatusCode::TOO_MANY_REQUESTS {
                "too_many_attempts"
            } else {
                "authentication_error"
            })
        }
    }
}

/// Ends the browser's session, and no token. OpenShift's console posts here from its own origin, without `csrf`.
pub(super) async fn logout(call: Call) -> Response {
    let then = call.form.get("then").or(call.query.get("then")).filter(|then| is_server_relative(then));
    call.end_session(then.map_or_else(|| pages::render(&pages::LoggedOut), found))
}

/// Browsers read `//host` and `/\host` as another site, and skip tabs and line breaks while they do.
fn is_server_relative(target: &str) -> bool {
    target.starts_with('/')
        && !target.starts_with("//")
        && target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}
