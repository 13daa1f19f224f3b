//! The issuer's pages. Templates escape every value, and only the pages for passkeys have a script.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;

pub(crate) const STYLE: &str = include_str!("../templates/style.css");
pub(crate) const ICON: &str = include_str!("../templates/icon.svg");

pub(crate) fn render(page: &impl Template) -> Response {
    page.render().map(Html).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
}

#[derive(Template)]
#[template(path = "login.html")]
pub(crate) struct Login<'a> {
    pub provider: &'a str,
    pub action: &'a str,
    pub then: &'a str,
    pub csrf: &'a str,
    pub error: Option<&'a str>,
    pub passkey_link: Option<String>,
}

#[derive(Template)]
#[template(path = "chooser.html")]
pub(crate) struct Chooser<'a> {
    /// Each is the name of a provider, with its link.
    pub choices: Vec<(&'a str, String)>,
}

#[derive(Template)]
#[template(path = "consent.html")]
pub(crate) struct Consent<'a> {
    pub action: &'a str,
    pub client: &'a str,
    pub user: &'a str,
    pub redirect_uri: &'a str,
    /// Each is a scope, with what it allows.
    pub scopes: Vec<(&'a str, String)>,
    pub then: &'a str,
    pub csrf: &'a str,
}

#[derive(Template)]
#[template(path = "token_offer.html")]
pub(crate) struct TokenOffer<'a> {
    pub code: &'a str,
    pub csrf: &'a str,
}

#[derive(Template)]
#[template(path = "token_display.html")]
pub(crate) struct TokenDisplay<'a> {
    pub user: &'a str,
    pub token: &'a str,
    pub server: &'a str,
}

#[derive(Template)]
#[template(path = "device_code.html")]
pub(crate) struct DeviceCode<'a> {
    pub error: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "device_approval.html")]
pub(crate) struct DeviceApproval<'a> {
    pub client: &'a str,
    pub user: &'a str,
    pub user_code: &'a str,
    pub scopes: Vec<String>,
    pub csrf: &'a str,
}

#[derive(Template)]
#[template(path = "device_done.html")]
pub(crate) struct DeviceDone {
    pub is_approved: bool,
}

#[derive(Template)]
#[template(path = "logged_out.html")]
pub(crate) struct LoggedOut;

#[derive(Template)]
#[template(path = "failure.html")]
pub(crate) struct Failure<'a> {
    pub description: &'a str,
}
